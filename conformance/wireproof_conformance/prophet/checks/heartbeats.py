"""ResourceHeartbeat for one shard on its own."""

import dataclasses

from wireproof_conformance.engine import MUST, SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import IDS, REFUSALS, SHARDS
from wireproof_conformance.prophet.describe import title
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import elected, expect_alike, fields_of, revised
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import ShardReport


def _expect_refused(box: Sandbox, report: ShardReport, what: str) -> None:
    answer = box.peer.offer(report)
    expect(title(answer) if answer else "no reply", f"The reply to a heartbeat {what}").to(
        answer and answer.error, "an error"
    )
    box.expect_known(gone=[report], after=f"a heartbeat {what}")


@requirement(
    "PRO-HB-001",
    MUST,
    "A valid heartbeat for an unknown shard makes it known, with its metadata and leader.",
    impact=Impact.STATEFUL,
    needs=(*IDS, "PRO-WAT-001"),
    consequence="Heartbeats are the only way in which Prophet learns of shards.",
)
def test_new_shard(box: Sandbox) -> None:
    report = elected(box.new_report(), 1)
    box.peer.shard_heartbeat(report)
    box.expect_known(report, after="its first heartbeat")
    expect(box.snapshot().shards[report.shard.id].unique, "The `unique` field of the shard in an init event").to_be(
        report.shard.unique
    )


@requirement(
    "PRO-HB-002",
    SHOULD,
    "An accepted heartbeat is acknowledged with its id, type 2 and resourceID 0.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="The real client takes an acknowledgement with a resourceID for a command.",
)
def test_acknowledgement(box: Sandbox) -> None:
    sent = box.peer.connection.number(box.new_report().heartbeat(box.link.adapter))
    box.peer.post(sent)

    def answers() -> list[rpc.Response]:
        return [arrival.response for arrival in box.peer.arrivals[earlier:]]

    earlier = len(box.peer.arrivals)
    with box.peer.minding("ResourceHeartbeat"):
        box.peer.connection.wait(answers, box.session.event_patience)
    facts = [
        fields_of(each, ("id", "type", "error")) | {"resourceID": each.resourceHeartbeat.resourceID}
        for each in answers()
    ]
    expected = {"id": sent.id, "type": rpc.TypeResourceHeartbeatRsp, "error": b"", "resourceID": 0}
    expect_alike(facts[0] if facts else None, expected, "The acknowledgement of a heartbeat")


@requirement(
    "PRO-HB-003",
    SHOULD,
    "A heartbeat with no leader, or a leader on an unknown store, is refused.",
    impact=Impact.STATEFUL,
    needs=(*SHARDS, *REFUSALS),
    consequence="Prophet records a shard to which no request or command can be routed.",
)
def test_leader_must_be_on_a_known_store(box: Sandbox) -> None:
    _expect_refused(box, dataclasses.replace(box.new_report(), leader=None), "without a leader")
    _expect_refused(box, box.new_report(stores=[box.new_id(), *box.idle_stores()[1:]]), "from an unknown store")


@requirement(
    "PRO-HB-004",
    SHOULD,
    "A heartbeat with shard id 0 or no replicas is refused.",
    impact=Impact.STATEFUL,
    needs=(*SHARDS, *REFUSALS),
    consequence="Prophet records a shard that cannot exist, and tells every watcher about it.",
)
def test_shard_must_be_valid(box: Sandbox) -> None:
    _expect_refused(box, revised(box.new_report(), id=0), "for shard 0")
    _expect_refused(box, revised(box.new_report(), replicas=[]), "without replicas")


@requirement(
    "PRO-FRM-008",
    MUST,
    "A heartbeat whose groupKey is not valid UTF-8 is accepted.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="groupKey is declared as a string but holds binary data. "
    "For shard group 128 it is not UTF-8, so Prophet would never learn of those shards.",
)
def test_binary_group_key(box: Sandbox) -> None:
    report = box.running_shard(group=box.group | 0xFF << 48)
    box.expect_known(report, after="a heartbeat whose groupKey has the byte ff")
