"""`wireproof check` with no suite: the whole project."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from wireproof.commands.outcome import show_outcome
from wireproof.commands.progress import watching_checks
from wireproof_conformance.engine.options.declaration import command_line, flags_of, option
from wireproof_conformance.engine.options.secrets import hide_secrets
from wireproof_conformance.engine.running.project import OVERRIDES, check_project, chosen_targets, gate_options
from wireproof_conformance.engine.running.project_file import ProjectTarget, find_project, load_project
from wireproof_protos.plumbing.masking import Masker
from wireproof_reports.summary import one_line

HELP = """Check every target and case of wireproof.yaml, with one report and one baseline. Options replace the file's.

With a SUITE, check one target instead: `wireproof check SUITE --help` lists those options."""


@dataclass(frozen=True)
class _Choice:
    project: Annotated[Path | None, option("--project", "FILE", "wireproof.yaml by default.")] = None
    case: Annotated[list[str] | None, option("--case", "GLOB", "Only these cases or targets. Repeatable.")] = None
    list_cases: Annotated[bool, option("--list-cases", None, "Print the command that each case stands for.")] = False


FLAGS = (*flags_of(_Choice).values(), *OVERRIDES)


def prepare(given: dict[str, Any]) -> Callable[[], None]:
    """Reads the project, and returns its run."""
    overrides = {flag.field: given.pop(flag.field) for flag in OVERRIDES if flag.field in given}
    choice = _Choice(**given)
    project = load_project(choice.project or find_project())
    targets = chosen_targets(project, choice.case or ())

    def run() -> None:
        with watching_checks(sum(len(target.suite.catalogue) * len(target.cases) for target in targets)) as observer:
            report = check_project(project, overrides, cases=choice.case or (), observer=observer)
        show_outcome(report, gate_options(project, overrides))

    return partial(_list_cases, targets) if choice.list_cases else run


def _list_cases(targets: list[ProjectTarget]) -> None:
    for target in targets:
        for case in target.cases:
            hide_secrets(masker := Masker(), case.options)
            line = masker.text(command_line(target.suite.name, case.options), sys.maxsize)
            print(one_line(f"{case.name or target.suite.name}: {line}"))
