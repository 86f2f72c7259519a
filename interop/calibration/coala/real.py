"""A scenario's federation on EasyFL's server and clients, with our tracker as the witness.

The clients really train. Each also sleeps for every sample, which makes it as slow as the scenario's device.
"""

import contextlib
import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np

from interop.calibration.family import Values
from interop.coala.federation import start
from wireproof_protos.coala.tensors import Array
from wireproof_protos.pb import coala as pb
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.worlds.coala.problem import Problem, problem_of
from wireproof_simulator.worlds.coala.section import Coala

TASK = "calibration"


def run_real(setup: Setup, folder: Path) -> Values:
    coala: Coala = setup.sections["coala"]
    problem = problem_of(coala, setup.loaded, seed=1)
    files = ["--settings", _settings(coala, folder), "--data", _data(problem, folder)]
    pace = coala.local_work / coala.training.epochs / fmean(problem.samples)
    slow = random.sample(range(coala.clients), round(coala.stragglers.share * coala.clients))
    with contextlib.ExitStack() as stack:
        tracker = stack.enter_context(start("tracker", quiet=True))
        server = stack.enter_context(
            start("server", *files, "--tracker-addr", tracker.address, real_in=folder, quiet=True)
        )
        clients = []
        for number in range(coala.clients):
            seconds = pace * (coala.stragglers.slowdown if number in slow else 1)
            flags = [*files, "--server-addr", server.address, "--sample-seconds", seconds]
            clients.append(stack.enter_context(start("client", *flags, real_in=folder, quiet=True)))
        for service in (tracker, server, *clients):
            service.wait_until_listening()
        roster = [pb.Client(client_id=f"c{n}", address=client.address, index=n) for n, client in enumerate(clients)]
        server.call("Run", pb.RunRequest(model=problem.model, clients=roster), timeout=setup.scenario.duration)
        rounds = tracker.call("GetRoundMetrics", pb.GetRoundMetricsRequest(task_id=TASK)).metrics
    if len(rounds) != coala.rounds:
        raise RuntimeError(f"EasyFL ran {len(rounds)} of {coala.rounds} rounds")
    return {"fl_round_time": fmean(each.round_time for each in rounds)}


def _settings(coala: Coala, folder: Path) -> Path:
    training = coala.training
    # EasyFL's remote client fails on SGD. The choice does not change how long a round takes.
    optimizer = {"type": "Adam", "lr": training.learning_rate}
    settings = {
        "task_id": TASK,
        "test_mode": "test_in_server",
        "server": {"track": True, "rounds": coala.rounds, "clients_per_round": coala.clients_per_round},
        "client": {"local_epoch": training.epochs, "batch_size": training.batch_size, "optimizer": optimizer},
    }
    (file := folder / "settings.json").write_text(json.dumps(settings))
    return file


def _data(problem: Problem, folder: Path) -> Path:
    arrays: dict[str, Array] = {}
    for partition in map(problem.partition, range(len(problem.samples))):
        for use, samples in (("train", partition.train), ("test", problem.test.take(slice(50)))):
            arrays |= {f"{partition.name}/x_{use}": samples.x, f"{partition.name}/y_{use}": samples.y}
    np.savez(file := folder / "data.npz", allow_pickle=False, **arrays)
    return file
