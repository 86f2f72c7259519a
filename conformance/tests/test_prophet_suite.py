"""The Prophet suite against servers that are in use, half written, of another version, or no Prophet at all."""

import asyncio
import contextlib
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from conformance.tests.prophet_servers import CLOSE, PATIENCE, bootstrap, listening, proxy, reference
from wireproof_conformance.engine import Impact, reference_command
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.sockets import free_address
from wireproof_conformance.prophet.link import in_go_layout
from wireproof_conformance.prophet.suite import REFERENCE_SETTINGS, SUITE
from wireproof_conformance.prophet.values import changed
from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.adapters import PROTOBUF
from wireproof_protos.prophet.calls import TYPES, name_of, request
from wireproof_protos.prophet.client import Client
from wireproof_protos.prophet.framing import frame
from wireproof_protos.prophet.settings import Settings
from wireproof_reference.prophet.defects import DEFECTS
from wireproof_reference.prophet.server import StateInMemory
from wireproof_reference.prophet.transport import FrameTransport
from wireproof_reports.model import Status, Verdict
from wireproof_reports.summary import blocked_counts

HARMLESS = {
    *("AllocID", "GetContainer", "GetDestroying", "CheckResourceState", "GetAppliedRules", "GetScheduleGroupRule"),
    *("CreateWatcher", "Register", "ExecuteJob", "AskBatchSplit"),
}
NO_REAL_PEER_SENDS = {"PRO-FRM-004", "PRO-FRM-005", "PRO-FRM-006", "PRO-CON-008"}

DIES_ON_A_SPLIT = """
import os
from wireproof.main import main
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.framing import FrameDecoder

def feed(self, data, feed=FrameDecoder.feed):
    for body in feed(self, data):
        if rpc.Request.FromString(body).type == rpc.TypeAskBatchSplitReq:
            os._exit(1)
        yield body

FrameDecoder.feed = feed
main()
"""


@pytest.fixture
def run(tmp_path):
    def run(address=None, **options):
        return check(SUITE, SUITE.options(address=address and str(address), out=tmp_path, **options))

    return run


@pytest.fixture(scope="module")
def shared_server():
    """For tests that do not mind what the others have left in it."""
    with reference("--settings", REFERENCE_SETTINGS) as address:
        yield address


def ids(report, *statuses):
    return {result.id for result in report.having(*statuses)}


def test_what_no_real_peer_sends_needs_a_disposable_server():
    assert {each.impact for each in SUITE.catalogue if each.id in NO_REAL_PEER_SENDS} == {Impact.STATEFUL}


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    """Its report, its requests, and the cluster's state before and after."""
    requests = []
    with (
        reference() as address,
        Client(address, timeout=PATIENCE) as client,
        proxy(address, lambda asked: requests.append(asked) or asked) as (front, _),
    ):
        state = bootstrap(client)
        before = state()
        report = check(SUITE, SUITE.options(address=str(front), out=tmp_path_factory.mktemp("plain")))
        return report, requests, before, state()


def test_a_plain_run_sends_what_a_real_client_could_and_leaves_the_cluster_as_it_was(plain_run):
    report, requests, before, after = plain_run

    assert after == before
    assert set(map(name_of, requests)) == HARMLESS
    assert all(asked == in_go_layout(asked) and asked.ByteSize() < 65_536 for asked in requests)
    assert ids(report, Status.PASSED) == {each.id for each in SUITE.catalogue if each.impact is Impact.SAFE}
    assert {result.option for result in report.having(Status.NOT_RUN)} == {
        "--disposable",
        "--disposable --hazards",
        "--exec",
    }
    assert (report.verdict, report.gate.passed, len(report.results)) == (Verdict.PARTIAL, True, 158)


