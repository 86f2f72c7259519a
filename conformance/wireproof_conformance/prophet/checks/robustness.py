"""Requests that no real client sends, and a cluster too large for a frame. The hazardous ones come last of all."""

import contextlib

from wireproof_conformance.engine import SHOULD, Failed, Impact, NotRun, expect, requirement
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.prophet.checks.foundations import CREATION, RECORDS, REFUSALS, SHARDS, STATES, STORES
from wireproof_conformance.prophet.describe import title
from wireproof_conformance.prophet.pool import running_pool, start_without_a_pool
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet import MAX_BATCH, NOT_LEADER
from wireproof_protos.prophet.calls import name_of, request
from wireproof_protos.prophet.connection import BadLength
from wireproof_protos.prophet.events import EventType
from wireproof_protos.prophet.framing import MAX_BODY_BYTES

UNDECODABLE = b"\xff" * 8
"""Neither protobuf nor JSON."""

_POOLS = (*REFUSALS, "PRO-JOB-005")
_ELECTION_SECONDS = 15.0
_LARGE_SHARDS = 16


def _require_the_leader(box: Sandbox) -> None:
    """PRO-WAT-014 may just have ended its leadership."""
    with contextlib.closing(box.connect()) as peer, peer.off_the_record():

        def leads() -> bool:
            reply = peer.attempt(request(box.link.control), box.run.timeout)
            return reply is None or not reply.error

        if not wait_for(leads, _ELECTION_SECONDS, 0.2):
            raise NotRun(f"The target no longer serves: {NOT_LEADER.decode()}.", option="--skip PRO-WAT-014")


def _expect_refusal(box: Sandbox, sent: rpc.Request, flaw: str) -> None:
    # Known as answered, a silence is not taken for a missing request, which would block other checks.
    box.link.answered.add(name_of(sent))
    reply = box.peer.exchange(sent)
    expect(title(reply), f"The reply to {name_of(sent)} {flaw}").to(reply.error, "an error")
    box.peer.exchange(request(box.link.control))


@requirement(
    "PRO-ROB-001",
    SHOULD,
    "A malformed bitmap, or a leastReplicas shorter than its batch, is answered and the connection stays usable.",
    impact=Impact.STATEFUL,
    needs=(*REFUSALS, *STATES, *CREATION),
    consequence="Every other call in flight on that connection times out, and the caller is not told why.",
)
def test_malformed_arguments(box: Sandbox) -> None:
    # Cut off within its count of buckets. A garbled count would make the real server allocate that many.
    _expect_refusal(box, request("CheckResourceState", ids=b"\x01"), "with a bitmap of one byte")
    batch = [box.link.adapter.encode_shard(box.wanted_shard(*span)) for span in ("ab", "cd")]
    box.hosts()
    box.link.answered.add("CreateResources")
    box.peer.exchange(request("CreateResources", resources=batch, leastReplicas=[0]))
    box.peer.exchange(request(box.link.control))


@requirement(
    "PRO-WAT-015",
    SHOULD,
    "When the cluster's metadata no longer fits in a frame of 10,485,760 bytes, the server does not send a larger "
    "frame.",
    impact=Impact.HAZARDOUS,
    needs=("PRO-WAT-001", "PRO-RES-011"),
    last=True,
    consequence="The real client drops the connection and asks again for ever, and is not told why.",
)
def test_init_event_of_a_large_cluster(box: Sandbox) -> None:
    _require_the_leader(box)
    reports = [box.new_report(f"{n:02}", f"{n:02}z", data=bytes(MAX_BODY_BYTES // 15)) for n in range(_LARGE_SHARDS)]
    box.transcript.note(f"heartbeats of {_LARGE_SHARDS} shards, each with {MAX_BODY_BYTES // 15:,} bytes of data")
    with box.peer.off_the_record():
        kept = [report.shard.id for report in reports if not ((answer := box.peer.offer(report)) and answer.error)]
    watcher = box.connect("watcher")
    watcher.attempt(request("CreateWatcher", flag=EventType.INIT), box.run.timeout)
    ended = watcher.connection.ended
    watcher.close()
    for start in range(0, len(kept), MAX_BATCH):
        with box.peer.off_the_record(), box.peer.tolerating_refusal():
            box.peer.remove_shards(kept[start : start + MAX_BATCH])
    if isinstance(ended, BadLength):
        raise Failed("The answer to CreateWatcher", expected="a frame within the limit", received=str(ended))


@requirement(
    "PRO-ROB-002",
    SHOULD,
    "A heartbeat whose shard does not decode is refused, and the server lives on.",
    impact=Impact.HAZARDOUS,
    needs=(*REFUSALS, *SHARDS, "PRO-HB-003"),
    last=True,
    consequence="One faulty client can take Prophet away from the whole cluster.",
)
def test_undecodable_shard(box: Sandbox) -> None:
    _require_the_leader(box)
    sent = box.new_report().heartbeat(box.link.adapter)
    sent.resourceHeartbeat.resource = UNDECODABLE
    _expect_refusal(box, sent, "with a shard that does not decode")


@requirement(
    "PRO-ROB-003",
    SHOULD,
    "PutContainer with a store that does not decode is refused, and the server lives on.",
    impact=Impact.HAZARDOUS,
    needs=(*REFUSALS, *STORES),
    last=True,
    consequence="One faulty client can take Prophet away from the whole cluster.",
)
def test_undecodable_store(box: Sandbox) -> None:
    _require_the_leader(box)
    _expect_refusal(box, request("PutContainer", container=UNDECODABLE), "with a store that does not decode")


@requirement(
    "PRO-ROB-004",
    SHOULD,
    "ReportDestroyed for a shard without a destroying record is answered, and the server lives on.",
    impact=Impact.HAZARDOUS,
    needs=(*RECORDS, "PRO-DES-004"),
    last=True,
    consequence="One faulty client can take Prophet away from the whole cluster.",
)
def test_report_without_a_record(box: Sandbox) -> None:
    _require_the_leader(box)
    shard_id, replica = box.new_ids(2)
    box.link.answered.add("ReportDestroyed")
    box.peer.exchange(request("ReportDestroyed", id=shard_id, replicaID=replica))
    box.peer.exchange(request(box.link.control))


@requirement(
    "PRO-ROB-005",
    SHOULD,
    "Where pools are supported, a pool command that does not decode is refused, and the server lives on.",
    impact=Impact.HAZARDOUS,
    needs=_POOLS,
    last=True,
    consequence="One faulty client can take Prophet away from the whole cluster.",
)
def test_undecodable_pool_command(box: Sandbox) -> None:
    _require_the_leader(box)
    job = running_pool(box).job()
    _expect_refusal(box, request("ExecuteJob", job=job, data=UNDECODABLE), "with a command that does not decode")


@requirement(
    "PRO-ROB-006",
    SHOULD,
    "Where pools are supported, a pool job whose content does not decode is refused, and the server lives on.",
    impact=Impact.HAZARDOUS,
    needs=_POOLS,
    # The real server saves the job first, and so never starts again.
    launches=True,
    last=True,
    consequence="One faulty client can take Prophet away from the whole cluster.",
)
def test_undecodable_pool_job(box: Sandbox) -> None:
    start_without_a_pool(box)
    job = metapb.Job(type=metapb.CreateResourcePool, content=UNDECODABLE)
    _expect_refusal(box, request("CreateJob", job=job), "with content that does not decode")
