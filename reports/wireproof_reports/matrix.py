"""Several implementations side by side: one table for each suite, with a column for each report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wireproof_reports import markdown, summary
from wireproof_reports.model import Implementation, Report, Result, Status
from wireproof_reports.pages import render_page

TITLE = "Compatibility matrix"
INTRODUCTION = "A verdict covers the suite's requirements and the inputs of that run. What was not judged is no pass."


@dataclass(frozen=True)
class Column:
    implementation: Implementation
    report: Report


@dataclass(frozen=True)
class Row:
    requirement: Result
    cells: list[Result | None]
    """None where a report is from a release without this requirement."""

    @property
    def failed(self) -> bool:
        return any(cell and cell.status is Status.FAILED for cell in self.cells)

    @property
    def differs(self) -> bool:
        return len({cell and cell.status for cell in self.cells}) > 1


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[Row]

    @property
    def first(self) -> Report:
        return self.columns[0].report


def tables(columns: Sequence[Column]) -> Iterator[Table]:
    for suite in dict.fromkeys(column.report.suite for column in columns):
        own = [column for column in columns if column.report.suite == suite]
        results = [{result.id: result for result in column.report.results} for column in own]
        requirements = {id_: result for by_id in results for id_, result in by_id.items()}
        areas = list(dict.fromkeys(result.area for result in requirements.values()))
        ordered = sorted(requirements.values(), key=lambda result: (areas.index(result.area), result.id))
        yield Table(own, [Row(result, [by_id.get(result.id) for by_id in results]) for result in ordered])


def cause(report: Report, result: Result) -> str:
    """For a failure, what the baseline says of it, which a person wrote, or else what was seen."""
    excuses = [finding.excuse for finding in summary.findings(report, result)]
    return excuses[0] if excuses and excuses[0] else summary.detail(result)


def render_html(columns: Sequence[Column]) -> str:
    values = {"title": TITLE, "introduction": INTRODUCTION, "cause": cause, "summary": summary, "Status": Status}
    return render_page("matrix.html", tables=list(tables(columns)), **values)


def render_markdown(columns: Sequence[Column]) -> str:
    overview = [
        [c.implementation.name, c.implementation.version, c.report.suite, c.report.verdict, str(c.report.coverage)]
        for table in tables(columns)
        for c in table.columns
    ]
    blocks = [
        f"# {TITLE}",
        INTRODUCTION,
        markdown.table(["Implementation", "Version", "Suite", "Verdict", "Coverage"], overview),
    ]
    for table in tables(columns):
        blocks.append(f"## {markdown.escape(table.first.title or table.first.suite)}")
        rows = [
            [row.requirement.id, row.requirement.level, row.requirement.text, *map(_word, row.cells)]
            for row in table.rows
            if row.failed
        ]
        names = [markdown.escape(str(column.implementation)) for column in table.columns]
        blocks.append(f"{len(rows)} of {len(table.rows)} requirements failed somewhere.")
        blocks += [markdown.table(["Id", "Level", "Requirement", *names], rows)] if rows else []
    return "\n\n".join(blocks) + "\n"


def _word(cell: Result | None) -> str:
    if cell is None:
        return "absent"
    return cell.status.upper() if cell.status is Status.FAILED else cell.status
