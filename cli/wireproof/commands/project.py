"""`wireproof check` with no suite: the whole project."""

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from wireproof.commands.outcome import show_outcome
from wireproof.commands.progress import watching_checks
from wireproof_conformance.engine.authoring.suite import Suite
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import command_line, flags_of, option
from wireproof_conformance.engine.options.secrets import hide_secrets
from wireproof_conformance.engine.running.examining import judging
from wireproof_conformance.engine.running.project import OVERRIDES, check_project, chosen_targets, gate_options
from wireproof_conformance.engine.running.project_file import ProjectTarget, find_project, load_project
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.masking import Masker
from wireproof_reports.summary import one_line

HELP = """Check every target and case of wireproof.yaml, with one report and one baseline. Options replace the file's.

With a SUITE, check one target instead: `wireproof check SUITE --help` lists those options."""


@dataclass(frozen=True)
class _Choice:
    project: Annotated[
        Path | None, option("--project", "FILE", "The project file, or its folder; wireproof.yaml by default.")
    ] = None
    case: Annotated[list[str] | None, option("--case", "GLOB", "Only these cases or targets. Repeatable.")] = None
    list_cases: Annotated[bool, option("--list-cases", None, "Print the command that each case stands for.")] = False


FLAGS = (*flags_of(_Choice).values(), *OVERRIDES)


def prepare(given: dict[str, Any]) -> Callable[[], None]:
    """Reads the project, and returns its run."""
    overrides = {flag.field: given.pop(flag.field) for flag in OVERRIDES if flag.field in given}
    choice = _Choice(**given)
    project = load_project(choice.project or find_project())
    targets = chosen_targets(project.targets, choice.case or ())

    def run() -> None:
        with watching_checks(0) as observer:
            report = check_project(project, overrides, cases=choice.case or (), observer=observer)
        show_outcome(report, gate_options(project, overrides))

    return partial(list_cases, targets, project.folder) if choice.list_cases else run


def list_cases(targets: list[ProjectTarget], folder: Path) -> None:
    """Reads each case's files as a run does, and starts nothing. Raises InputError if any would be refused."""
    refused = []
    with contextlib.chdir(folder):
        for target in targets:
            for case in target.cases:
                name = case.name or target.suite.name
                hide_secrets(masker := Masker(), case.options)
                line = command_line(target.suite.name, case.options)
                if refusal := case.refusal or _refusal(target.suite, case.options):
                    refused.append(masker.text(f"{name}: {refusal}"))
                    line = f"cannot run: {refusal}"
                print(one_line(f"{name}: {masker.text(line, sys.maxsize)}"))
            for note in target.notes:
                print(one_line(f"note: {note}"), file=sys.stderr)
    if refused:
        raise InputError(refused[0] + (f" {len(refused) - 1} more cannot run." if refused[1:] else ""))


def _refusal(suite: Suite, options: CheckOptions) -> str:
    try:
        with judging(suite, options):
            return ""
    except InputError as error:
        return str(error)
