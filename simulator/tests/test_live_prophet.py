"""The simulated stores in real time, against the served reference and against proxies that spoil it."""

import os
import signal
import subprocess
import sys
import time

import pytest

from conformance.tests.prophet_servers import CLOSE, PATIENCE, bootstrap, proxy, reference
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.client import Client
from wireproof_reports.simulation import SimulationSummary
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.worlds.prophet.driver.service import Record
from wireproof_simulator.worlds.prophet.live import bridge, pace
from wireproof_simulator.worlds.prophet.live.mirror import Mirror
from wireproof_simulator.worlds.prophet.live.run import parse_target, simulate_live
from wireproof_simulator.worlds.prophet.raft.shard import Shard

pytestmark = pytest.mark.waits

SMALL = "{duration: 3s, settle: 2m, machines: {count: 4}, prophet: {shards: 4, balance: false}}"


@pytest.fixture
def scenario(tmp_path):
    def scenario(*assignments):
        (path := tmp_path / "small.yaml").write_text(SMALL)
        return load_scenario(path, assignments)

    return scenario


def failed(summary):
    return {each.name: each.violations[0].message for each in summary.invariants if each.status == "failed"}


def figure(summary, name):
    return next(each.value for each in summary.figures if each.name == name)


@pytest.mark.waits
def test_a_served_prophet_splits_repairs_and_takes_a_new_store(tmp_path):
    (settings := tmp_path / "settings.yaml").write_text("{max_down_time: 3s, store_limit: 600, balance: false}")
    (tmp_path / "lost.yaml").write_text("""
        duration: 35s
        settle: 3m
        machines: {count: 5}
        prophet: {shards: 2, shard_size: 9MiB, shard_capacity: 8MiB, max_down_time: 3s, join: [{at: 1s, stores: 1}],
          balance: false}
        faults: [{at: 4s, crash: {machine: 1}}]
    """)
    with reference("--settings", settings, "--adapter", "json") as address:
        argv = [sys.executable, "-m", "wireproof", "simulate", "lost.yaml", f"--target=prophet={address}"]
        refused, done = (
            subprocess.run([*argv, *flags], capture_output=True, text=True, cwd=tmp_path)
            for flags in ([], ["--disposable"])
        )

    assert (refused.returncode, "add --disposable" in refused.stderr) == (2, True)
    assert done.returncode == 0, done.stdout + done.stderr
    summary = SimulationSummary.model_validate_json((tmp_path / "wireproof-report/summary.json").read_text())
    assert (summary.target, summary.outcome.kind) == (str(address), "repaired")
    assert {each.status for each in summary.invariants} == {"passed"}
    assert (summary.counters["splits"], summary.counters["stores_joined"]) == (2, 1)
    assert summary.counters["replicas_added"] > 0 == summary.counters["heartbeats_elided"]
    assert summary.wall_seconds > summary.simulated_seconds - 1 > figure(summary, "time_to_repair") > 3


def test_a_server_that_orders_live_data_erased_breaks_the_same_invariant(scenario):
    def condemns(asked):
        if asked.type != rpc.TypeResourceHeartbeatReq:
            return asked
        command = {"resourceID": meta.Shard.FromString(asked.resourceHeartbeat.resource).id, "destroyDirectly": True}
        return rpc.Response(type=asked.type + 1, resourceHeartbeat=command)

    with reference() as address, proxy(address, condemns) as (front, _):
        summary = simulate_live(scenario(), front)

    assert (summary.outcome.kind, list(failed(summary))) == ("data-lost", ["no-live-data-destroyed"])


def test_a_record_that_goes_back_is_seen_in_the_servers_events(scenario):
    def forgets_the_epoch(response):
        event = response.event.resourceEvent
        if event.data and meta.Shard.FromString(event.data).epoch.confVer > 2:
            event.data += meta.Shard(epoch={"confVer": 1}).SerializeToString()
        return response

    with reference() as address, proxy(address, on_response=forgets_the_epoch) as (front, _):
        summary = simulate_live(
            scenario("duration=1m", "prophet.shards=12", "prophet.join=[{at: 2.5s, stores: 1}]"), front
        )

    assert list(failed(summary)) == ["epochs-never-go-back"]


