"""`wireproof init`."""

import contextlib
import os
import sys
from pathlib import Path

from wireproof.init import workflow
from wireproof.init.compositions import add_compositions
from wireproof.init.functions import add_functions
from wireproof.init.manifests import Manifests
from wireproof.init.nomad import add_plugins
from wireproof.init.plan import BUILD_FOLDER, Plan
from wireproof.init.scenarios import add_scenarios
from wireproof.init.sources import text_of
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.running.project_file import FILE_NAMES, output_folder
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.masking import Masker
from wireproof_reports.summary import one_line


def run_init(folder: Path, source: str | None, *, dry_run: bool) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: cannot write there.")
    source = str(Path(source).absolute()) if source and "://" not in source else source
    with contextlib.chdir(folder):
        _init(workflow.source_for_pip(source), dry_run=dry_run)


def _init(source: str | None, *, dry_run: bool) -> None:
    plan = _survey()
    existing = next((Path(name) for name in FILE_NAMES if os.path.lexists(name)), None)
    for line in (*(f"Found {each}." for each in plan.found), *(f"Note: {each}" for each in plan.notes)):
        print(line)
    if not (plan.targets or plan.scenarios or existing):
        raise InputError(
            f"found nothing {'that can run ' if plan.notes else ''}in {Path.cwd()}, so nothing was written. "
            "init knows Compositions with example XRs, Crossplane functions in Go, Python or TypeScript, Nomad plugins "
            "in Go, and scenario files. For another server, see `wireproof check --help`."
        )

    # The user's own project file may start other programs than those that were found.
    kept = text_of(existing) if existing else None
    programs = [each for each in plan.programs if kept is None or each.command in kept]
    commands = [
        *(["wireproof check"] if plan.targets or existing else []),
        *workflow.simulation_commands(plan.scenarios),
    ]
    reports = output_folder(existing) if existing else CheckOptions.out
    files = {existing or Path(FILE_NAMES[0]): plan.project_file()} if plan.targets else {}
    files[workflow.workflow_path()] = workflow.workflow(source, programs, commands, reports)
    for path, text in files.items():
        print(f"\n# {path}\n{text}" if dry_run else _create(path, text))
    if dry_run:
        return
    if existing and len(programs) < len(plan.programs):
        print(f"{existing} starts its programs in its own way. Make sure that the workflow builds them.")
    if not source:
        print(f"The workflow installs wireproof from the repository variable {workflow.VARIABLE}: git+URL@COMMIT.")
    ignored = [f"{reports}/", ".wireproof-files", *([f"{BUILD_FOLDER}/"] if programs else [])]
    print(f"Add these to .gitignore: {' '.join(ignored)}")
    print(f"\nNext, in {Path.cwd()}:", *(line for each in programs for line in each.build), *commands, sep="\n  ")


def _survey() -> Plan:
    plan, manifests = Plan(), Manifests()
    add_compositions(plan, manifests, add_functions(plan, manifests))
    add_plugins(plan)
    add_scenarios(plan)
    # They quote the user's files, and go into a file that is committed.
    plan.notes = [one_line(Masker().text(note, sys.maxsize)) for note in dict.fromkeys(plan.notes)]
    plan.found = list(map(one_line, plan.found))
    return plan


def _create(path: Path, text: str) -> str:
    """The file is the user's from now on, so it is not recorded as one that wireproof may replace."""
    if os.path.lexists(path):
        return f"Kept {path}, which exists already. --dry-run shows what init would write."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}.") from None
    return f"Wrote {path}."
