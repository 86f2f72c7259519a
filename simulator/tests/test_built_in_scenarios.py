"""Each built-in scenario passes, and what it is named for really happens in it."""

import pytest

from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate

LEAST = {
    "chaos": {"elections": 10, "splits": 10, "joint_entered": 1},
    "full-disks": {"elections": 10},
    "joint-partition": {"joint_entered": 20, "joint_left": 20},
    "prophet-failover": {"replicas_added": 40},
    "scale-out": {"replicas_added": 200},
    "split-storm": {"splits": 100},
    "steady-state": {"splits": 10},
    "zone-outage": {"replicas_added": 250},
}


@pytest.mark.parametrize("name", LEAST)
def test_it_passes(name):
    summary = simulate(load_scenario(name), seed=1)

    assert summary.verdict == "passed", summary.outcome
    assert [counter for counter, least in LEAST[name].items() if summary.counters[counter] < least] == []
    if name == "full-disks":
        assert summary.outcome.kind == "not-repaired"
        assert "disk" in summary.outcome.detail


def test_an_outcome_other_than_the_expected_one_fails():
    summary = simulate(load_scenario("steady-state", ["duration=10s", "expect=not-repaired"]))

    assert (summary.verdict, summary.outcome.kind) == ("failed", "repaired")