def test_each_defect_serves_as_before_after_the_requests_of_a_plain_run(plain_run):
    distinct = {changed(asked, id=1).SerializeToString() for asked in plain_run[1]}
    normal = in_go_layout(changed(request("GetScheduleGroupRule"), id=1)).SerializeToString()

    async def answer(address, body):
        reader, writer = await asyncio.open_connection(address.host, address.port)
        with contextlib.closing(writer):
            writer.write(frame(body))
            silent = name_of(rpc.Request.FromString(body)) == "Register"
            return b"" if silent else await asyncio.wait_for(reader.read(65_536), PATIENCE)

    async def before_and_after(defect):
        server = defect.variant(address=Address(LOOPBACK), settings=Settings(), adapter=PROTOBUF)
        core = server.make_core(server.settings, server.adapter)
        transport = FrameTransport(core, StateInMemory(), server.connection_class)
        transport.host.start()
        address = await transport.listen(server.address)
        answers = [await answer(address, body) for body in (normal, *sorted(distinct), normal)]
        transport.shut_down()
        return answers[0], answers[-1]

    for defect in DEFECTS:
        before, after = asyncio.run(before_and_after(defect))
        assert after == before != b"", defect.name


@pytest.mark.parametrize("fate", ["closes", "refuses"])
def test_a_server_that_breaks_down_during_a_should_fails_the_gate(run, shared_server, fate):
    broken = threading.Event()

    def breaking(asked):
        if name_of(asked) == "Register":
            broken.set()
        if not broken.is_set():
            return asked
        return CLOSE if fate == "closes" else rpc.Response(id=asked.id, type=asked.type + 1, error=b"disk full")

    with proxy(shared_server, breaking) as (front, _):
        report = run(front, only=["PRO-ID-001", "PRO-CON-006"])

    assert [(problem.id, problem.kind) for problem in report.gate.problems] == [("PRO-CON-006", "target-gone")]


def test_a_used_server_is_not_failed_and_its_shard_is_not_put_at_risk(run):
    with reference() as address, Client(address, timeout=PATIENCE) as client, proxy(address) as (front, sent):
        (shard,) = bootstrap(client)()[0].shards.values()

        report = run(front, disposable=True, only=["PRO-RUL-00[16]", "PRO-SCH-00[14]", "PRO-HB-013"])

        assert client.snapshot().shards[shard.id] == shard
    assert "PutPlacementRule" not in sent
    assert ids(report, Status.PASSED) == {"PRO-HB-013", "PRO-RUL-001"}
    assert report["PRO-RUL-006"].option == "--hazards"
    assert (report["PRO-SCH-001"].status, report.gate.passed) == (Status.NOT_RUN, True)
    assert f"would displace shard {shard.id}" in report["PRO-SCH-001"].message


def test_another_replica_count_asks_for_settings_instead_of_failing(run, tmp_path):
    settings, only = tmp_path / "five.yaml", ["PRO-RUL-001", "PRO-RES-002", "PRO-SCH-011"]
    settings.write_text("replicas: 5\n")
    with reference("--settings", settings) as address:
        unaware = run(address, disposable=True, only=only)
        aware = run(address, disposable=True, only=only, settings=settings)

    assert {(unaware[id_].status, unaware[id_].option) for id_ in only} == {(Status.NOT_RUN, "--settings")}
    assert ids(aware, Status.PASSED) == set(only)


def test_the_json_adapter_is_detected_and_never_assumed(run):
    with reference("--adapter", "json") as address:
        safe = run(address, only=["PRO-SPL-004"])
        empty, used = (run(address, disposable=True, only=["PRO-STO-001", "PRO-HB-001"]) for _ in range(2))

    assert [report.facts["adapter"] for report in (safe, empty, used)] == ["json"] * 3
    assert [len(report.having(Status.PASSED)) for report in (safe, empty, used)] == [1, 2, 2]


def test_a_server_that_was_given_no_folder_is_failed_with_a_hint(run):
    report = run(command=reference_command("prophet", "--address", "{address}"), only=["PRO-PER-00[14]"])

    assert ids(report, Status.FAILED) == {"PRO-PER-001", "PRO-PER-004"}
    assert sum("has no {dir}" in note for note in report.notes) == 1


def test_one_scheduling_check_plays_only_its_own_scene(run, shared_server):
    with proxy(shared_server) as (front, sent):
        report = run(front, disposable=True, settings=REFERENCE_SETTINGS, only=["PRO-SCH-022"])

    assert report["PRO-SCH-022"].status is Status.PASSED
    assert not sent & {"PutPlacementRule", "CreateResources", "CreateDestroying"}


