"""A simulation's summary in each format."""

import csv
import io
from pathlib import Path
from xml.etree import ElementTree as Xml

import pytest
from rich.console import Console

from wireproof_reports.canvas import FAULT_COLOUR
from wireproof_reports.plots import chart_svg
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Chart, FaultMark, SimulationSummary, StoreHistory, Table, WorldResult
from wireproof_reports.simulation_files import render_csv, render_html, render_json, render_junit, write_simulation
from wireproof_reports.simulation_text import print_simulation
from wireproof_reports.time_axis import TimeAxis

MARKUP = "<script>$x^$</script>\x1b[31m"
VIOLATION = {"time": 12.5, "subject": "shard 7", "message": "entry 4 is gone", "last_events": ["12.000s elected 9"]}
VIOLATION["messages"] = [{"time": 12.25, "sender": MARKUP, "receiver": "db-02", "text": MARKUP}]
STORE = dict.fromkeys(("name", "machine", "zone", "rack"), MARKUP) | {
    "times": [0, 5],
    "replicas": [3, 0],
    "leaders": [1, 0],
}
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
    marked = chart_svg(CHART, [FaultMark(kind="crash", text="crash", start=5, end=end)], TimeAxis(20))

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
        (0.008691, "seconds", "8.69 ms"),
        (1536, "bytes-per-second", "1.5 KiB/s"),
        (1234567, "count", "1,234,567"),
        (None, "seconds", "none"),
    ],
)
def test_quantities(value, unit, text):
    assert format_quantity(value, unit) == text


def test_a_summary_in_the_first_format_opens_and_is_shown_by_world(tmp_path):
    sample = Path(__file__).with_name("samples") / "simulation-1.json"
    summary = SimulationSummary.model_validate_json(sample.read_bytes())

    write_simulation(summary, tmp_path)

    sections = (tmp_path / "report.html").read_text().split("<h2 id=")[1:]
    assert [each.split('"')[1] for each in sections] == ["nomad", "prophet", "coala", "crossplane"]
    for world, section in zip(summary.worlds, sections, strict=True):
        assert [each.name for each in summary.invariants if f'"id">{each.name}<' in section] == [
            each.name for each in summary.invariants if each.world == world.name
        ]
        assert section.count("<svg") == sum(chart.world == world.name for chart in summary.charts)
    assert "Where a round&#39;s time goes" in sections[2]
    rounds = list(csv.DictReader((tmp_path / "rounds.csv").read_text().splitlines()))
    assert sum(int(row["counted"]) > 0 for row in rounds) == summary.counters["fl_rounds"] == 8


def test_a_spreadsheet_takes_no_cell_for_a_formula():
    columns = [{"name": "who", "label": "Who"}, {"name": "n", "label": "N", "unit": "ratio"}]
    table = Table(name="rounds", title="", columns=columns, rows=[["=1+1", -1 / 3], ["a,b", None]])

    assert render_csv(table) == 'who,n\n\'=1+1,-0.333333\n"a,b",\n'


@pytest.mark.parametrize("count", [2, 100])
def test_the_stores_are_drawn_and_their_names_stay_text(count):
    stores = [StoreHistory(**STORE, states=["up", "down"])] * count
    worlds = [WorldResult(name="prophet", title="Prophet")]

    page = render_html(SUMMARY.model_copy(update={"stores": stores, "worlds": worlds}))

    assert ('id="placement"' in page, 'id="store-rows"' in page, "12.250 s" in page) == (True, True, True)
    assert ("<script" in page, "\x1b" in page, "replicas gained" in page) == (False, False, count > 40)


def test_two_idle_hours_leave_most_of_a_chart_to_the_action():
    times = list(range(0, 7501, 10))
    short = [max(0, 360 - time) * (time >= 60) for time in times]
    chart = Chart(title="Short", unit="count", times=times, series={"short": short}, shows_action=True)
    run = SUMMARY.model_copy(update={"charts": [chart], "simulated_seconds": 7500, "invariants": []})

    start, end, last = TimeAxis.of(run).place([60, 360, 7500])

    assert (end - start > 0.7, last) == (True, 1)
    assert TimeAxis.of(run.model_copy(update={"charts": [CHART]})).lulls == ()


def test_the_page_says_which_figures_have_been_compared_with_real_runs(tmp_path, monkeypatch):
    tally = tmp_path / "tally.json"
    tally.write_text('{"stores": {"repair": {"scenarios": 4, "agreeing": 3}}}')
    monkeypatch.setattr("wireproof_reports.calibration.TALLY_FILE", tally)

    def page(world):
        figures = [{"name": name, "label": name, "value": 1, "world": world} for name in ("repair", "other")]
        worlds = [{"name": world, "title": world}]
        return render_html(SimulationSummary(**SUMMARY.model_dump() | {"figures": figures, "worlds": worlds}))

    assert page("stores").count("Agrees with real runs in 3 of 4 scenarios.") == 1
    assert "None of these figures" not in page("stores")
    assert "None of these figures has been calibrated" in page("tasks")
    assert "Agrees" not in page("tasks")