def test_a_server_that_leaves_calls_unanswered_fails_and_the_report_says_why(scenario, monkeypatch):
    monkeypatch.setattr(bridge, "CALL_SECONDS", 1.0)

    def stalls(asked):
        return None if asked.type == rpc.TypeCheckResourceStateReq else asked

    with reference() as address, proxy(address, stalls) as (front, _):
        summary = simulate_live(scenario(), front)

    assert (summary.verdict, list(failed(summary))) == ("failed", ["prophet-keeps-up"])
    assert "the server cannot keep up: no reply to" in failed(summary)["prophet-keeps-up"]


def test_a_simulator_that_falls_behind_stops_and_blames_nobody_else(scenario, monkeypatch):
    monkeypatch.setattr(pace, "MAX_LAG", 0.5)
    with reference() as address, pytest.raises(InputError, match="the simulator cannot keep up with real time"):
        simulate_live(scenario(), address, progress=lambda now: time.sleep(1))


def test_the_run_goes_on_after_the_leader_has_stepped_down(scenario, tmp_path):
    said = []

    def step_down(now):
        if now == 1:
            os.kill(int((tmp_path / "pid").read_text()), signal.SIGUSR1)

    with reference("--pid-file", tmp_path / "pid") as address:
        summary = simulate_live(scenario(), address, progress=step_down, say=said.append)

    assert (summary.verdict, figure(summary, "leader_losses")) == ("passed", 1)
    assert [line.split()[0] for line in said] == ["Running", "Lost", "Reached"]


def test_a_server_in_use_is_refused_and_left_as_it_was(scenario):
    with reference() as address, Client(address, timeout=PATIENCE) as client:
        state = bootstrap(client)
        before = state()

        with pytest.raises(InputError, match="has stores or shards already"):
            simulate_live(scenario(), address)

        assert state() == before


def answers(kind, **fields):
    return lambda asked: rpc.Response(id=asked.id, type=kind + 1, **fields) if asked.type == kind else asked


def test_a_server_that_cannot_be_set_up_gets_one_message(scenario):
    cases = {
        "after v0.3.0": answers(rpc.TypeExecuteJobReq, error=b"missing job processor: job type = 7"),
        "AllocID repeats ids": answers(rpc.TypeAllocIDReq, allocID={"id": 1}),
        "PutContainer was refused: 'no'": answers(rpc.TypePutContainerReq, error=b"no"),
        "closed the connection": lambda asked: CLOSE,
    }
    with reference() as address:
        for message, hook in cases.items():
            with proxy(address, hook) as (front, _), pytest.raises(InputError, match=message):
                simulate_live(scenario(), front)


@pytest.mark.parametrize(
    ("assignments", "defect", "message"),
    [(["prophet.zones=[0]"], None, "no simulated zone"), ([], "trusts-stale-epoch", "which the server replaces")],
)
def test_what_cannot_apply_to_an_outside_server_is_refused(scenario, assignments, defect, message):
    with pytest.raises(InputError, match=message):
        simulate_live(scenario(*assignments), free_address(), defect=defect)


@pytest.mark.parametrize("text", ["localhost:1", "nomad=localhost:1", "prophet="])
def test_a_target_names_its_service(text):
    with pytest.raises(InputError, match="write prophet=HOST:PORT"):
        parse_target(text, disposable=True)


def test_the_mirror_evicts_what_a_running_shard_overlaps_and_tells_of_it_first():
    def record(id_, start, end, version=1, running=True):
        return Record(Shard(id_, start, end, (), version), 0, running)

    told = []
    mirror = Mirror(lambda old, new: told.append((old and old.shard.id, new and new.shard.id)))
    mirror.start_over([record(1, b"", b"c"), record(2, b"c", b"f"), record(3, b"f", b"m"), record(4, b"m", b"")])
    told.clear()

    mirror.put(record(9, b"", b"", running=False))
    mirror.put(record(5, b"d", b"m", version=2))

    assert told == [(None, 9), (3, None), (2, None), (None, 5)]
    assert mirror.records.keys() == {1, 4, 5, 9}
    assert [mirror.is_outdated(record(2, b"c", end)) for end in (b"d", b"f")] == [False, True]
