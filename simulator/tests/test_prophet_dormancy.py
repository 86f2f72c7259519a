"""Shards that ride out crashes and hand-overs without a raft group do just what raft would have done.

`python simulator/tests/test_prophet_dormancy.py FIRST LAST` tries more seeds.
"""

import json
import random
import sys
from pathlib import Path

import pytest

from wireproof_protos.plumbing.documents import parse_documents
from wireproof_simulator.running import Running
from wireproof_simulator.scenario.load import setup_of
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.prophet.store.forecasts import Forecasts

ZONE_LOSS = {
    "duration": "80s",
    "machines": {"count": 8, "zones": 4},
    "prophet": {"shards": 24, "location_labels": ["zone"]},
    "faults": [{"at": "5s", "crash": {"zone": 1}, "for": "30s"}],
}


def setup(scenario):
    [document] = parse_documents(json.dumps(scenario).encode(), Path("outages.json"))
    return setup_of(document)


def outages(seed):
    """Mostly crashes, at times that fall before, into and after the elections that earlier ones cause."""
    dice = random.Random(seed)
    zones, machines = dice.choice([1, 4, 6]), dice.choice([6, 12, 24])
    prophet = {
        "shards": dice.choice([12, 24, 48]),
        "replicas": dice.choice([3, 3, 3, 4, 5]),
        "max_down_time": dice.choice(["8s", "25s", "1h", "1h"]),
        "location_labels": dice.choice([[], ["zone"]]) if zones > 1 else [],
        "zones": dice.choice([[], [], [0, 1, 2]]) if zones > 1 else [],
        "writes": {"rate": dice.choice(["0B/s", "0B/s", "100KiB/s", "2MiB/s"]), "hot_keys": 2},
        "reads": {"rate": dice.choice(["0/s", "0/s", "1/s"])},
        "clients": {"samples": 15},
    }
    faults, at = [], 0
    for _ in range(dice.randint(1, 4)):
        at += dice.choice([0, 1, 3, 7, 16, 40]) + dice.choice([0, dice.random()])
        targets = [{"machine": dice.sample(range(machines), dice.randint(1, 2))}, {"zone": dice.randrange(zones)}]
        kind = dice.choice(["crash"] * 8 + ["pause", "partition", "disk_full"])
        lasts = dice.choice([1, 6, 14, 22, 45]) + dice.random()
        faults.append({"at": f"{at:.3f}s", kind: dice.choice(targets[: 1 + (zones > 1)]), "for": f"{lasts:.3f}s"})
    if dice.random() < 0.2:
        faults.append({"at": f"{dice.randint(1, 80)}s", "crash": {"service": "prophet"}, "for": "12s"})
    operations = [
        [{"at": "60s", "rolling_restart": {"machine": [0, 1]}, "down": "25s", "wait": "healthy"}],
        [{"at": "70s", "set": {"prophet.max_down_time": "12s"}}],
    ]
    return {
        "duration": "170s",
        "settle": "3m",
        "machines": {"count": machines, "zones": zones, "disk_speed": dice.choice(["500MB/s", "8MB/s"])},
        "network": {"latency": {"cross_zone": dice.choice(["2ms", "2ms", "30ms", "90ms"])}},
        "prophet": prophet,
        "faults": faults,
        "operations": dice.choice([*operations, [], [], [], []]),
    }


def results(scenario, seed=1, exact=False):
    summary = simulate(setup(scenario), seed=seed, exact=exact)
    # An exact run counts a heartbeat when it is sent, and another when it would arrive.
    figures = {each.name: each.value for each in summary.figures if each.name != "heartbeat_load"}
    return summary.trace_hash, summary.outcome, summary.invariants, figures, summary.tables, summary.stores


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(3, 13))])
def test_an_exact_run_of_random_outages_has_the_same_results(seed):
    assert results(outages(seed), seed) == results(outages(seed), seed, exact=True)


def test_a_zone_goes_and_comes_back_without_a_raft_group_for_most_shards():
    running = Running(setup(ZONE_LOSS | {"prophet": {"shards": 3000, "location_labels": ["zone"]}}), seed=1)

    running.run.execute()

    assert running.env.counters["elections"] >= 2 * 740  # The zone's leaders are replaced, and then handed back.
    assert len(running.worlds["prophet"].cluster.groups) < 400  # Of 2,250 that have a replica there.


def test_a_group_that_is_built_at_any_moment_carries_on_as_if_it_had_always_been_there():
    def build_a_group_after_each_step(running):
        cluster, steps = running.worlds["prophet"].cluster, running.watch("command", "deposed", "elected")
        dice = random.Random(1)
        while True:
            step = yield steps.get()
            if dice.random() < 0.4:
                running.env.after(dice.choice([0, 0.001, 0.003, 0.005, 1, 12]), cluster.group, int(step.subject[6:]))

    disturbed = simulate(setup(ZONE_LOSS), seed=1, processes=[build_a_group_after_each_step])

    assert disturbed.trace_hash == results(ZONE_LOSS, exact=True)[0]


def test_the_hash_shows_a_closed_form_that_is_wrong(monkeypatch):
    right, last_tick = results(ZONE_LOSS), Forecasts.last_tick
    monkeypatch.setattr(Forecasts, "last_tick", lambda self, id_: last_tick(self, id_) + 1e-9)

    assert results(ZONE_LOSS)[0] != right[0]


def test_writes_that_hold_up_a_new_leaders_first_entry_are_not_missed():
    busy = ZONE_LOSS | {
        "machines": {"count": 4, "zones": 4, "disk_speed": "1MB/s"},
        "prophet": {"shards": 24, "writes": {"rate": "900KB/s", "hot_keys": 1}, "clients": {"samples": 0}},
    }
    assert results(busy) == results(busy, exact=True)


@pytest.mark.parametrize(
    ("prophet", "rest", "outcome"),
    [
        pytest.param(
            {"shards": 12, "shard_size": "1MiB", "merge": True, "merge_time": "5s"},
            {"settle": "2m", "faults": [{"at": "1s", "loss": {"service": "prophet"}, "rate": "60%", "for": "50s"}]},
            "repaired",
            id="a merge evicts a record that was never replaced",
        ),
        pytest.param(
            {"max_down_time": "1h", "balance": True},
            {"duration": "40s", "machines": {"count": 6}, "faults": [{"at": "5s", "crash": {"machine": 4}}]},
            "not-repaired",
            id="dormant shards are among those that fail to converge",
        ),
        pytest.param(
            {},
            {
                "machines": {"count": 6, "zones": 3},
                "faults": [{"at": "5s", "partition": {"service": "prophet"}, "from": {"machine": 0}}],
                "operations": [{"at": "10s", "drain": {"machine": 1}}],
            },
            "not-repaired",
            id="a dormant shard's leader is cut off from Prophet",
        ),
    ],
)
def test_a_report_is_that_of_an_exact_run_when(prophet, rest, outcome):
    prophet = {"shards": 24, "balance": False} | prophet
    scenario = {"duration": "60s", "settle": "30s", "machines": {"count": 3}, "prophet": prophet} | rest

    found = results(scenario)

    assert found == results(scenario, exact=True)
    assert found[1].kind == outcome


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        if results(outages(seed), seed) != results(outages(seed), seed, exact=True):
            print(seed, json.dumps(outages(seed)))