class TestHalfAProphet:
    WRITTEN = frozenset({"AllocID", "PutContainer", "GetContainer", "ResourceHeartbeat", "CreateWatcher", "Register"})
    AREAS = ("PRO-STO-*", "PRO-HB-001", "PRO-SPL-*", "PRO-DES-*", "PRO-RUL-*", "PRO-GRP-*", "PRO-CON-00[127]")

    @pytest.mark.parametrize(
        "otherwise",
        [lambda asked: CLOSE, lambda asked: rpc.Response(id=asked.id, type=asked.type + 1, error=b"Not implemented")],
        ids=["closes", "says-so"],
    )
    def test_each_missing_request_is_one_failure_with_a_count(self, run, shared_server, otherwise):
        def half(asked):
            return asked if name_of(asked) in self.WRITTEN else otherwise(asked)

        with proxy(shared_server, half) as (front, _):
            report = run(front, disposable=True, only=[*self.AREAS, "PRO-RES-0[01]1", "PRO-JOB-00[15]", "PRO-WAT-011"])

        sentence = r"(\w+) is missing \(.*\): it (?:fails (\S+) and )?blocks (\d+) checks?\."
        notes = filter(None, (re.fullmatch(sentence, note) for note in report.notes))
        missing = {note[1]: (note[2], int(note[3])) for note in notes}
        # ReportDestroyed is never sent without a record, since that ends the real server.
        assert missing.keys() == TYPES.keys() - self.WRITTEN - {"ReportDestroyed"}
        assert missing["AskBatchSplit"] == ("PRO-SPL-001", 4)
        assert missing["CheckResourceState"] == ("PRO-DES-009", 9)
        assert ids(report, Status.FAILED) == {id_ for id_, _ in missing.values() if id_}
        assert blocked_counts(report).keys() <= ids(report, Status.FAILED)
        assert {"PRO-STO-001", "PRO-STO-006", "PRO-HB-001", "PRO-SPL-006"} <= ids(report, Status.PASSED)
        assert report.having(Status.INCONCLUSIVE) == []

    def test_a_crash_fails_one_check_even_if_the_server_forgets_everything(self, run):
        forgetful = shlex.join([sys.executable, "-c", DIES_ON_A_SPLIT, "serve", "prophet", "--address", "{address}"])

        report = run(command=forgetful, only=["PRO-HB-001", "PRO-SPL-00[12]", "PRO-HB-013", "PRO-RES-002"])

        assert (ids(report, Status.FAILED), report["PRO-SPL-002"].blocked_by) == ({"PRO-SPL-001"}, "PRO-SPL-001")
        assert ids(report, Status.PASSED) == {"PRO-HB-001", "PRO-HB-013", "PRO-RES-002"}
        assert "name it in --unimplemented" in report.notes[0]

    def test_unimplemented_requests_are_never_sent(self, run, shared_server):
        absent = ["ExecuteJob,askbatchsplit", "TypeGetDestroyingReq", "0"]
        with proxy(shared_server) as (front, sent):
            report = run(front, unimplemented=absent)

        assert not sent & {"ExecuteJob", "AskBatchSplit", "GetDestroying", "Register"}
        assert (report.having(Status.FAILED), report.gate.passed) == ([], True)
        assert "AskBatchSplit is missing (named in --unimplemented): it blocks 1 check." in report.notes

    def test_a_server_that_never_acknowledges_heartbeats_breaks_no_must(self, run, shared_server):
        def mute(response):
            return None if response.type == rpc.TypeResourceHeartbeatRsp and response.id else response

        with proxy(shared_server, on_response=mute) as (front, _):
            report = run(front, disposable=True, only=["PRO-HB-00[13]", "PRO-WAT-008"])

        assert (ids(report, Status.PASSED), ids(report, Status.FAILED)) == (
            {"PRO-HB-001", "PRO-WAT-008"},
            {"PRO-HB-003"},
        )


def forgets_version_three(asked):
    if asked.type == rpc.TypeResourceHeartbeatReq:
        shard = meta.Shard.FromString(asked.resourceHeartbeat.resource)
        if shard.epoch.version == 3:
            return rpc.Response(id=asked.id, type=asked.type + 1)
    return asked


