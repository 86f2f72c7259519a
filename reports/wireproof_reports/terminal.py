"""A report for the terminal. Everything is printed as Text, so a target's words are never markup."""

import textwrap

from rich.console import Console
from rich.text import Text

from wireproof_reports import summary
from wireproof_reports.model import Report, Result, Status, Verdict

COLOURS = {
    Status.FAILED: "red",
    Status.INCONCLUSIVE: "yellow",
    Status.NOT_RUN: "dim",
    Status.UNSUPPORTED: "blue",
    Status.PASSED: "green",
}
_VERDICT_COLOURS = {Verdict.CONFORMANT: "green", Verdict.PARTIAL: "yellow", Verdict.NONCONFORMANT: "red"}
_STEPS_SHOWN = 6


def print_report(report: Report, console: Console) -> None:
    """Details first and the verdict last, where the eye lands."""
    for result in report.having(Status.FAILED):
        _print_failure(result, report.gate.excused.get(result.id, ""), console)
    for result in report.having(Status.INCONCLUSIVE):
        _print_heading(result, console)
        _print_row("because", summary.explanation(result), console)
        console.print()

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


def _print_failure(result: Result, excuse: str, console: Console) -> None:
    _print_heading(result, console)
    if excuse or not result.failure:
        _print_row("baseline" if excuse else "because", excuse or result.message, console)
    else:
        for label, text in summary.failure_rows(result.failure):
            _print_row(label, text, console)
        steps = result.failure.exchange
        if len(steps) > _STEPS_SHOWN:
            _print_row("exchange", f"the last {_STEPS_SHOWN} of {len(steps)} steps", console)
        for number, step in enumerate(steps[-_STEPS_SHOWN:]):
            label = "exchange" if number == 0 and len(steps) <= _STEPS_SHOWN else ""
            _print_row(label, f"{summary.ARROWS[step.direction]} {step.title}", console)
    console.print()


def _print_row(label: str, text: str, console: Console) -> None:
    text = summary.one_line(text)
    # CI systems obey commands in a line of the log, so a target's text must never form one.
    text = text.replace("##[", "## [").replace("##vso[", "## vso[")
    wrap = console.is_terminal and label != "repeat"
    lines = textwrap.wrap(text, max(40, console.width - 18)) if wrap else [text]
    for number, line in enumerate(lines):
        blank = "" if console.is_terminal else "|"
        margin = summary.one_line(label) if label and number == 0 else blank
        console.print(Text(f"  {margin:<15} ", "dim") + line, soft_wrap=True)
