"""Starts a real EasyFL or COALA server, client or tracker, with none of its files changed.

They listen on every interface and unpickle what they are sent. Run this only under interop/loopback-only.
"""

import argparse
import importlib
import importlib.abc
import importlib.machinery
import os
import sys
import time
import types
from functools import partial
from pathlib import Path

import numpy as np
import torch
from omegaconf import OmegaConf

NEVER_CALLED = {
    "torchvision",
    "etcd3",
    "kubernetes",
    "scipy",
    "sklearn",
    "cv2",
    "matplotlib",
    "seaborn",
    "pkg_resources",
}
FEATURES, CLASSES = 4, 2
SIZES = {"u0": (8, 4), "u1": (24, 6), "u2": (16, 10)}
"""Training and test samples of the partitions that stand in for --data."""


class StandIn(types.ModuleType):
    """Any attribute or call gives another, and a class may derive from one."""

    __path__ = ()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return StandIn(name)

    def __call__(self, *arguments, **keywords):
        return self

    def __mro_entries__(self, bases):
        return (object,)


class StandIns(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        return importlib.machinery.ModuleSpec(name, self) if name.partition(".")[0] in NEVER_CALLED else None

    def create_module(self, spec):
        return StandIn(spec.name)

    def exec_module(self, module):
        pass


def import_package(name):
    finder = StandIns()
    sys.meta_path.insert(0, finder)
    for module in ("datasets", "service", "tracking.service"):
        importlib.import_module(f"{name}.{module}")
    # Left in place, torch would take the stand-ins for the real libraries.
    sys.meta_path.remove(finder)
    for module in [module for module, value in sys.modules.items() if isinstance(value, StandIn)]:
        del sys.modules[module]
    return sys.modules[name]


def partitions(file):
    """Training and test data by partition. Without any, both packages would download a data set."""
    if file:
        arrays = dict(np.load(file))
    else:
        arrays, random = {}, np.random.default_rng(0)
        for name, sizes in SIZES.items():
            for use, size in zip(("train", "test"), sizes, strict=True):
                rows = arrays[f"{name}/x_{use}"] = random.normal(size=(size, FEATURES))
                arrays[f"{name}/y_{use}"] = rows[:, 0] > rows[:, 1]
    names = sorted({key.partition("/")[0] for key in arrays})
    return [
        {n: {"x": arrays[f"{n}/x_{use}"].astype("f4"), "y": arrays[f"{n}/y_{use}"].astype("i8")} for n in names}
        for use in ("train", "test")
    ]


def slow_down(seconds, module, inputs):
    if isinstance(module, torch.nn.CrossEntropyLoss):
        time.sleep(seconds * len(inputs[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=["server", "client", "tracker"])
    parser.add_argument("--port", required=True)
    parser.add_argument("--dir", required=True, help="Where it writes logs, models and its database.")
    parser.add_argument("--checkout", help="Run COALA from this folder instead of EasyFL.")
    parser.add_argument("--settings")
    parser.add_argument("--data", help="An .npz with NAME/x_train, NAME/y_train, NAME/x_test and NAME/y_test.")
    parser.add_argument("--server-addr", default="127.0.0.1:22999")
    parser.add_argument("--tracker-addr", default="127.0.0.1:12666")
    parser.add_argument(
        "--sample-seconds", type=float, default=0, help="Train as slowly as a device that takes this long."
    )
    given = parser.parse_args()

    if given.checkout:
        sys.dont_write_bytecode = True
        sys.path.insert(0, os.fspath(Path(given.checkout).resolve()))
    package = import_package("coala" if given.checkout else "easyfl")
    settings = OmegaConf.to_container(OmegaConf.load(given.settings)) if given.settings else {}
    train, test = partitions(given.data)
    dataset = package.datasets.FederatedTensorDataset
    torch.set_num_threads(1)
    # The tracker exits unless the folder of its database exists.
    Path(given.dir, "tracker").mkdir(parents=True, exist_ok=True)
    os.chdir(given.dir)

    # The server and the client read their own command line.
    sys.argv[1:] = ["--is-remote", "1", "--local-port", given.port, "--tracker-addr", given.tracker_addr]
    if given.role == "tracker":
        package.tracking.service.start_tracking_service(int(given.port))
    elif given.role == "server":
        pooled = {axis: np.concatenate([part[axis] for part in test.values()]) for axis in "xy"}
        own_data = dataset(pooled, simulated=False, do_simulate=False)
        package.start_remote_server(settings, test_data=own_data, model=torch.nn.Linear(FEATURES, CLASSES))
    else:
        # The first optimizer imports for seconds, which is better done before the port opens.
        torch.optim.Adam(torch.nn.Linear(1, 1).parameters()).step()
        if given.sample_seconds:
            torch.nn.modules.module.register_module_forward_pre_hook(partial(slow_down, given.sample_seconds))
        sys.argv += ["--server-addr", given.server_addr]
        package.start_remote_client(settings, dataset(train, simulated=True), dataset(test, simulated=True))


if __name__ == "__main__":
    main()