def cuts_the_index(asked):
    asked.createDestroying.index %= 2**48
    return asked


def sorts_indexes_as_text(response):
    rules = response.getAppliedRules.rules
    if any(rule.override or rule.role for rule in rules):
        rules.sort(key=lambda rule: (rule.groupID, str(rule.index), rule.id))
    return response


@pytest.mark.parametrize(
    ("hooks", "broken", "bystander"),
    [
        ({"on_request": forgets_version_three}, "PRO-HB-014", "PRO-HB-007"),
        ({"on_request": cuts_the_index}, "PRO-DES-002", "PRO-DES-012"),
        ({"on_response": sorts_indexes_as_text}, "PRO-RUL-006", "PRO-RUL-008"),
    ],
    ids=["heartbeats", "destroying", "rules"],
)
@pytest.mark.thorough
def test_generated_sequences_find_what_the_examples_miss(run, hooks, broken, bystander):
    with reference() as address, proxy(address, **hooks) as (front, _):
        report = run(front, disposable=True, only=[broken, bystander])

    assert (ids(report, Status.FAILED), ids(report, Status.PASSED)) == ({broken}, {bystander})
    assert report[broken].failure.exchange


class TestBadTargets:
    def test_nothing_listens_and_the_command_exits_with_2(self, tmp_path):
        argv = ["-m", "wireproof", "check", "prophet", str(free_address()), "--wait", "0.1", "--out", tmp_path]
        done = subprocess.run([sys.executable, *argv], capture_output=True, text=True)

        assert done.returncode == 2
        assert "cannot connect" in done.stderr
        assert "Traceback" not in done.stderr

    @pytest.mark.parametrize(
        "handle",
        [
            lambda client: client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"),
            lambda client: client.sendall(bytes.fromhex("000006040000000000000500004000")),
            lambda client: client.sendall(client.recv(1000)),
            lambda client: list(iter(lambda: client.recv(1000), b"")),
            lambda client: None,
        ],
        ids=["http", "grpc", "echo", "silent", "closes"],
    )
    def test_another_protocol(self, run, handle):
        with listening(handle) as address, pytest.raises(InputError, match="does not speak Prophet's protocol"):
            run(address, timeout=0.1)

    def test_a_follower(self, run):
        with reference("--follower-of", "127.0.0.1:1") as address, pytest.raises(InputError, match=r"127\.0\.0\.1:1'"):
            run(address, wait=0.2)

    @pytest.mark.parametrize(
        ("kind", "answer"),
        [
            (
                rpc.TypeExecuteJobRsp,
                rpc.Response(id=1, error=b"missing job processor: job type = 7").SerializeToString(),
            ),
            # Init events: with a shard whose field 8 is a string, and with a store in field 2.
            (rpc.TypeEventNotify, bytes.fromhex("1014 720b 1002 1a07 0a05 0801 420175")),
            (rpc.TypeEventNotify, bytes.fromhex("1014 720e 1002 1a0a 1208 0801 1204613a3031")),
        ],
        ids=["job-error", "shard-layout", "init-layout"],
    )
    def test_a_later_version_is_sent_no_metadata(self, run, shared_server, kind, answer):
        with (
            proxy(shared_server, on_response=lambda response: answer if response.type == kind else response) as (
                front,
                sent,
            ),
            pytest.raises(InputError, match="different protocol version"),
        ):
            run(front, disposable=True)

        assert sent <= {"AllocID", "ExecuteJob", "CreateWatcher"}

    def test_the_wrong_adapter_is_not_sent(self, run, shared_server):
        with pytest.raises(InputError, match="metadata is protobuf"):
            run(shared_server, disposable=True, adapter="json")

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"unimplemented": ["AskSplit"]}, "Did you mean AskBatchSplit"),
            ({"follower": "nowhere"}, "not an address"),
            ({"follower_command": "node {address}"}, "goes with --exec"),
            ({"step_down": "kill {pid}"}, "only with --exec"),
            ({"step_down": "sh -c 'kill"}, "Check the quotes"),
            ({"settings": Path("absent.yaml")}, "absent.yaml"),
        ],
    )
    def test_options(self, run, options, message):
        with pytest.raises(InputError, match=message):
            run(free_address(), **options)
