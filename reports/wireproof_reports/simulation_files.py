"""A simulation's summary as JSON, as a page, as JUnit XML and as CSV."""

import csv
import io
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree as Xml

from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports.calibration import comparisons
from wireproof_reports.junit import junit_document
from wireproof_reports.pages import render_page
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import InvariantResult, SimulationSummary, Table
from wireproof_reports.simulation_text import (
    HOLDUP_TABLES,
    OUTCOMES,
    describe,
    describe_outcome,
    heading,
    held,
    speed,
    unmet_expectation,
    why_not_run,
    worlds_in,
)
from wireproof_reports.summary import one_line, printable

TABLE_FILES = {"rounds": "rounds.csv"}
"""The tables that also get a file, by their names."""


def render_json(summary: SimulationSummary) -> str:
    return summary.model_dump_json(by_alias=True, indent=2) + "\n"


def render_html(summary: SimulationSummary) -> str:
    from wireproof_reports import plots, store_plots
    from wireproof_reports.time_axis import TimeAxis

    return render_page(
        "simulation.html",
        run=summary,
        heading=heading(summary),
        outcome=OUTCOMES[summary.outcome.kind],
        speed=speed(summary),
        unmet=unmet_expectation(summary),
        worlds=worlds_in(summary),
        describe_outcome=describe_outcome,
        table_files=TABLE_FILES,
        held=held,
        compared=comparisons(world.name for world in summary.worlds),
        plots=plots,
        store_plots=store_plots,
        axis=TimeAxis.of(summary),
        causes=(*HOLDUP_TABLES, "reasons"),
        quantity=format_quantity,
    )


def render_junit(summary: SimulationSummary) -> str:
    name = one_line(f"wireproof.simulation.{summary.scenario}")
    suite = Xml.Element("testsuite", name=name, time=f"{summary.wall_seconds:.3f}")
    properties = Xml.SubElement(suite, "properties")
    facts = {"outcome": summary.outcome.kind, "seed": str(summary.seed), "trace_hash": summary.trace_hash}
    for key, value in facts.items():
        Xml.SubElement(properties, "property", name=key, value=value)
    for invariant in summary.invariants:
        case = Xml.SubElement(suite, "testcase", classname=f"{name}.{invariant.kind}", name=invariant.name)
        _add_result(case, invariant, summary.command)
    if summary.expected_outcome:
        case = Xml.SubElement(suite, "testcase", classname=name, name="expected-outcome")
        if unmet := unmet_expectation(summary):
            Xml.SubElement(case, "failure", type="outcome", message=unmet)
    return junit_document(suite)


def _add_result(case: Xml.Element, invariant: InvariantResult, command: str) -> None:
    if invariant.status == "not-run":
        Xml.SubElement(case, "skipped", message=f"not-run: {one_line(why_not_run(invariant))}")
    elif invariant.violations:
        first = invariant.violations[0]
        tag = "failure" if invariant.status == "failed" else "skipped"
        result = Xml.SubElement(case, tag, message=one_line(f"{invariant.status}: {describe(first)}"))
        result.text = printable("\n".join([invariant.text, *first.last_events, command]))


def render_csv(table: Table) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(column.name for column in table.columns)
    writer.writerows([_csv_cell(cell) for cell in row] for row in table.rows)
    return text.getvalue()


def _csv_cell(cell: object) -> object:
    if isinstance(cell, str):
        # A spreadsheet would run text that begins like a formula.
        return f"'{one_line(cell)}" if cell.startswith(("=", "+", "-", "@")) else one_line(cell)
    return round(cell, 6) if isinstance(cell, float) else cell


RENDERERS: dict[str, Callable[[SimulationSummary], str]] = {
    "summary.json": render_json,
    "junit.xml": render_junit,
    "report.html": render_html,
}
TRACE_FILE = "trace.jsonl"
FILES = (*RENDERERS, *TABLE_FILES.values(), TRACE_FILE)
"""All that a simulation may write."""


def write_simulation(summary: SimulationSummary, folder: Path) -> None:
    tables = {TABLE_FILES[table.name]: render_csv(table) for table in summary.tables if table.name in TABLE_FILES}
    OutFolder(folder).write(tables | {name: render(summary) for name, render in RENDERERS.items()})
