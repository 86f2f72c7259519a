"""What must hold of any simulation, whatever it models, over seeded random scenarios.

`python simulator/tests/test_properties.py FIRST LAST` tries more seeds.
"""

import json
import random
import sys
from pathlib import Path

import pytest

from wireproof_protos.plumbing.documents import parse_documents
from wireproof_simulator.scenario.load import setup_of
from wireproof_simulator.simulate import simulate

SEEDS = range(4)
MIB = 2**20
STRONG = [
    ("crash", {}),
    ("partition", {}),
    ("pause", {}),
    ("disk_full", {}),
    ("slow", {"by": "1000x"}),
    ("slow", {"by": "5s"}),
    ("loss", {"rate": "99%"}),
    ("clock_skew", {"by": "2d"}),
    ("clock_skew", {"by": "-2d"}),
]


def run(scenario, seed):
    [document] = parse_documents(json.dumps(scenario).encode(), Path("random.json"))
    summary = simulate(setup_of(document), seed=seed)
    assert summary.verdict == "passed", (summary.outcome, scenario)
    return summary


def figures(summary):
    return {figure.name: figure.value for figure in summary.figures}


def stores(dice, **prophet):
    """Machines dealt evenly to zones."""
    zones = dice.choice([1, 4])
    return {
        "duration": "1m",
        "settle": "3h",
        "machines": {"count": 4 * dice.randint(1, 2), "zones": zones},
        "network": {"bandwidth": f"{dice.choice([2, 10, 100])}MiB/s"},
        "prophet": {
            "shards": dice.randint(8, 20),
            "shard_size": f"{dice.randint(21, 64)}MiB",
            "location_labels": ["zone"] * (zones > 1),
            "max_down_time": "1m",
            "store_limit": dice.choice([15, 600]),
            "joint_consensus": dice.random() < 0.5,
            **prophet,
        },
    }


def others(dice):
    return {
        "nomad": {"tasks": {"count": dice.randint(1, 4), "cores": 1}},
        "coala": {
            "clients": dice.randint(2, 4),
            "rounds": dice.randint(2, 8),
            "round_timeout": "3m",
            "model_size": "9MB",
        },
        "crossplane": {"composites": dice.randint(1, 3)},
    }


def fault(dice, kind, amounts, at, lasts):
    target = dice.choice([{"machine": dice.sample(range(4), dice.randint(1, 3))}, {"zone": 0}])
    return {"at": f"{at}s", kind: target, "for": f"{lasts}s", **amounts}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fault_of_no_strength_changes_nothing(seed):
    dice = random.Random(seed)
    real = [fault(dice, *dice.choice(STRONG), at=20, lasts=30)]
    scenario = stores(dice, writes={"rate": "100KiB/s", "hot_keys": 2}) | others(dice) | {"faults": real}
    weak = [("slow", {"by": "1x"}), ("slow", {"by": "0s"}), ("clock_skew", {"by": "0s"})]
    idle = [fault(dice, *each, at=dice.randint(0, 30), lasts=dice.randint(1, 29)) for each in weak]

    plain, hit = run(scenario, seed), run(scenario | {"faults": real + idle}, seed)

    assert (figures(hit), hit.outcome) == (figures(plain), plain.outcome)
    assert [each.note for each in hit.faults].count("its `by` or `rate` changes nothing") == 3


@pytest.mark.parametrize("seed", range(len(STRONG)))
def test_a_healed_fault_delays_a_repair_by_little_more_than_it_lasted(seed):
    dice, (kind, amounts) = random.Random(seed), STRONG[seed % len(STRONG)]
    scenario = stores(dice, balance=False) | {"faults": [{"at": "10s", "crash": {"machine": 0}}]}
    target = {"service": "prophet"} if kind == "clock_skew" else {"machine": [1, 2, 3]}
    passing = {"at": f"{dice.randint(70, 80)}s", kind: target, "for": "20s", **amounts}

    plain, hit = run(scenario, seed), run(scenario | {"faults": [*scenario["faults"], passing]}, seed)

    # A new leader waits out max_down_time again, and a snapshot that was cut starts from its beginning.
    snapshot = int(scenario["prophet"]["shard_size"][:-3]) / int(scenario["network"]["bandwidth"][:-5])
    assert figures(hit)["time_to_repair"] < 1.25 * figures(plain)["time_to_repair"] + 20 + (22 + 60) + snapshot


@pytest.mark.parametrize("seed", range(len(STRONG)))
def test_rounds_after_a_healed_fault_take_as_long_as_those_before_it(seed):
    dice, (kind, amounts) = random.Random(seed), STRONG[seed % len(STRONG)]
    coala = {"clients": 4, "rounds": 8, "model_size": f"{dice.randint(20, 80)}MB", "data": {"size_skew": 0}}
    scenario = {"duration": "10m", "machines": {"count": 4}, "network": {"bandwidth": "100Mbps"}, "coala": coala}

    summary = run(scenario | {"faults": [fault(dice, kind, amounts, at=dice.randint(45, 80), lasts=30)]}, seed)

    [table] = [table for table in summary.tables if table.name == "rounds"]
    first, *_, last = (dict(zip((column.name for column in table.columns), row, strict=True)) for row in table.rows)
    assert (last["counted"], last["seconds"]) == (4, pytest.approx(first["seconds"], abs=0.05))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_longer_duration_without_load_changes_no_figure(seed):
    dice = random.Random(seed)
    scenario = stores(dice, join=[{"at": "30s", "stores": 1}]) | others(dice)
    scenario["faults"] = [fault(dice, *dice.choice(STRONG), at=20, lasts=30)]

    short, long = (figures(run(scenario | {"duration": duration}, seed)) for duration in ("1m", "30m"))

    # A mean over the whole run, so it nears the rate of the cluster as it is in the end.
    assert short.pop("heartbeat_load") == pytest.approx(long.pop("heartbeat_load"), rel=0.4)
    assert short == long


@pytest.mark.parametrize("seed", SEEDS)
def test_no_repair_beats_bytes_over_bandwidth(seed):
    dice = random.Random(seed)
    scenario = stores(dice, balance=False, store_limit=100_000, max_down_time="20s")
    scenario |= {"network": {"bandwidth": "1MiB/s"}, "faults": [{"at": "1s", "crash": {"machine": 0}}]}
    prophet, machines = scenario["prophet"], scenario["machines"]["count"]
    lost = 3 * prophet["shards"] // machines * int(prophet["shard_size"][:-3]) * MIB

    found = figures(run(scenario, seed))

    assert found["bytes_moved"] >= lost
    assert found["time_to_repair"] >= found["bytes_moved"] / (machines - 1) / MIB


if __name__ == "__main__":
    for test in [each for name, each in globals().items() if name.startswith("test_")]:
        for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
            try:
                test(seed)
            except AssertionError as error:
                print(test.__name__, seed, error)
