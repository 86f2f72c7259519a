"""MatrixCube's own client, which must see the same at our reference as at its own server."""

import json
import subprocess

import pytest

from conformance.tests.prophet_servers import reference, started
from interop.prophet.installs import MATRIXCUBE
from wireproof_conformance.engine.sockets import free_address


@pytest.mark.parametrize("server", ["reference", "matrixcube"])
def test_every_call_completes_and_the_watcher_stays_subscribed(server, tmp_path):
    real = [str(MATRIXCUBE.folder / "server"), "-address", str(free_address()), "-dir", str(tmp_path)]
    with reference() if server == "reference" else started(real) as address:
        argv = [MATRIXCUBE.folder / "client", "-address", str(address)]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120)

    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    events = seen.pop("events")
    assert (events["init"], events["container-stats"]) == (1, 3)
    assert events.keys() == {"init", "resource", "resource-stats", "container", "container-stats"}
    assert seen == {
        "uncalled": [],
        "store_address": "store-3.invalid:1",
        "commands": ["AddLearnerNode", "AddNode"] * 2,
        "applied_rules": ["override"],
        "group_labels": ["table"],
        "split_replicas": [3, 3],
        "destroying_index": 42,
        "destroying_states": ["Destroying", "Destroying", "Destroyed"],
        "only_it_is_destroyed": True,
        "created_replicas": 3,
        "allocated_at": 1,
    }
