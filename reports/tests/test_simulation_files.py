"""A simulation's summary in each format."""

import io
from xml.etree import ElementTree as Xml

import pytest
from rich.console import Console

from wireproof_reports.plots import FAULT_COLOUR, chart_svg
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Chart, FaultMark, SimulationSummary
from wireproof_reports.simulation_files import render_html, render_json, render_junit
from wireproof_reports.simulation_text import print_simulation

MARKUP = "<script>$x^$</script>\x1b[31m"
VIOLATION = {"time": 12.5, "subject": "shard 7", "message": "entry 4 is gone", "last_events": ["12.000s elected 9"]}
CHART = Chart(title="Moved", unit="bytes", times=[0, 10, 20], series={MARKUP: [0, 2**20, 3 * 2**20]})
SUMMARY = SimulationSummary(
    scenario=MARKUP,
    verdict="failed",
    outcome={"kind": "data-lost", "detail": MARKUP},
    expected_outcome="repaired",
    seed=3,
    command="wireproof simulate mine.yaml --seed 3",
    trace_hash="abc",
    simulated_seconds=20,
    wall_seconds=0,
    invariants=[
        {"name": "kept", "status": "failed", "kind": "safety", "text": "Kept.", "violations": [VIOLATION]},
        {"name": "calm", "status": "not-run", "kind": "convergence", "text": "Calm."},
    ],
    counters={"splits": 1200},
    figures=[{"name": "repair", "label": "Time to repair", "value": 95, "unit": "seconds"}],
    faults=[FaultMark(kind="crash", text="crash <b>$^$", start=5, end=None)],
    charts=[CHART],
)


def test_json_keeps_everything():
    assert SimulationSummary.model_validate_json(render_json(SUMMARY)) == SUMMARY


def test_the_page_and_the_terminal_explain_a_violation_and_obey_no_markup():
    terminal = io.StringIO()
    print_simulation(SUMMARY, Console(file=terminal))
    page = render_html(SUMMARY)

    for text in (page, terminal.getvalue()):
        for part in ("Data lost", "kept", "12.500 s", "shard 7", "12.000s elected 9", "1 min 35 s", SUMMARY.command):
            assert part in text
        assert "\x1b" not in text
    assert "<script" not in page
    assert "<b>" not in page


def test_junit_passes_nothing_that_was_not_judged():
    cases = Xml.fromstring(render_junit(SUMMARY)).iter("testcase")

    results = {case.get("name"): case[0].tag for case in cases}

    assert results == {"kept": "failure", "calm": "skipped", "expected-outcome": "failure"}


@pytest.mark.parametrize("end", [None, 9])
def test_a_chart_marks_faults(end):
    marked = chart_svg(CHART, [FaultMark(kind="crash", text="crash", start=5, end=end)], 20)

    assert FAULT_COLOUR in marked
    assert ("dasharray" in marked) == (end is None)
    assert ">MiB<" in marked


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.9999999, "share", "99.999%"),
        (1, "share", "100%"),
        (3720, "seconds", "1 h 2 min"),
        (0.25, "seconds", "0.25 s"),
        (1536, "bytes-per-second", "1.5 KiB/s"),
        (1234567, "count", "1,234,567"),
        (None, "seconds", "none"),
    ],
)
def test_quantities(value, unit, text):
    assert format_quantity(value, unit) == text
