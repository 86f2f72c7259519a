"""Rewrites the manual's requirement tables from the checks. Each stands between two comments that name its suite."""

import re
from pathlib import Path

from wireproof_conformance.engine.authoring.requirements import Impact, Requirement
from wireproof_conformance.engine.authoring.suite import load_suite

_TABLE = re.compile(r"(<!-- requirements of ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SWITCHES = {Impact.SAFE: "", Impact.STATEFUL: "`--disposable`", Impact.HAZARDOUS: "`--hazards`"}


def with_current_tables(page: str) -> str:
    return _TABLE.sub(lambda match: f"{match[1]}{_table(match[2])}{match[3]}", page)


def _table(suite: str) -> str:
    rows = "".join(map(_row, load_suite(suite).requirements))
    return f"\n| Id | Level | Requirement | Needs |\n|---|---|---|---|\n{rows}\n"


def _row(requirement: Requirement) -> str:
    needs = ["`--exec`"] if requirement.launches else []
    # A target that wireproof starts is disposable already.
    if not (needs and requirement.impact is Impact.STATEFUL):
        needs.append(_SWITCHES[requirement.impact])
    text = requirement.text.replace("|", r"\|")
    return f"| {requirement.id} | {requirement.level} | {text} | {' '.join(filter(None, needs))} |\n"


if __name__ == "__main__":
    for path in sorted(Path(__file__).parent.glob("*.md")):
        path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
