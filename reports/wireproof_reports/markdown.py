"""A report as Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator

from wireproof_reports import summary
from wireproof_reports.model import Level, Report, Result, Status


def render_markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def escape(text: str) -> str:
    """Text that stays text inside a paragraph or a table cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$@#]|:(?=//)|(?<=www)\.", r"\\\g<0>", summary.one_line(text))


def fence(text: str) -> str:
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}text\n{summary.printable(text)}\n{ticks}"


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *([escape(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in items)


def _blocks(report: Report) -> Iterator[str]:
    yield f"# {escape(report.title or report.suite)}: {report.verdict}"
    yield f"**{report.coverage}.** {summary.meaning(report.verdict)} {escape(report.scope)}"
    yield _bullets(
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
    if failed := report.having(Status.FAILED):
        yield "## Failures"
        for result in failed:
            yield from _failure(result, report.gate.excused.get(result.id))
    yield "## All requirements"
    yield table(
        ["Id", "Level", "Status", "Requirement", "Detail"],
        ([r.id, r.level, r.status, r.text, summary.explanation(r)] for r in report.having(*Status)),
    )


def _failure(result: Result, excuse: str | None) -> Iterator[str]:
    yield f"### {escape(result.id)} ({result.level}) {escape(result.text)}"
    if excuse:
        yield escape(excuse)
    if result.failure:
        rows = summary.failure_rows(result.failure)
        yield fence("\n".join(f"{label:<15} {summary.one_line(text)}" for label, text in rows))
        if exchange := summary.exchange_text(result.failure):
            yield f"<details><summary>Exchange</summary>\n\n{fence(exchange)}\n\n</details>"
