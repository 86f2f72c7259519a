"""A report as Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator

from wireproof_reports import summary
from wireproof_reports.model import Level, Report, Result, Status

MAX_SUMMARY_CHARACTERS = 200_000
"""GitHub drops a summary of more than 1 MiB, and a character takes up to four bytes."""


def render_markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def render_job_summary(report: Report) -> str:
    """What decided the gate, short enough for the page of a CI job. Nothing is cut in the middle of a block."""
    blocks = list(_overview(report, "##"))
    found = [(r, finding) for r in report.having(Status.FAILED) for finding in summary.findings(report, r)]
    room = MAX_SUMMARY_CHARACTERS - sum(map(len, blocks))
    for shown, (result, finding) in enumerate(sorted(found, key=lambda pair: bool(pair[1].excuse))):
        more = list(_failure(result, finding, brief=True))
        if (room := room - sum(map(len, more))) < 0:
            blocks.append(f"{len(found) - shown} more failures are in report.html.")
            break
        blocks += more
    return "\n\n".join(blocks) + "\n"


def escape(text: str) -> str:
    """Text that stays text inside a paragraph or a table cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#]|:(?=//)|(?<=www)\.", r"\\\g<0>", summary.one_line(text))


def fence(text: str) -> str:
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}text\n{summary.printable(text)}\n{ticks}"


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *([escape(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in items)


def _overview(report: Report, heading: str) -> Iterator[str]:
    yield f"{heading} {escape(report.title or report.suite)}: {report.verdict}"
    yield f"**{report.coverage}.** {summary.meaning(report.verdict)} {escape(report.scope)}"
    yield bullets(
        [
            f"Target: {report.target}",
            f"Gate: {'passed' if report.gate.passed else 'failed'}",
            *summary.gate_reasons(report),
            f"Seed: {report.seed}",
            *(f"{name.capitalize()}: {value}" for name, value in report.facts.items()),
            *(f"Note: {note}" for note in report.notes),
            *(f"To judge more: {way}" for way in summary.ways_to_judge_more(report)),
        ]
    )
    counts = {level: report.count(level) for level in Level}
    yield table(["Level", *Status], ([level, *(str(counts[level][s]) for s in Status)] for level in Level))
    if len(report.cases) > 1:
        rows = summary.case_rows(report)
        yield table(
            ["Case", "Verdict", "Results", "Failed"],
            (
                [r.case.name, r.verdict, r.case.error or summary.tally_of(r.results), summary.some(r.failed)]
                for r in rows
            ),
        )


def _blocks(report: Report) -> Iterator[str]:
    yield from _overview(report, "#")
    if failed := report.having(Status.FAILED):
        yield "## Failures"
        for result in failed:
            for finding in summary.findings(report, result):
                yield from _failure(result, finding)
    yield "## All requirements"
    yield table(
        ["Id", "Level", "Status", "Requirement", "Detail"],
        ([r.id, r.level, r.status, r.text, summary.detail(r)] for r in report.having(*Status)),
    )


def _failure(result: Result, finding: summary.Finding, *, brief: bool = False) -> Iterator[str]:
    yield f"### {escape(result.id)} ({result.level}) {escape(result.text)}"
    if finding.cases:
        yield escape(f"In {summary.some(finding.cases)}.")
    if finding.excuse:
        yield escape(finding.excuse)
    if (failure := finding.first.failure) and not (brief and finding.excuse):
        yield fence("\n".join(f"{label:<15} {summary.one_line(text)}" for label, text in summary.failure_rows(failure)))
        if not brief and (exchange := summary.exchange_text(failure)):
            yield f"<details><summary>Exchange</summary>\n\n{fence(exchange)}\n\n</details>"
