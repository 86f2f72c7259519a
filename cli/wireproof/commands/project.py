"""`wireproof check` with no suite: the whole project."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wireproof.commands.outcome import show_outcome
from wireproof.commands.progress import watching_checks
from wireproof_conformance.engine.options import GateLevel, command_line, option
from wireproof_conformance.engine.projects.file import find_project, load_project
from wireproof_conformance.engine.projects.run import check_project, chosen_targets, gate_options
from wireproof_conformance.engine.secrets import hide_secrets
from wireproof_protos.plain import Masker
from wireproof_reports.summary import one_line

command = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)


@command.command(options_metavar="[SUITE [ADDRESS]] [OPTIONS]")
def check(
    project: Annotated[Path | None, option("--project", "FILE", "wireproof.yaml by default.")] = None,
    case: Annotated[list[str] | None, option("--case", "GLOB", "Only these cases or targets. Repeatable.")] = None,
    list_cases: Annotated[bool, option("--list-cases", None, "Print the command that each case stands for.")] = False,
    only: Annotated[list[str] | None, option("--only", "GLOB", "Only these requirement ids. Repeatable.")] = None,
    skip: Annotated[list[str] | None, option("--skip", "GLOB", "Leave out these requirement ids. Repeatable.")] = None,
    update_baseline: Annotated[bool, option("--update-baseline", None, "Write the results to the baseline.")] = False,
    baseline: Annotated[Path | None, option("--baseline", "FILE", "In place of the project's.")] = None,
    level: Annotated[GateLevel | None, option("--level", None, "In place of the project's.")] = None,
    require_complete: Annotated[bool, option("--require-complete", None, "Fail on what was not judged.")] = False,
    seed: Annotated[int | None, option("--seed", "N", "In place of the project's.")] = None,
    timeout: Annotated[float | None, option("--timeout", "S", "In place of the project's.")] = None,
    wait: Annotated[float | None, option("--wait", "S", "In place of the project's.")] = None,
    deadline: Annotated[float | None, option("--deadline", "S", "In place of the project's.")] = None,
    out: Annotated[Path | None, option("--out", "DIR", "In place of the project's.")] = None,
) -> None:
    """Check every target and case of wireproof.yaml, with one report and one baseline.

    With a SUITE, check one target instead: `wireproof check SUITE --help` lists those options.
    """
    loaded = load_project(project or find_project())
    targets = chosen_targets(loaded, case or ())
    if list_cases:
        for target in targets:
            for each in target.cases:
                hide_secrets(masker := Masker(), each.options)
                line = masker.text(command_line(target.suite.name, each.options), sys.maxsize)
                print(one_line(f"{each.name or target.suite.name}: {line}"))
        return
    given = {
        "only": only or None,
        "skip": skip or None,
        "update_baseline": update_baseline or None,
        "baseline": baseline,
        "level": level,
        "require_complete": require_complete or None,
        "seed": seed,
        "timeout": timeout,
        "wait": wait,
        "deadline": deadline,
        "out": out,
    }
    overrides = {name: value for name, value in given.items() if value is not None}
    with watching_checks(sum(len(target.suite.catalogue) * len(target.cases) for target in targets)) as observer:
        report = check_project(loaded, overrides, cases=case or (), observer=observer)
    show_outcome(report, gate_options(loaded, overrides))
