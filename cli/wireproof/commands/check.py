"""`wireproof check`."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from wireproof.commands import project
from wireproof.commands.early import path_after, starts_a_run
from wireproof.commands.outcome import add_to_job_summary, show_outcome
from wireproof.commands.progress import watching_checks
from wireproof_conformance.engine.authoring.suite import Suite, load_suite
from wireproof_conformance.engine.options.command_line import check_command, command_of
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.output.folder import clear
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.running.project import chosen_targets
from wireproof_conformance.engine.running.project_file import find_project, found_cases, output_folder
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.masking import Masker
from wireproof_reference.services import SERVICES, load_service
from wireproof_reports.markdown import escape


def run_check(arguments: list[str]) -> None:
    try:
        _prepared(arguments)()
    except InputError as error:
        add_to_job_summary(f"## wireproof could not run\n\n{escape(Masker().text(str(error)))}\n")
        raise


def _prepared(arguments: list[str]) -> Callable[[], None]:
    """The run that the arguments ask for, which clears its own folder. If they ask for none, that is done here."""
    runs: list[Callable[[], None]] = []
    try:
        if not arguments or arguments[0].startswith("-"):
            usage = "[SUITE [ADDRESS]] [OPTIONS]"
            command = command_of(project.FLAGS, project.HELP, lambda given: runs.append(project.prepare(given)), usage)
            command(arguments, prog_name="wireproof check")
        elif Path(arguments[0]).suffix in (".yaml", ".yml", ".json"):
            raise InputError(f"{arguments[0]} is no suite. For a project file, write --project {arguments[0]}.")
        else:
            suite = load_suite(arguments[0])
            command = check_command(suite.options, suite.help, lambda options: runs.append(_prepare(suite, options)))
            command(arguments[1:], prog_name=f"wireproof check {suite.name}")
    except (InputError, SystemExit):
        # typer ends with SystemExit, whether or not the arguments were right.
        if not runs:
            if starts_a_run(arguments):
                clear(output_of(arguments))
            raise
    return runs[0]


def output_of(arguments: list[str]) -> Path:
    """Where the reports go, as far as that can be told from arguments that may be wrong."""
    out = path_after("--out", arguments)
    if out is None and (not arguments or arguments[0].startswith("-")):
        with contextlib.suppress(InputError):
            out = output_folder(path_after("--project", arguments) or find_project())
    return out or CheckOptions.out


def _prepare(suite: Suite, options: CheckOptions) -> Callable[[], None]:
    if options.defect and suite.name in SERVICES:
        _ = load_service(suite.name).defects()[options.defect]

    def list_cases() -> None:
        options.validate()
        project.list_cases(chosen_targets([found_cases(suite, options)], options.chosen_cases), Path())

    def run() -> None:
        with watching_checks(len(suite.catalogue)) as observer:
            report = check(suite, options, observer)
        show_outcome(report, options)

    return list_cases if options.only_lists_cases else run
