"""The sentences and groupings that every renderer shows."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wireproof_reports.model import Case, Failure, Level, Problem, Report, Result, Status, Verdict, verdict_of

_MEANINGS = {
    Verdict.CONFORMANT: "No MUST failed, and every one that applies was judged.",
    Verdict.PARTIAL: "No MUST failed, but not all of them were judged.",
    Verdict.NONCONFORMANT: "At least one MUST failed.",
}

ARROWS = {"sent": ">", "received": "<", "note": "-"}

# Control characters, what XML forbids, and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# CI systems obey these in a log: ::error:: at the start of a line, which wrapping could make of any word, and
# ##[error], ##vso[task] and ##teamcity[...] anywhere.
_LOG_COMMAND = re.compile(r"(?<!\S):(?=:[A-Za-z])|##(?=\w*\[)")
NAMES_SHOWN = 6
COMMAND_ROWS = ("repeat", "replay")


def printable(text: str) -> str:
    """A target's text with anything that could act on a terminal or break a file spelt as an escape."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    """A target's text as it can stand in a terminal, a log or a table."""
    return _LOG_COMMAND.sub(r"\g<0> ", " ".join(printable(text).split()))


def some(names: Sequence[str], most: int = NAMES_SHOWN) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def meaning(verdict: Verdict) -> str:
    return _MEANINGS[verdict]


def tally(report: Report) -> str:
    return tally_of(report.results)


def tally_of(results: Iterable[Result]) -> str:
    counts = Counter(result.status for result in results)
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
        ("replay", failure.saved_as and shlex.join(["wireproof", "replay", failure.saved_as])),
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


def detail(result: Result) -> str:
    """The explanation, with the cases that it is about."""
    alike = [part for part in result.cases if part.status is result.status]
    if len(result.cases) < 2 or len(alike) == len(result.cases):
        return explanation(result)
    if result.status is Status.PASSED:
        return f"In the {len(alike)} of {len(result.cases)} cases to which it applies."
    passed = sum(part.status is Status.PASSED for part in result.cases)
    others = f" It passed in {counted(passed, 'other case')}." if passed else ""
    return f"In {some([part.case for part in alike], 3)}: {explanation(result)}{others}"


@dataclass(frozen=True)
class Finding:
    """The cases in which a requirement fails alike, told by the first of them."""

    first: Result
    cases: list[str]
    excuse: str


def findings(report: Report, result: Result) -> list[Finding]:
    """Those that the baseline does not excuse come first."""
    groups: dict[tuple[str, str], list[Result]] = {}
    for part in result.parts:
        if part.status is Status.FAILED:
            groups.setdefault((report.gate.excused.get(part.key, ""), part.message), []).append(part)
    found = [Finding(parts[0], [p.case for p in parts if p.case], excuse) for (excuse, _), parts in groups.items()]
    return sorted(found, key=lambda finding: bool(finding.excuse))


@dataclass(frozen=True)
class CaseRow:
    case: Case
    results: list[Result]

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.results)

    @property
    def failed(self) -> list[str]:
        return [result.id for result in self.results if result.status is Status.FAILED]


def case_rows(report: Report) -> list[CaseRow]:
    """Each case with its own results and those that were judged once for its target."""
    parts = report.parts
    return [CaseRow(case, [p for p in parts if p.case in (case.name, case.target)]) for case in report.cases]


def blocked_counts(report: Report) -> Counter[str]:
    return Counter(result.blocked_by for result in report.results if result.blocked_by)


def ways_to_judge_more(report: Report) -> list[str]:
    ways: dict[str, list[Result]] = {}
    for part in report.parts:
        if part.option:
            ways.setdefault(f"{part.option} would add", []).append(part)
        if part.blocked_by:
            ways.setdefault(f"{part.blocked_by} blocks", []).append(part)
    lines = []
    for way, parts in ways.items():
        count, cases = len({part.id for part in parts}), list(dict.fromkeys(p.case for p in parts if p.case))
        where = f" in {some(cases, 3)}" if cases else ""
        lines.append((way.endswith("blocks"), -count, f"{way} {counted(count, 'check')}{where}"))
    return [line for *_, line in sorted(lines)]


def gate_reasons(report: Report) -> list[str]:
    """The gate's problems, those with the same message and cases on one line; or why it passed despite failures."""
    if report.gate.passed and report.gate.excused:
        return [f"The baseline excuses {len(report.gate.excused)} of the failures."]
    cases: dict[tuple[str, str], list[Problem]] = {}
    for problem in report.gate.problems:
        cases.setdefault((problem.message, problem.id), []).append(problem)
    ids: dict[tuple[str, str], list[str]] = {}
    for (message, requirement_id), problems in cases.items():
        ids.setdefault((message, some([p.case for p in problems if p.case], 3)), []).append(requirement_id)
    return [
        f"{' in '.join(filter(None, [some(named, 12), where]))}: {message}".removeprefix(": ")
        for (message, where), named in ids.items()
    ]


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
