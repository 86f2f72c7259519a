"""`wireproof check`."""

import typer
from rich.console import Console

from wireproof.progress import watching_checks
from wireproof_conformance.engine.arguments import check_command
from wireproof_conformance.engine.options import CheckOptions
from wireproof_conformance.engine.runner import check
from wireproof_conformance.engine.suite import Suite, load_suite
from wireproof_protos.errors import InputError
from wireproof_reference.services import SERVICES, load_service
from wireproof_reports.model import Report, Status
from wireproof_reports.summary import explanation
from wireproof_reports.terminal import print_report


def run_check(name: str, arguments: list[str]) -> None:
    suite = load_suite(name)
    check_command(suite, lambda options: _gate(suite, options))(arguments, prog_name=f"wireproof check {name}")


def check_with_progress(suite: Suite, options: CheckOptions) -> Report:
    with watching_checks(len(suite.catalogue)) as observer:
        return check(suite, options, observer)


def _gate(suite: Suite, options: CheckOptions) -> None:
    if options.defect and suite.name in SERVICES:
        _ = load_service(suite.name).defects()[options.defect]
    report = check_with_progress(suite, options)
    console = Console(highlight=False)
    print_report(report, console)
    if options.update_baseline and report.judged_any and not report.interrupted:
        console.print(f"Baseline written to {options.baseline}", markup=False, soft_wrap=True)
    console.print(f"Report: {options.out / 'report.html'}", markup=False, soft_wrap=True)
    if not report.judged_any and not report.interrupted:
        first = min(report.having(*Status), key=lambda result: result.message.startswith("Left out"))
        raise InputError(f"no requirement could be judged. {first.id} is {first.status}: {explanation(first)}")
    raise typer.Exit(0 if report.gate.passed else 1)
