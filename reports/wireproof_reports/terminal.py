"""A report for the terminal. Everything is printed as Text, so a target's words are never markup."""

import textwrap

from rich.console import Console
from rich.text import Text

from wireproof_reports import summary
from wireproof_reports.model import Failure, Report, Result, Status, Verdict

COLOURS = {
    Status.FAILED: "red",
    Status.INCONCLUSIVE: "yellow",
    Status.NOT_RUN: "dim",
    Status.UNSUPPORTED: "blue",
    Status.PASSED: "green",
}
_VERDICT_COLOURS = {Verdict.CONFORMANT: "green", Verdict.PARTIAL: "yellow", Verdict.NONCONFORMANT: "red"}
_STEPS_SHOWN = 6
_FINDINGS_SHOWN = 3


def print_report(report: Report, console: Console) -> None:
    """Details first and the verdict last, where the eye lands."""
    for result in report.having(Status.FAILED):
        print_failures(report, result, console)
    for result in report.having(Status.INCONCLUSIVE):
        _print_heading(result, console)
        _print_row("because", summary.detail(result), console)
        console.print()

    if len(report.cases) > 1:
        _print_cases(report, console)
    verdict = Text(report.verdict.upper(), f"bold {_VERDICT_COLOURS[report.verdict]}")
    line = f"  {report.coverage}  ({summary.tally(report)}; {report.seconds:.1f} s)"
    console.print(verdict + line, soft_wrap=True)
    rows = [
        ("target", report.target),
        ("scope", report.scope),
        *report.facts.items(),
        *(("note", note) for note in report.notes),
        *(("to judge more", way) for way in summary.ways_to_judge_more(report)),
        ("gate", "passed" if report.gate.passed else "FAILED"),
        *(("", reason) for reason in summary.gate_reasons(report)),
    ]
    for label, text in rows:
        _print_row(label, text, console)


def _print_heading(result: Result, console: Console) -> None:
    status = Text(result.status.upper(), f"bold {COLOURS[result.status]}")
    console.print(status + " " + summary.one_line(f"{result.id} ({result.level}) {result.text}"), soft_wrap=True)


def _print_cases(report: Report, console: Console) -> None:
    rows = summary.case_rows(report)
    width = max(len(row.case.name) for row in rows)
    for row in rows:
        verdict = Text(f"{row.verdict:<14}", _VERDICT_COLOURS[row.verdict])
        failed = Text(f"  {summary.one_line(summary.some(row.failed))}".rstrip(), "red")
        rest = f"{summary.one_line(row.case.name):<{width}}  {summary.tally_of(row.results)}"
        console.print(verdict + rest + failed, soft_wrap=True)
    console.print()


def print_failures(report: Report, result: Result, console: Console) -> None:
    _print_heading(result, console)
    findings = summary.findings(report, result)
    for finding in findings[:_FINDINGS_SHOWN]:
        if finding.cases:
            _print_row("in", summary.some(finding.cases), console)
        if finding.excuse:
            _print_row("baseline", finding.excuse, console)
        elif finding.first.failure:
            _print_failure(finding.first.failure, console)
        else:
            _print_row("because", finding.first.message, console)
    if others := [case for finding in findings[_FINDINGS_SHOWN:] for case in finding.cases]:
        _print_row("also in", summary.some(others), console)
    console.print()


def _print_failure(failure: Failure, console: Console) -> None:
    for label, text in summary.failure_rows(failure):
        _print_row(label, text, console)
    steps = failure.exchange
    if len(steps) > _STEPS_SHOWN:
        _print_row("exchange", f"the last {_STEPS_SHOWN} of {len(steps)} steps", console)
    for number, step in enumerate(steps[-_STEPS_SHOWN:]):
        label = "exchange" if number == 0 and len(steps) <= _STEPS_SHOWN else ""
        _print_row(label, f"{summary.ARROWS[step.direction]} {step.title}", console)


def _print_row(label: str, text: str, console: Console) -> None:
    text = summary.one_line(text)
    wrap = console.is_terminal and label not in summary.COMMAND_ROWS
    lines = textwrap.wrap(text, max(40, console.width - 18)) if wrap else [text]
    for number, line in enumerate(lines):
        blank = "" if console.is_terminal else "|"
        margin = summary.one_line(label) if label and number == 0 else blank
        console.print(Text(f"  {margin:<15} ", "dim") + line, soft_wrap=True)
