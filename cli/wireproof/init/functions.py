"""A target of the `crossplane` suite for each function whose source is in the folder."""

import glob
from pathlib import Path

from wireproof.init import programs
from wireproof.init.manifests import Manifests, called_by
from wireproof.init.plan import Plan, Program, Settings
from wireproof.init.sources import files_named, place, text_of
from wireproof.init.trial import refusal
from wireproof_conformance.composition.inputs.cases import Pair
from wireproof_reference.crossplane.objects import dig
from wireproof_reports.summary import counted

_OTHER_TLS_FLAG = "--tls-server-certs-dir"


def add_functions(plan: Plan, manifests: Manifests) -> dict[str, Program]:
    """Returns those that a pipeline calls, by their names there."""
    found, called = list(programs.functions(plan)), {}
    for program in found:
        settings: Settings = {"suite": "crossplane", "exec": program.command, **_serving(program, manifests)}
        name = manifests.name_in_pipelines(program, is_alone=len(found) == 1)
        cases: list[Pair] = []
        if name:
            called[name] = program
            pairs = [pair for pair in manifests.pairs if name in called_by(pair.composition)]
            entries = _entries(plan, settings | {"name": name}, pairs)
            cases = [pair for pair, _ in entries]
            if cases:
                settings["name"], settings["cases"] = name, _as_one_glob(cases) or [each for _, each in entries]
        if not cases:
            plan.notes.append(
                f"No example is known to call the function in {place(program.folder)}, so it gets only made-up "
                "requests. Add an XR and a Composition under `cases`."
            )
        plan.found.append(
            f"a Crossplane function in {program.language} in {place(program.folder)}, "
            f"with {counted(len(cases), 'example')}"
        )
        plan.add_target(program.name, settings)
    return called


def _serving(program: Program, manifests: Manifests) -> Settings:
    settings: Settings = {}
    packages = manifests.packages("Function", program.folder)
    if packages and not any("operation" in str(dig(each.data, "spec", "capabilities")) for each in packages):
        settings["no-operations"] = True
    if program.language == "TypeScript":
        source = "".join(map(text_of, files_named("*.ts", "*.js", "*.mjs", within=program.folder)))
        if _OTHER_TLS_FLAG in source and "--tls-certs-dir" not in source:
            settings["tls-flag"] = _OTHER_TLS_FLAG
    return settings


def _entries(plan: Plan, settings: Settings, pairs: list[Pair]) -> list[tuple[Pair, Settings]]:
    """One for each XR's file. A glob, and not `xr`, so that the files beside it are used too."""
    entries: dict[Path, tuple[Pair, Settings]] = {}
    for pair in pairs:
        entry = {"glob": glob.escape(str(pair.xr.path)), "composition": str(pair.composition.path)}
        entry |= {"xrd": str(pair.xrd.path)} if pair.xrd else {}
        if pair.xr.path in entries:
            plan.notes.append(f"The function is checked with only the first case of {pair.xr.path}.")
        elif problem := refusal(settings | {"cases": [entry]}):
            plan.notes.append(f"The function is not checked with {pair.xr.path}: {problem}")
        else:
            entries[pair.xr.path] = pair, entry
    return list(entries.values())


def _as_one_glob(pairs: list[Pair]) -> list[str]:
    """For the usual layout, so that a new example is found without a change to the project file."""
    compositions = sorted(pair.composition.path for pair in pairs)
    folder = compositions[0].parts[0]
    usual = all(
        pair.xr.path == pair.composition.path.with_name("xr.yaml")
        and not (pair.xrd and pair.xrd.path.parent != pair.xr.path.parent)
        for pair in pairs
    )
    pattern = f"{glob.escape(folder)}/**/composition.yaml"
    return [pattern] if usual and sorted(Path().glob(pattern)) == compositions else []
