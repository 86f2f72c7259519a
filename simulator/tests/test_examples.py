"""The simulator's examples, which extend it from outside the package."""

import io
import json
import os
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from wireproof import InputError, simulate
from wireproof_simulator import simulate as simulator
from wireproof_simulator.faults.kinds import fault_kinds
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.scenario.registry import world_kinds

EXAMPLES = Path(__file__).parents[2] / "examples" / "simulator"
GOSSIP = "duration: 2m\nsettle: 2m\nmachines: {count: 16, zones: 2}\ngossip: {interval: 1s}\n"
SMALL = {"duration": "1m", "chaos": None, "prophet.shards": 4, "prophet.writes": None}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """As pip would leave the example's entry points. Gives a scenario file."""
    groups = tomllib.loads((EXAMPLES / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := tmp_path / "examples-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: examples\nVersion: 0\n")
    lines = [f"[{group}]\n{name} = {target}\n" for group, points in groups.items() for name, target in points.items()]
    (info / "entry_points.txt").write_text("".join(lines))
    for folder in (tmp_path, EXAMPLES):
        monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (tmp_path, EXAMPLES))))
    (tmp_path / "gossip.yaml").write_text(GOSSIP)
    for registry in (fault_kinds, world_kinds):
        registry.cache_clear()
    yield tmp_path / "gossip.yaml"
    for registry in (fault_kinds, world_kinds):
        registry.cache_clear()


def test_an_outside_world_feels_faults_and_is_held_to_limits(installed):
    calm = simulate(installed, {"limits.time_to_spread.max": "30s"})
    cut = simulate(
        installed, {"limits.time_to_spread.max": "30s", "faults": [{"at": 0, "partition": {"zone": 1}, "for": "1m"}]}
    )

    # Those who know at most double each second.
    assert (calm.verdict, calm.figures[0].value > 4, calm.worlds[0].title) == ("passed", True, "Gossip")
    assert (cut.verdict, cut.outcome.kind, cut.figures[0].value > 60) == ("failed", "repaired", True)
    with pytest.raises(InputError, match=r"gossip\.intervall: unknown key\. Did you mean interval"):
        simulate(installed, {"gossip.intervall": "1s"})


def test_an_outside_fault_hits_a_built_in_world_alike_in_both_modes(installed):
    setup = load_scenario(
        "chaos", ["duration=2m", "chaos=", "faults=[{at: 10s, flap: {zone: 1}, every: 40s, for: 90s}]"]
    )
    trace = io.StringIO()

    summary = simulator.simulate(setup, trace_file=trace)

    changes = [
        (each["time"], each["event"])
        for each in map(json.loads, trace.getvalue().splitlines())
        if each["subject"] == "faults"
    ]
    assert changes == [(10, "fault"), (30, "heal"), (50, "fault"), (70, "heal"), (90, "fault"), (100, "heal")]
    assert (summary.verdict, summary.counters["elections"] > 0) == ("passed", True)
    assert simulator.simulate(setup, exact=True).trace_hash == summary.trace_hash


@pytest.mark.parametrize(
    ("target", "problem"), [("gossip:Teller", "be a WorldKind"), ("gone:WORLD", "cannot be loaded")]
)
def test_a_broken_entry_point_is_named(installed, target, problem):
    (installed.parent / "examples-0.dist-info/entry_points.txt").write_text(f"[wireproof.worlds]\ngossip = {target}\n")

    with pytest.raises(InputError, match=f"gossip = {target} in wireproof.worlds .*{problem}"):
        simulate(installed)


def test_installing_a_fault_changes_no_chaos_that_does_not_name_it(installed):
    assert "flap" not in {fault.kind.name for fault in load_scenario("chaos").faults_for(1)}


def test_a_sweep_draws_the_outside_fault_and_finds_the_outside_defect(installed):
    options = ["--set", "chaos={kinds: flap, faults_per_hour: 200}", "--defect", "tires-early", "--shrink-runs", "0"]
    argv = [sys.executable, "-m", "wireproof", "sweep", installed, "--seeds", "1", "--jobs", "1", *options]

    done = subprocess.run(argv, cwd=installed.parent, capture_output=True, text=True)

    assert done.returncode == 1, done.stderr
    saved = installed.parent / "wireproof-report/failures/1.yaml"
    assert {fault.kind.name for fault in load_scenario(saved).faults} == {"flap"}
    assert (simulate(saved).verdict, simulate(saved, {"defect": None}).verdict) == ("failed", "passed")


def test_a_process_watches_the_repair_and_cuts_a_zone_off_in_the_middle(capsys):
    main = runpy.run_path(str(EXAMPLES / "second_failure.py"))["main"]

    summary = main()

    crash, partition = summary.faults
    [chart] = [chart for chart in summary.charts if chart.title == "Shards in trouble"]
    short = [
        count
        for time, count in zip(chart.times, chart.series["short of replicas"], strict=True)
        if 30 < time < partition.start
    ]
    assert (crash.text, crash.start, partition.text) == ("crash machine-0", 30, "partition zone-1")
    assert short[0] == 12 > short[-1] >= 6
    assert (summary.verdict, summary.outcome.kind) == ("passed", "unavailable")
    assert capsys.readouterr().out.count(" s: ") == 3
    assert main(exact=True).trace_hash == summary.trace_hash


def test_a_process_that_only_watches_changes_nothing_and_keeps_no_run_alive():
    seen = []

    def watcher(run):
        everything = run.watch()
        while True:
            seen.append(((yield everything.get()).event, run.figures()["bytes_moved"]))

    crash = SMALL | {"faults": [{"at": "1s", "crash": {"zone": 0}}]}
    alone, watched = simulate("chaos", crash), simulate("chaos", crash, processes=[watcher])

    assert (watched.trace_hash, watched.figures) == (alone.trace_hash, alone.figures)
    assert (seen[0], seen[-1][1] > 0) == (("fault", 0), True)


def test_the_run_waits_for_a_fault_that_a_process_causes():
    def late(run):
        yield run.env.timeout(59)
        yield run.inflict({"disk_full": {"machine": 0}, "for": "1h"})

    assert simulate("chaos", SMALL, processes=[late]).simulated_seconds > 3659


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"crash": {"machine": 99}}, "there is no machine 99"), ({"at": "1s", "crash": {"machine": 0}}, "that is past")],
)
def test_a_mistake_of_a_process_ends_the_run_with_its_cause(fault, message):
    def clumsy(run):
        yield run.env.timeout(5)
        yield run.inflict(fault)

    with pytest.raises(InputError, match=message):
        simulate("chaos", SMALL, processes=[clumsy])
