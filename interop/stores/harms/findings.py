"""What each trial saw, as kept in findings.json and shown in the manual."""

import json
from pathlib import Path

from interop.checking import ROOT
from interop.commands import with_block
from interop.stores.harms.trials import EXERCISES, HARMLESS, TRIALS
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_protos.plumbing.atomic import write_atomically
from wireproof_reference.prophet.defects import DEFECTS

FILE = Path(__file__).parent / "findings.json"
PAGE = ROOT / "docs/real-stores.md"

Findings = dict[str, str | None]
"""The harm that each defect did, if any."""


def load() -> Findings:
    return dict(json.loads(FILE.read_bytes()))


def publish(findings: Findings) -> None:
    write_atomically(FILE, json.dumps({name: findings[name] for name in sorted(TRIALS)}, indent=2) + "\n")
    write_atomically(PAGE, page(findings))


def page(findings: Findings) -> str:
    exercises = [f"| {name} | {exercise.summary} |" for name, exercise in EXERCISES.items()]
    text = with_block(
        PAGE.read_text(), "exercises", "\n".join(["| Exercise | What happens |", "|---|---|", *exercises])
    )
    return with_block(text, "harms", _table(findings))


def _table(findings: Findings) -> str:
    rows, musts = [], {}
    for requirement in load_suite("prophet").requirements:
        defects = [name for name in TRIALS if requirement.id in DEFECTS[name].breaks]
        if requirement.level == "MUST":
            musts[requirement.id] = any(findings[name] for name in defects)
        for name in defects:
            harm = findings[name]
            seen = f"{harm[0].upper()}{harm[1:]}." if harm else f"**None.** {HARMLESS.get(name, 'Unexplained.')}"
            rows.append(f"| {requirement.id} | {requirement.level} | `{name}` | {TRIALS[name].name} | {seen} |")
    count = f"Harm was seen for {sum(musts.values())} of the {len(musts)} MUSTs."
    return "\n".join([count, "", "| Id | Level | Defect | Exercise | Harm seen |", "|---|---|---|---|---|", *rows])
