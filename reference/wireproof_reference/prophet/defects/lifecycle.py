"""Mistakes in how shards are split, destroyed, created, removed and pooled."""

from collections.abc import Sized
from typing import TypeAlias

from pyroaring import BitMap

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_protos.prophet import MAX_BATCH
from wireproof_protos.prophet.bitmaps import decode_ids, encode_ids
from wireproof_reference.core import Peer
from wireproof_reference.prophet.context import Refused
from wireproof_reference.prophet.creation import Creation
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.destroying import Destroying
from wireproof_reference.prophet.jobs import Jobs
from wireproof_reference.prophet.requests import Requests
from wireproof_reference.prophet.rules import Rule, Rules
from wireproof_reference.prophet.watchers import Watchers

State: TypeAlias = metapb.ResourceState.ValueType


@defect("split-reuses-parent", "PRO-SPL-001")
class SplitReusesParent(Requests):
    """Returns one entry too few, expecting the parent to keep its id as in TiKV."""

    def ask_batch_split(self, peer: Peer, request: Request, response: Response) -> None:
        super().ask_batch_split(peer, request, response)
        del response.askBatchSplit.splitIDs[-1:]


@defect("split-assumes-three-replicas", "PRO-SPL-002")
class SplitAssumesThreeReplicas(Requests):
    """Gives each piece three replica ids, however many replicas the parent has."""

    def ask_batch_split(self, peer: Peer, request: Request, response: Response) -> None:
        super().ask_batch_split(peer, request, response)
        for piece in response.askBatchSplit.splitIDs:
            piece.newReplicaIDs[:] = [self._cluster.ids.allocate() for _ in range(3)]


@defect("empty-destroying-status", "PRO-DES-001")
class EmptyDestroyingStatus(Requests):
    """Answers GetDestroying with an empty status where there is none."""

    def get_destroying(self, peer: Peer, request: Request, response: Response) -> None:
        response.getDestroying.status.SetInParent()
        super().get_destroying(peer, request, response)


@defect("forgets-remove-data", "PRO-DES-002")
class ForgetsRemoveData(Destroying):
    """Leaves removeData out of the destroying record."""

    def create(self, request: rpcpb.CreateDestroyingReq) -> State:
        return super().create(rpcpb.CreateDestroyingReq(id=request.id, index=request.index, replicas=request.replicas))


@defect("last-destroying-wins", "PRO-DES-003")
class LastDestroyingWins(Destroying):
    """Lets a second CreateDestroying overwrite the record, with the reports already made."""

    def create(self, request: rpcpb.CreateDestroyingReq) -> State:
        if request.id not in self._shards.destroyed:
            self.records.pop(request.id, None)
        return super().create(request)


@defect("counts-reports", "PRO-DES-004")
class CountsReports(Destroying):
    """Counts reports without looking at who made them, so a retry stands in for another replica."""

    def report(self, id_: int, replica: int) -> State:
        record = self.records.get(id_)
        outstanding = [each for each, reported in record.replicas.items() if not reported] if record else []
        return super().report(id_, min(outstanding) if outstanding and replica not in outstanding else replica)


@defect("finish-not-recorded", "PRO-DES-005")
class FinishNotRecorded(Destroying):
    """Drops a shard after the last report, without marking it as destroyed."""

    def finish(self, id_: int) -> None:
        super().finish(id_)
        self._shards.destroyed.discard(id_)


@defect("late-report-refused", "PRO-DES-006")
class LateReportRefused(Destroying):
    """Refuses a report for a shard that is destroyed already, so that its store retries for ever."""

    def report(self, id_: int, replica: int) -> State:
        if id_ in self._shards.destroyed:
            raise Refused(f"resource {id_} not found")
        return super().report(id_, replica)


@defect("destroying-announces-removal", "PRO-DES-008")
class DestroyingAnnouncesRemoval(Requests):
    """Announces a split's parent as removed once it is destroyed, which erases its children's data."""

    def report_destroyed(self, peer: Peer, request: Request, response: Response) -> None:
        shard = self._cluster.shards.by_id.get(request.ReportDestroyed.id)
        super().report_destroyed(peer, request, response)
        if shard and response.ReportDestroyed.state == metapb.Destroyed:
            self._cluster.watchers.announce_shard(shard.encoded, removed=True)


