"""Our strategies and Flower's make the same models of the same uploads, round after round."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from examples.simulator.federation import ServerMomentum
from interop.flower.installs import FLOWER
from wireproof_reference.coala.server.aggregation import Update, WeightedMean, median
from wireproof_simulator.worlds.coala.strategies import AdamServer, FedAdam

pytestmark = pytest.mark.xdist_group("flower")

SHAPES = [(3, 4), (3,)]
OTHER_ADAM = {"eta": 0.03, "beta_1": 0.5, "beta_2": 0.9, "tau": 0.001}


def weighted_mean(previous, updates):
    mean = WeightedMean()
    for update in updates:
        mean.add(update)
    return mean.result()


CASES = {
    "fedavg": ("FedAvg", {}, lambda: weighted_mean),
    "fedprox": ("FedProx", {"proximal_mu": 0.1}, lambda: weighted_mean),
    "median": ("FedMedian", {}, lambda: median),
    "fedadam": ("FedAdam", {}, lambda: AdamServer(FedAdam())),
    "fedadam with other settings": ("FedAdam", OTHER_ADAM, lambda: AdamServer(FedAdam(**OTHER_ADAM))),
    "the example": ("FedAvgM", {"server_momentum": 0.5}, lambda: ServerMomentum(0.5).aggregate),
}
_random = np.random.default_rng(1)
FIRST = [_random.normal(size=shape).tolist() for shape in SHAPES]
ROUNDS = [
    [
        (int(_random.integers(1, 200)), [_random.normal(0, 0.1, shape).tolist() for shape in SHAPES])
        for _ in range(count)
    ]
    for count in (3, 4, 1, 5, 2, 6)
]


@pytest.fixture(scope="module")
def flowers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flower")
    given = {"first": FIRST, "rounds": ROUNDS, "cases": [case[:2] for case in CASES.values()]}
    (folder / "given.json").write_text(json.dumps(given))
    argv = [FLOWER.folder / "env/bin/python", Path(__file__).parent / "programs/aggregate.py", folder / "given.json"]
    quiet = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_HOME": str(folder)}
    return dict(zip(CASES, json.loads(subprocess.check_output(argv, env=os.environ | quiet)), strict=True))


@pytest.mark.parametrize("case", CASES)
def test_every_round_ends_with_flowers_model(flowers, case):
    aggregate, model = CASES[case][2](), {str(number): np.array(values) for number, values in enumerate(FIRST)}

    for clients, theirs in zip(ROUNDS, flowers[case], strict=True):
        updates = [
            Update("", samples, {name: model[name] + change for name, change in zip(model, changes, strict=True)})
            for samples, changes in clients
        ]
        model = aggregate(model, updates)

        for ours, values in zip(model.values(), theirs, strict=True):
            np.testing.assert_allclose(ours, values, rtol=1e-9)
