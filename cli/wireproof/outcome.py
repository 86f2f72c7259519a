"""How `wireproof check` ends: in the terminal, on the page of a GitHub job, and in its exit status."""

import contextlib
import os
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Console

from wireproof_conformance.engine.conclusion import may_update_baseline
from wireproof_conformance.engine.judge import LEFT_OUT
from wireproof_conformance.engine.options import CheckOptions
from wireproof_protos.errors import InputError
from wireproof_reports.markdown import render_job_summary
from wireproof_reports.model import Report, Status
from wireproof_reports.summary import explanation
from wireproof_reports.terminal import print_report


def show_outcome(report: Report, options: CheckOptions) -> NoReturn:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    print_report(report, console)
    if options.update_baseline:
        done = "Baseline written to" if may_update_baseline(report) else "The run did not finish, so it left alone"
        console.print(f"{done} {options.baseline}")
    console.print(f"Report: {options.out / 'report.html'}")
    add_to_job_summary(render_job_summary(report))
    first_cases = {case.target: case for case in reversed(report.cases)}
    if absent := next((case for case in first_cases.values() if case.error), None):
        raise InputError(f"{absent.name}: {absent.error}")
    if not report.judged_any and not report.interrupted:
        first = min(report.having(*Status), key=lambda result: result.message == LEFT_OUT)
        raise InputError(f"no requirement could be judged. {first.id} is {first.status}: {explanation(first)}")
    raise typer.Exit(0 if report.gate.passed else 1)


def add_to_job_summary(markdown: str) -> None:
    """In GitHub Actions only. A summary that cannot be written is no reason to fail a gate."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with contextlib.suppress(OSError), Path(path).open("a", encoding="utf-8") as file:
            print(markdown, file=file)