@defect("bitmaps-32-bit", "PRO-DES-009")
class Bitmaps32Bit(Requests):
    """Answers with 32-bit roaring bitmaps."""

    def check_resource_state(self, peer: Peer, request: Request, response: Response) -> None:
        super().check_resource_state(peer, request, response)
        answer = response.checkResourceState
        answer.destroyed, answer.destroying = (
            BitMap(id_ & 0xFFFFFFFF for id_ in decode_ids(data)).serialize()
            for data in (answer.destroyed, answer.destroying)
        )


@defect("unknown-counts-as-destroyed", "PRO-DES-010")
class UnknownCountsAsDestroyed(Requests):
    """Calls every shard destroyed that it does not know, such as a split's child that has yet to report."""

    def check_resource_state(self, peer: Peer, request: Request, response: Response) -> None:
        super().check_resource_state(peer, request, response)
        asked = decode_ids(request.checkResourceState.ids)
        response.checkResourceState.destroyed = encode_ids(i for i in asked if i not in self._cluster.shards.by_id)


@defect("destroying-needs-record", "PRO-DES-012")
class DestroyingNeedsRecord(Requests):
    """Lists a shard as destroying only once it has a record, and not when its heartbeat says so."""

    def check_resource_state(self, peer: Peer, request: Request, response: Response) -> None:
        super().check_resource_state(peer, request, response)
        answer, records = response.checkResourceState, self._cluster.destroying.records
        answer.destroying = encode_ids(id_ for id_ in decode_ids(answer.destroying) if id_ in records)


@defect("create-drops-data", "PRO-RES-001")
class CreateDropsData(Creation):
    """Leaves the application's data out of a shard that it creates."""

    def number(self, message: meta.Shard) -> None:
        message.ClearField("data")
        super().number(message)


@defect("no-initial-members", "PRO-RES-002")
class NoInitialMembers(Creation):
    """Does not mark a created shard's replicas as initial members, so they never form a group."""

    def number(self, message: meta.Shard) -> None:
        for replica in message.replicas:
            replica.initialMember = False
        super().number(message)


@defect("announces-once", "PRO-RES-004", slow=True)
class AnnouncesOnce(Creation):
    """Never repeats a create event, so a store that missed it never starts the replica."""

    def announce_later(self) -> None:
        pass


@defect("unique-ignores-waiting", "PRO-RES-006")
class UniqueIgnoresWaiting(Creation):
    """Looks for a `unique` only among running shards, so a retried request makes a second one."""

    def with_unique(self, unique: str) -> int | None:
        return self._shards.with_unique(unique)


@defect("batch-limit-off-by-one", "PRO-RES-007")
class BatchLimitOffByOne(Requests):
    """Refuses a batch of exactly the limit."""

    def limit_batch(self, verb: str, batch: Sized) -> None:
        if len(batch) >= MAX_BATCH:
            raise Refused(f"exceed the maximum batch size of {verb} resources")


@defect("removal-not-flagged", "PRO-RES-011")
class RemovalNotFlagged(Watchers):
    """Announces a removed shard by its state alone, without the flag that stores act on."""

    def announce_shard(self, encoded: bytes, leader: int = 0, *, removed: bool = False, create: bool = False) -> None:
        super().announce_shard(encoded, leader, create=create)


@defect("override-crosses-groups", "PRO-RUL-007")
class OverrideCrossesGroups(Rules):
    """Lets an overriding rule hide the earlier rules of every group."""

    def in_force(self, ordered: list[Rule]) -> list[Rule]:
        return ordered[max((at for at, rule in enumerate(ordered) if rule.message.override), default=0) :]


@defect("pool-forgets-purpose", "PRO-JOB-005")
class PoolForgetsPurpose(Jobs):
    """Hands out another shard when a purpose is asked for again."""

    def allocate(self, group: int, purpose: bytes) -> meta.AllocatedShard | None:
        self._allocations.clear()
        return super().allocate(group, purpose)
