"""Leaving heartbeats out, and letting groups sleep, changes nothing about a run."""

import pytest

from wireproof_simulator.running import Running
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.prophet.driver.elision import Gate
from wireproof_simulator.worlds.prophet.driver.repeats import Repeats
from wireproof_simulator.worlds.prophet.store import dormancy, sleep

HOSTILE = [
    "duration=3m",
    "chaos={faults_per_hour: 300, longest: 60s}",
    "prophet.shards=12",
    "prophet.writes.hot_keys=2",
]
VARIANTS = {
    "plain": [],
    "failover": ["prophet.zones=[0, 1, 2]", "prophet.joint_consensus=false", "prophet.location_labels=[zone]"],
    "merges": ["prophet.merge=true", "prophet.merge_time=20s", "prophet.shard_size=8MiB"],
    # A group then often wakes while a heartbeat of its leader, or the answer, would be on its way.
    "slow": ["network.latency.cross_zone=400ms", "prophet.writes.rate=0B/s"],
    "five": ["prophet.replicas=5", "prophet.max_down_time=70s", "prophet.writes.rate=0B/s"],
    # Several skipped rounds would then be on their way at once.
    "far-away": ["network.latency.cross_zone=2.2s", "machines.zones=1", "prophet.writes.rate=0B/s"],
}


def both_ways(setup, seed):
    return simulate(setup, seed=seed), simulate(setup, seed=seed, exact=True)


@pytest.mark.parametrize("seed", range(1, 3))
@pytest.mark.parametrize("variant", VARIANTS)
def test_an_exact_run_has_the_same_hash(variant, seed):
    elided, exact = both_ways(load_scenario("chaos", [*HOSTILE, *VARIANTS[variant]]), seed)

    assert elided.verdict == "passed", elided.outcome
    assert (elided.trace_hash, elided.counters["commands"]) == (exact.trace_hash, exact.counters["commands"])
    assert elided.counters["heartbeats_elided"] > 0 == exact.counters["heartbeats_elided"]


def test_delivered_and_elided_heartbeats_add_up_to_those_of_an_exact_run():
    elided, exact = both_ways(load_scenario("scale-out", ["duration=3m", "prophet.shards=60"]), 1)

    counters = elided.counters
    assert counters["heartbeats_delivered"] + counters["heartbeats_elided"] == exact.counters["heartbeats_delivered"]
    assert counters["heartbeats_delivered"] < counters["heartbeats_elided"] / 5
    assert counters["store_heartbeats"] == exact.counters["store_heartbeats"]


def test_the_hash_shows_a_store_of_whose_left_out_heartbeats_prophet_is_not_told(monkeypatch):
    setup = load_scenario("scale-out", ["duration=3m", "prophet.shards=60", "prophet.writes="])
    told = simulate(setup, seed=1)

    monkeypatch.setattr(Repeats, "catch_up", lambda _: None)

    assert simulate(setup, seed=1).trace_hash != told.trace_hash


@pytest.mark.parametrize("labels", ["[]", "[zone]", "[rack]"])
def test_prophet_is_content_with_just_the_shards_that_it_is_spared_from_checking(labels):
    # With one zone, no shard's replicas are each in a zone of their own.
    settings = ["chaos=", "machines={count: 8, zones: 1, racks_per_zone: 4}", f"prophet.location_labels={labels}"]
    cluster = Running(load_scenario("chaos", settings), exact=True).worlds["prophet"].cluster
    core = cluster.prophet._cluster

    content = [id_ for id_, shard in core.shards.by_id.items() if core.scheduler._checker.is_content(shard)]

    assert list(cluster.plainly_placed()) == content
    assert len(content) == (0 if labels == "[zone]" else 24)


def test_the_hash_shows_a_heartbeat_that_should_have_been_delivered(monkeypatch):
    monkeypatch.setattr(Gate, "_pass_on_wakes", lambda gate: None)
    setup = load_scenario("chaos", HOSTILE)

    assert any(len({run.trace_hash for run in both_ways(setup, seed)}) == 2 for seed in range(1, 20))


@pytest.mark.parametrize("step", ["_trade_heartbeats", "_call_elections"])
def test_the_hash_shows_a_group_that_wakes_other_than_it_would_have_been(monkeypatch, step):
    faults = "faults=[{at: 20s, crash: {machine: [0, 1, 2]}, for: 70s}, {at: 40s, partition: {machine: 3}, for: 70s}]"
    setup = load_scenario("chaos", ["duration=2m", "chaos=", "prophet.writes=", "prophet.max_down_time=1h", faults])
    monkeypatch.setattr(dormancy, "EXCHANGE", 0)  # Every shard that a fault hits then gets its group.
    asleep, awake = both_ways(setup, 1)

    monkeypatch.setattr(sleep, step, lambda *_: None)
    broken, still_awake = both_ways(setup, 1)

    assert asleep.trace_hash == awake.trace_hash == still_awake.trace_hash != broken.trace_hash
