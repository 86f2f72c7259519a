"""How `wireproof check` ends: in the terminal, on the page of a GitHub job, and in its exit status."""

import contextlib
import os
from pathlib import Path
from typing import NoReturn

import typer
from rich.console import Console

from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.output.conclusion import may_update_baseline, require_a_verdict
from wireproof_reports.markdown import render_job_summary
from wireproof_reports.model import Report
from wireproof_reports.terminal import print_report


def show_outcome(report: Report, options: CheckOptions) -> NoReturn:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    print_report(report, console)
    if options.update_baseline:
        done = "Baseline written to" if may_update_baseline(report) else "The run did not finish, so it left alone"
        console.print(f"{done} {options.baseline}")
    console.print(f"Report: {options.out / 'report.html'}")
    add_to_job_summary(render_job_summary(report))
    require_a_verdict(report)
    raise typer.Exit(0 if report.gate.passed else 1)


def add_to_job_summary(markdown: str) -> None:
    """In GitHub Actions only. A summary that cannot be written is no reason to fail a gate."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with contextlib.suppress(OSError), Path(path).open("a", encoding="utf-8") as file:
            print(markdown, file=file)
