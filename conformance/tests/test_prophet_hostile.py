"""Servers that answer without end, at length, slowly or with garbage. None may hang the suite or fill the memory."""

import itertools
import random
import time

import pytest

from conformance.tests.prophet_servers import bodies, listening, proxy, reference
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.prophet import limits
from wireproof_conformance.prophet.suite import REFERENCE_SETTINGS, SUITE
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet import intake
from wireproof_protos.prophet.framing import frame
from wireproof_reports.model import Status

RULES_OF_A_SHARD = rpc.Response(getAppliedRules={"rules": [{}] * 100_000}).SerializeToString()


@pytest.fixture(autouse=True)
def small_allowance(monkeypatch):
    """So that a flood need not take seconds."""
    monkeypatch.setattr(intake, "MAX_HELD_BYTES", 8 << 20)


@pytest.fixture(scope="module")
def server():
    with reference("--settings", REFERENCE_SETTINGS) as address:
        yield address


@pytest.fixture
def run(tmp_path):
    def run(address, *only):
        options = SUITE.options(
            address=str(address), only=list(only), disposable=True, settings=REFERENCE_SETTINGS, out=tmp_path
        )
        return check(SUITE, options)

    return run


def answering(after_reply=lambda asked, client: None, extra=lambda asked: b""):
    """A server that has ids and nothing else."""
    ids = itertools.count(1)

    def handle(client):
        for asked in map(rpc.Request.FromString, bodies(client)):
            reply = rpc.Response(id=asked.id, type=asked.type + 1, allocID={"id": next(ids)})
            client.sendall(frame(reply.SerializeToString() + extra(asked)))
            after_reply(asked, client)

    return listening(handle)


def test_an_endless_stream_fails_its_check_and_no_other(run):
    def flood(asked, client):
        while asked.type == rpc.TypeRegisterContainer:
            client.sendall(frame(rpc.Response(type=rpc.TypeEventNotify).SerializeToString()) * 1000)

    with answering(flood) as address:
        report = run(address, "PRO-CON-006", "PRO-CON-008", "PRO-FRM-007")

    assert "more than can be kept in 8 MiB" in report["PRO-CON-006"].message
    assert report["PRO-CON-006"].status is Status.FAILED
    assert "MiB" not in report["PRO-CON-008"].message


def test_a_reply_that_would_parse_into_too_much_is_not_parsed(run):
    with answering(extra=lambda asked: RULES_OF_A_SHARD * (asked.type == rpc.TypeGetAppliedRulesReq)) as address:
        report = run(address, "PRO-RUL-010", "PRO-GRP-001")

    assert (report["PRO-RUL-010"].status, report["PRO-GRP-001"].status) == (Status.FAILED, Status.PASSED)
    assert "more than can be kept" in report["PRO-RUL-010"].message


def test_a_server_in_use_is_not_failed_for_its_traffic(run):
    def busy(asked):
        init = {"containers": [meta.Store(id=1).SerializeToString()]}
        listing = rpc.Response(event={"initEvent": init}).SerializeToString()
        return {rpc.TypeCreateWatcherReq: listing, rpc.TypeGetAppliedRulesReq: RULES_OF_A_SHARD}.get(asked.type, b"")

    with answering(extra=busy) as address:
        report = run(address, "PRO-RUL-010", "PRO-GRP-001")

    assert report["PRO-RUL-010"].status is Status.INCONCLUSIVE


def test_a_server_that_answers_everything_slowly_is_given_up_on(run, monkeypatch):
    monkeypatch.setattr(limits, "SLOW_SECONDS", 0.01)
    monkeypatch.setattr(limits, "SLOW_TIMEOUTS", 0.2)

    with answering(lambda asked, client: time.sleep(0.05)) as address:
        report = run(address, "PRO-FRM-001", "PRO-ID-00[12]", "PRO-GRP-001")

    assert (report["PRO-GRP-001"].status, report["PRO-GRP-001"].option) == (Status.INCONCLUSIVE, "--timeout 20")
    assert report.having(Status.FAILED) == []


def test_a_scheduler_that_never_rests_is_not_followed_for_ever(run, server):
    ids = itertools.count(1 << 40)

    def adds_another(asked):
        if asked.type != rpc.TypeResourceHeartbeatReq:
            return asked
        change = {"replica": {"id": next(ids), "containerID": next(ids)}}
        shard = meta.Shard.FromString(asked.resourceHeartbeat.resource)
        return rpc.Response(type=asked.type + 1, resourceHeartbeat={"resourceID": shard.id, "configChange": change})

    with proxy(server, adds_another) as (front, _):
        report = run(front, "PRO-FRM-001", "PRO-SCH-011")

    assert report["PRO-SCH-011"].status is Status.INCONCLUSIVE
    assert "more commands than the suite follows" in report["PRO-SCH-011"].message


def scramble(message, chance):
    """Leaves a well-formed message in which one value is absurd."""
    field, value = chance.choice(message.ListFields())
    if hasattr(value, "ListFields") and value.ListFields():
        scramble(value, chance)
    elif isinstance(value, bytes):
        setattr(message, field.name, chance.choice([b"\x08\x00", b"\xff" * 9, value[: len(value) // 2]]))
    elif hasattr(value, "pop") and hasattr(value, "sort") and chance.random() < 0.7:
        value.pop()
    elif type(value) is int and chance.random() < 0.7:
        setattr(message, field.name, chance.choice([0, 1, 99, 2**31 - 1]))
    else:
        message.ClearField(field.name)


@pytest.mark.parametrize(
    ("kind", "only"),
    [
        (rpc.TypeGetContainerRsp, "PRO-STO-00[1234]"),
        (rpc.TypeAskBatchSplitRsp, "PRO-SPL-00[1235]"),
        (rpc.TypeGetDestroyingRsp, "PRO-DES-00[2347]"),
        (rpc.TypeCheckResourceStateRsp, "PRO-DES-0[01][129]"),
        (rpc.TypeGetAppliedRulesRsp, "PRO-RUL-00[1268]"),
    ],
)
def test_absurd_values_are_the_servers_failure_and_no_fault_of_ours(run, server, kind, only):
    chance = random.Random(kind)

    def absurd(response):
        members = [value for _, value in response.ListFields() if hasattr(value, "ListFields") and value.ListFields()]
        if response.type == kind and members:
            scramble(members[0], chance)
        return response

    with proxy(server, on_response=absurd) as (front, _):
        report = run(front, only)

    assert report.having(Status.FAILED)
    assert [result.message for result in report.results if "fault in wireproof" in result.message] == []
