import io
import json

import pytest

from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate


class Run:
    def __init__(self, source, assignments=(), **options):
        trace = io.StringIO()
        self.summary = simulate(load_scenario(source, assignments), trace_file=trace, **{"seed": 1, **options})
        self.counters, self.outcome = self.summary.counters, self.summary.outcome
        self.figures = {figure.name: figure.value for figure in self.summary.figures}
        self.failed = [each.name for each in self.summary.invariants if each.status == "failed"]
        self._trace = [json.loads(line) for line in trace.getvalue().splitlines()]

    def events(self, name):
        return [entry for entry in self._trace if entry["event"] == name]

    def series(self, title, label):
        return next(chart.series[label] for chart in self.summary.charts if chart.title == title)

    def rows(self, name):
        """Of a table, by their first cell."""
        return {first: rest for table in self.summary.tables if table.name == name for first, *rest in table.rows}

    def seconds_by_key(self, name):
        return {key: seconds for seconds, _, key in self.rows(name).values() if key}

    def violation(self, name):
        return next(each.violations[0] for each in self.summary.invariants if each.name == name)


@pytest.fixture
def run(tmp_path):
    def simulate_text(text, files={}, **options):  # noqa: B006
        for name, content in files.items():
            (tmp_path / name).write_text(content)
        (tmp_path / "scenario.yaml").write_text(text)
        return Run(tmp_path / "scenario.yaml", **options)

    return simulate_text


@pytest.fixture
def built_in():
    return Run
