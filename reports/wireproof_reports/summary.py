"""The sentences and groupings that every renderer shows."""

import json
import re
from collections import Counter
from dataclasses import dataclass

from wireproof_reports.model import Failure, Level, Report, Result, Status, Verdict

_MEANINGS = {
    Verdict.CONFORMANT: "No MUST failed, and every one that applies was judged.",
    Verdict.PARTIAL: "No MUST failed, but not all of them were judged.",
    Verdict.NONCONFORMANT: "At least one MUST failed.",
}

ARROWS = {"sent": ">", "received": "<", "note": "-"}

# Control characters, what XML forbids, and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """A target's text with anything that could act on a terminal or break a file spelt as an escape."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def meaning(verdict: Verdict) -> str:
    return _MEANINGS[verdict]


def tally(report: Report) -> str:
    counts = report.count()
    return ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])


def failure_rows(failure: Failure) -> list[tuple[str, str]]:
    """A failure as labelled lines, without its exchange."""
    example = failure.counterexample
    rows = [
        ("checked", failure.subject),
        ("expected", failure.expected),
        ("received", failure.received),
        ("smallest case", "" if example is None else json.dumps(example, ensure_ascii=False)),
        ("why it matters", failure.consequence),
        ("repeat", failure.repeat),
    ]
    return [(label, text) for label, text in rows if text]


def exchange_text(failure: Failure) -> str:
    return "\n".join(
        f"{ARROWS[step.direction]} {step.title}" + "".join(f"\n    {line}" for line in step.body.splitlines())
        for step in failure.exchange
    )


def explanation(result: Result) -> str:
    """A result's message with the option that would get it judged."""
    return f"{result.message} Add {result.option}." if result.option else result.message


def blocked_counts(report: Report) -> Counter[str]:
    return Counter(result.blocked_by for result in report.results if result.blocked_by)


def ways_to_judge_more(report: Report) -> list[str]:
    options = Counter(result.option for result in report.results if result.option)
    return [
        *(f"{option} would add {_checks(count)}" for option, count in options.most_common()),
        *(f"{blocker} blocks {_checks(count)}" for blocker, count in blocked_counts(report).most_common()),
    ]


def _checks(count: int) -> str:
    return "1 check" if count == 1 else f"{count} checks"


def gate_reasons(report: Report) -> list[str]:
    """The gate's problems, those with the same message on one line."""
    grouped: dict[str, list[str]] = {}
    for problem in report.gate.problems:
        grouped.setdefault(problem.message, []).append(problem.id)
    return [f"{', '.join(ids)}: {message}".removeprefix(": ") for message, ids in grouped.items()]


@dataclass(frozen=True)
class Area:
    name: str
    by_level: dict[Level, list[Result]]


def areas(report: Report) -> list[Area]:
    found: dict[str, Area] = {}
    for result in report.results:
        area = found.setdefault(result.area, Area(result.area, {level: [] for level in Level}))
        area.by_level[result.level].append(result)
    return list(found.values())
