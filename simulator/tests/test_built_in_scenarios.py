"""Each built-in scenario of the Prophet world passes, and what it is named for really happens in it."""

import io
import json

import pytest

from wireproof_protos.prophet.settings import Settings
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate


def passing(name, trace=None):
    summary = simulate(load_scenario(name), seed=1, trace_file=trace)
    assert summary.verdict == "passed", summary.outcome
    return summary


def figure(summary, name):
    return next(each.value for each in summary.figures if each.name == name)


def series(summary, title, label):
    [chart] = [chart for chart in summary.charts if chart.title == title]
    return dict(zip(chart.times, chart.series[label], strict=True))


def test_steady_state_splits_and_stays_whole():
    summary = passing("steady-state")

    assert summary.counters["splits"] >= 10
    assert (figure(summary, "time_to_repair"), figure(summary, "write_availability") > 0.999) == (0, True)
    assert figure(summary, "data_balance") < 1.1


@pytest.mark.thorough
def test_zone_outage_waits_for_the_real_defaults():
    section, real = load_scenario("zone-outage").sections["prophet"], Settings()

    summary = passing("zone-outage")

    keys = ("replicas", "max_down_time", "store_limit", "joint_consensus")
    assert [getattr(section, key) for key in keys] == [getattr(real, key) for key in keys]
    short = series(summary, "Shards in trouble", "short of replicas")
    assert short[35 * 60] >= 300 > 30 > short[45 * 60]
    assert summary.outcome.kind == "repaired"


def test_full_disks_block_the_repair():
    summary = passing("full-disks")

    assert (summary.outcome.kind, figure(summary, "time_to_repair")) == ("not-repaired", None)
    reasons = summary.outcome.detail.split("; ")
    assert reasons[0].endswith(" shards: no store can take a replica")
    assert reasons[-1] == "9 of 9 running stores are low on disk space"


def test_scale_out_fills_the_new_stores():
    summary = passing("scale-out")

    fewest = list(series(summary, "Replicas on a running store", "fewest").values())
    assert (summary.counters["stores_joined"], min(fewest) < 5, fewest[-1] > 50) == (6, True, True)
    assert figure(summary, "leader_balance") < 1.1


def test_split_storm_makes_hundreds_of_shards():
    shards = list(series(passing("split-storm"), "Shards", "running").values())

    assert (shards[0], shards[-1] >= 200) == (8, True)


def test_joint_partition_cuts_through_joint_states():
    trace = io.StringIO()

    passing("joint-partition", trace)

    joint, cut = {}, 0
    for entry in map(json.loads, trace.getvalue().splitlines()):
        if entry["event"] == "changed":
            joint[entry["subject"]] = "incoming" in entry["details"][0]
        elif entry["event"] == "fault":
            cut += sum(joint.values())
    assert cut >= 3


def test_prophet_fails_over_in_the_middle_of_a_repair():
    summary = passing("prophet-failover")

    short = series(summary, "Shards in trouble", "short of replicas")
    assert summary.counters["prophet_elections"] == 1
    # The repair has begun when the leader crashes, and ends before that node is back.
    assert short[90] > short[180] > 10 > short[399]


def test_chaos_draws_faults_that_force_joint_changes():
    summary = passing("chaos")

    assert len({fault.kind for fault in summary.faults}) >= 5
    assert summary.counters["joint_left"] == summary.counters["joint_entered"] > 20


def test_an_outcome_other_than_the_expected_one_fails():
    summary = simulate(load_scenario("steady-state", ["duration=10s", "expect=not-repaired"]))

    assert (summary.verdict, summary.outcome.kind) == ("failed", "repaired")
