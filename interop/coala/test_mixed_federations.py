"""Our services and EasyFL's in one federation, with our tracker as the witness."""

import contextlib
import json
import subprocess

import numpy as np
import pytest

from interop.coala.federation import start
from interop.coala.installs import EASYFL
from wireproof_protos.coala.models import load_model, read_model
from wireproof_protos.coala.writer import FLATTEN, RELU, SIGMOID, TANH, linear, sequential, write_model
from wireproof_protos.pb import coala as pb
from wireproof_reference.coala.learning.data import Synthetic
from wireproof_reference.coala.learning.network import Network
from wireproof_reference.coala.learning.training import Plan, evaluate, train

ROUNDS = 4
PROBLEM = Synthetic(seed=1, input_shape=(2, 3), classes=3, alpha=2)
SIZES = [(60, 30), (180, 60)]
UPLOAD_DELAYS = [0, 4]
"""The real server counts uploads without a lock, and misses the last if it has not seen every Operate answered."""


def untrained(*activations):
    random = np.random.default_rng(0)
    layers, width = [FLATTEN], 6
    for activation in activations:
        layers += [linear(random.normal(0, 0.4, (8, width)).astype("f4"), np.zeros(8, "f4")), activation]
        width = 8
    return write_model(sequential(*layers, linear(random.normal(0, 0.01, (3, 8)).astype("f4"), np.zeros(3, "f4"))))


def federate(folder, *, real_server):
    """Returns the tracker's metrics of all rounds, and of the clients in the last."""
    arrays = {}
    for number, sizes in enumerate(SIZES):
        partition = PROBLEM.partition(number, *sizes)
        for use, samples in (("train", partition.train), ("test", partition.test)):
            arrays |= {f"{partition.name}/x_{use}": samples.x, f"{partition.name}/y_{use}": samples.y}
    np.savez(folder / "data.npz", **arrays)
    client = {"track": True, "local_epoch": 2, "batch_size": 16, "optimizer": {"type": "Adam", "lr": 0.01}}
    settings = {
        "task_id": "mixed",
        "server": {"track": True, "rounds": ROUNDS, "clients_per_round": 2},
        "client": client,
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    with contextlib.ExitStack() as stack:
        tracker = stack.enter_context(start("tracker"))
        flags = ["--settings", folder / "settings.json", "--tracker-addr", tracker.address]
        flags += [] if real_server else ["--save-model", folder / "model.pickle"]
        server = stack.enter_context(start("server", *flags, real_in=folder if real_server else None))
        flags = ["--server-addr", server.address, "--data", folder / "data.npz"]
        if real_server:
            starts = [start("client", *flags, "--upload-delay", delay) for delay in UPLOAD_DELAYS]
        else:
            starts = [start("client", *flags, "--settings", folder / "settings.json", real_in=folder) for _ in SIZES]
        clients = list(map(stack.enter_context, starts))
        for service in (tracker, server, *clients):
            service.wait_until_listening()

        roster = [pb.Client(client_id=f"c{n}", address=client.address, index=n) for n, client in enumerate(clients)]
        status = server.call("Run", pb.RunRequest(model=untrained(RELU), clients=roster)).status

        assert (status.code, status.message) == (pb.SC_OK, "")
        return (
            tracker.call("GetRoundMetrics", pb.GetRoundMetricsRequest(task_id="mixed")).metrics,
            tracker.call("GetClientMetrics", pb.GetClientMetricsRequest(task_id="mixed", round_id=ROUNDS - 1)).metrics,
        )


@pytest.mark.parametrize("real_server", [False, True], ids=["our server, real clients", "real server, our clients"])
def test_a_mixed_federation_completes_and_learns(real_server, tmp_path):
    held_out = PROBLEM.held_out(600)
    before = evaluate(Network(read_model(untrained(RELU)), held_out), held_out, 600)

    rounds, clients = federate(tmp_path, real_server=real_server)

    print(before, [dict(metric.test_metric) for metric in rounds])
    assert [metric.round_id for metric in rounds] == list(range(ROUNDS))
    assert before["accuracy"] < 60
    assert rounds[-1].test_metric["accuracy"] > 85
    assert rounds[-1].test_metric["loss"] < rounds[0].test_metric["loss"] / 2
    assert [(each.client_id, len(each.train_metric["loss"])) for each in clients] == [("client-0", 2), ("client-1", 2)]
    if not real_server:
        assert evaluate(Network(load_model(tmp_path / "model.pickle"), held_out), held_out, 600)["accuracy"] > 80


# Torch loads only pickles that this test wrote.
TRAIN_IN_TORCH = """
import pickle, numpy, torch
data = numpy.load("batch.npz")
x, y = torch.tensor(data["x"]), torch.tensor(data["y"])
for name, options, mu in (("SGD", {"momentum": 0.9}, 0), ("Adam", {}, 0), ("SGD", {"momentum": 0.9}, 2)):
    model, sent = (pickle.load(open("start", "rb")) for _ in range(2))
    optimizer = getattr(torch.optim, name)(model.parameters(), lr=0.05, **options)
    for _ in range(10):
        optimizer.zero_grad()
        away = sum((own - first.detach()).square().sum() for own, first in zip(model.parameters(), sent.parameters()))
        (torch.nn.functional.cross_entropy(model(x), y) + mu / 2 * away).backward()
        optimizer.step()
    pickle.dump(model, open(f"{name}-{mu}", "wb"))

torch.manual_seed(0)
nn = torch.nn
zoo = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.LSTM(3, 2), nn.Linear(3, 3), nn.Linear(3, 3))
zoo[4].weight = zoo[3].weight
zoo.register_buffer("scratch", torch.ones(2), persistent=False)
zoo.register_buffer("view", torch.arange(24.0).reshape(4, 6)[1:, ::2].T)
for kind in "half double bfloat16 int short char byte bool".split():
    zoo.register_buffer(f"as_{kind}", getattr(torch.arange(5) * 1.5, kind)())
pickle.dump(zoo, open("zoo", "wb"))
numpy.savez("zoo.npz", **{name: values.double().numpy() for name, values in zoo.state_dict().items()})
"""


def test_reading_writing_and_training_agree_with_torch(tmp_path):
    batch, start_model = PROBLEM.held_out(40), untrained(RELU, TANH, SIGMOID)
    np.savez(tmp_path / "batch.npz", x=batch.x, y=batch.y)
    (tmp_path / "start").write_bytes(start_model)

    subprocess.run([EASYFL.folder / "env/bin/python", "-c", TRAIN_IN_TORCH], cwd=tmp_path, check=True, timeout=300)

    for optimizer, mu in (("SGD", 0), ("Adam", 0), ("SGD", 2)):
        plan = Plan(10, 40, optimizer, 0.05, 0.9, [0], proximal=mu)
        ours = train(Network(read_model(start_model), batch), batch, plan).weights
        theirs = load_model(tmp_path / f"{optimizer}-{mu}").tensors
        assert ours.keys() == theirs.keys()
        for name in theirs:
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-4, err_msg=f"{optimizer} {name}")
    zoo, expected = load_model(tmp_path / "zoo"), np.load(tmp_path / "zoo.npz")
    assert sorted(zoo.tensors) == sorted(expected.files)
    assert zoo.aliases == {"4.weight": "3.weight"}
    for name, values in zoo.tensors.items():
        np.testing.assert_array_equal(values, expected[name], err_msg=name)
