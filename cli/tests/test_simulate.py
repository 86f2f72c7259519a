"""`wireproof simulate` and `wireproof snapshot` as a user runs them."""

import json
import os
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree as Xml

import pytest

from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.adapters import ADAPTERS
from wireproof_protos.prophet.calls import ShardReport
from wireproof_protos.prophet.client import Client
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate

WIREPROOF = [sys.executable, "-m", "wireproof"]
SMALL = ["chaos", "--set", "duration=3m", "--set", "chaos.faults_per_hour=200"]
GIB = 2**30


@pytest.fixture
def wireproof(tmp_path):
    def run(*arguments, hash_seed="0"):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        argv = [*WIREPROOF, *map(str, arguments)]
        return subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)

    return run


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def test_a_run_writes_its_reports_and_repeats_in_another_process(wireproof, tmp_path):
    out = tmp_path / "wireproof-report"

    first = wireproof("simulate", *SMALL, "--seed", 5, "--trace", hash_seed="1")

    assert first.returncode == 0, first.stdout + first.stderr
    summary = summary_in(out)
    assert (summary["schema"], summary["verdict"], summary["seed"]) == ("wireproof.simulation/1", "passed", 5)
    assert {invariant["status"] for invariant in summary["invariants"]} == {"passed"}
    assert summary["counters"]["heartbeats_elided"] > 0 == summary["counters"]["fl_rounds"]
    assert summary["trace_hash"] in first.stdout
    events = [json.loads(line) for line in (out / "trace.jsonl").read_text().splitlines()]
    assert sum(event["event"] == "fault" for event in events) == len(summary["faults"]) > 0
    junit = Xml.parse(out / "junit.xml").getroot()
    assert (junit.get("tests"), junit.get("failures")) == (str(len(summary["invariants"])), "0")
    other_pictures = ["timeline", "placement", "store rows"]
    assert (out / "report.html").read_text().count("<svg") == len(summary["charts"]) + len(other_pictures)

    wireproof(*shlex.split(summary["command"])[1:], hash_seed="2")

    assert summary_in(out)["trace_hash"] == summary["trace_hash"]
    assert not (out / "trace.jsonl").exists()
    assert simulate(load_scenario("chaos", SMALL[2::2]), seed=6).trace_hash != summary["trace_hash"]


def test_a_failed_run_exits_with_1_and_names_the_invariant(wireproof, tmp_path):
    failed = wireproof("simulate", "full-disks", "--set", "expect=", "--set", "prophet.shards=12", "--out", "here")

    assert failed.returncode == 1, failed.stderr
    assert re.search(r"FAILED [\w-]+: .*\n +violation +at [\d.]+ s, shard \d+", failed.stdout)
    assert "Safe but not repaired" in failed.stdout
    assert summary_in(tmp_path / "here")["verdict"] == "failed"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "chaos", "--set", "prophet.replica=3"], "Did you mean replicas?"),
        (["simulate", "chaos", "--defect", "trust-stale-epoch"], "Did you mean trusts-stale-epoch?"),
        (["simulate", "chaos", "--out", "file/folder"], "cannot write there"),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(wireproof, tmp_path, arguments, message):
    (tmp_path / "file").touch()

    refused = wireproof(*arguments)

    assert (refused.returncode, refused.stdout, len(refused.stderr.splitlines())) == (2, "", 1)
    assert message in refused.stderr


def test_scenarios_and_defects_are_listed(wireproof):
    scenarios = json.loads(wireproof("list", "scenarios", "--json").stdout)
    defects = json.loads(wireproof("list", "defects", "simulator", "--json").stdout)

    assert {"steady-state", "zone-outage"} < {scenario["name"] for scenario in scenarios if scenario["description"]}
    assert {"joint-single-majority", "trusts-stale-epoch"} < {defect["name"] for defect in defects}


@pytest.fixture(params=ADAPTERS)
def prophet(request):
    argv = [*WIREPROOF, "serve", "prophet", "--address", "127.0.0.1:0", "--adapter", request.param]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = Address.parse(server.stdout.readline().split()[-1])
            with Client(address, adapter=ADAPTERS[request.param], timeout=120) as client:
                yield client
        finally:
            server.terminate()


def fill(prophet):
    """Four stores, of which the last is empty, and two shards."""
    for id in (101, 102, 103, 104):
        prophet.put_store(meta.Store(id=id, clientAddr=f"store-{id}", labels=[metapb.Pair(key="zone", value=f"z{id}")]))
        prophet.store_heartbeat(metapb.ContainerStats(containerID=id, capacity=id * GIB, available=(id - 1) * GIB))
    for id, start, end in ((20, b"m", b""), (30, b"", b"m")):
        replicas = [metapb.Replica(id=id + n, containerID=100 + n) for n in (1, 2, 3)]
        shard = meta.Shard(id=id, start=start, end=end, replicas=replicas)
        prophet.shard_heartbeat(ShardReport(shard, leader=replicas[id // 10 - 1]))


def test_a_snapshot_changes_nothing_and_can_be_simulated(wireproof, prophet, tmp_path):
    fill(prophet)
    before, last_id = prophet.snapshot(), prophet.alloc_id()

    taken = wireproof("snapshot", prophet.address, "--out", "live.json", "--timeout", 120)

    assert (taken.returncode, taken.stderr) == (0, "Read 4 stores and 2 shards.\n")
    assert (prophet.snapshot(), prophet.alloc_id()) == (before, last_id + 1)
    (tmp_path / "mine.yaml").write_text(
        "duration: 5m\nprophet: {snapshot: live.json, max_down_time: 1m}\nfaults: [{at: 10s, crash: {zone: z101}}]"
    )
    setup = load_scenario(tmp_path / "mine.yaml")
    assert [each.voters for each in setup.loaded[setup.sections["prophet"].snapshot].shards] == [(2, 0, 1), (1, 0, 2)]
    assert [(site.disk, site.used) for site in setup.sites] == [(id * GIB, GIB) for id in (101, 102, 103, 104)]
    summary = simulate(setup)
    assert (summary.verdict, summary.counters["replicas_added"]) == ("passed", 2)


def test_a_snapshot_of_nothing_is_refused(wireproof, tmp_path):
    refused = wireproof("snapshot", free_address(), "--timeout", 0.1, "--out", "live.json")

    assert refused.returncode == 2
    assert "cannot take a snapshot" in refused.stderr
    assert not (tmp_path / "live.json").exists()
