"""Mistakes in how shards are split and destroyed."""

from dataclasses import replace
from typing import TypeAlias

from pyroaring import BitMap

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_protos.prophet.bitmaps import decode_ids, encode_ids
from wireproof_reference.core import Peer
from wireproof_reference.prophet.context import Refused
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.destroying import Destroying
from wireproof_reference.prophet.requests import Requests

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
    """Refuses a report for a shard that is destroyed already, so that its store keeps retrying."""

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


@defect("split-ignores-epoch", "PRO-SPL-003")
class SplitIgnoresEpoch(Requests):
    """Compares only the version of the parent of a split, and not its confVer."""

    def ask_batch_split(self, peer: Peer, request: Request, response: Response) -> None:
        parent = self._adapter.decode_shard(request.askBatchSplit.data)
        if known := self._cluster.shards.at(parent.group, parent.start):
            parent.epoch.confVer = known.conf_ver
        request.askBatchSplit.data = self._adapter.encode_shard(parent)
        super().ask_batch_split(peer, request, response)


@defect("splits-unknown-shards", "PRO-SPL-004")
class SplitsUnknownShards(Requests):
    """Validates a split only if it finds the shard."""

    def ask_batch_split(self, peer: Peer, request: Request, response: Response) -> None:
        parent, allocate = self._adapter.decode_shard(request.askBatchSplit.data), self._cluster.ids.allocate
        if self._cluster.shards.at(parent.group, parent.start):
            super().ask_batch_split(peer, request, response)
            return
        for _ in range(request.askBatchSplit.count):
            response.askBatchSplit.splitIDs.add(newID=allocate(), newReplicaIDs=[allocate() for _ in parent.replicas])


@defect("retires-parent-at-once", "PRO-SPL-005")
class RetiresParentAtOnce(Requests):
    """Marks a shard as Destroying as soon as it has been given ids for a split."""

    def ask_batch_split(self, peer: Peer, request: Request, response: Response) -> None:
        super().ask_batch_split(peer, request, response)
        parent = self._adapter.decode_shard(request.askBatchSplit.data)
        if known := self._cluster.shards.by_id.get(parent.id):
            parent.state = metapb.Destroying
            retired = replace(known, state=parent.state, encoded=self._adapter.encode_shard(parent))
            self._cluster.shards.put(retired, [])


@defect("deletes-finished-record", "PRO-DES-007")
class DeletesFinishedRecord(Destroying):
    """Tidies a destroying record away after the last report."""

    def report(self, id_: int, replica: int) -> State:
        state = super().report(id_, replica)
        if state == metapb.Destroyed:
            self.records.pop(id_, None)
        return state


@defect("lists-all-destroyed", "PRO-DES-011")
class ListsAllDestroyed(Requests):
    """Answers with its whole bitmap of destroyed shards, and leaves the intersection to the store."""

    def check_resource_state(self, peer: Peer, request: Request, response: Response) -> None:
        super().check_resource_state(peer, request, response)
        response.checkResourceState.destroyed = encode_ids(self._cluster.shards.destroyed)


@defect("destroys-split-parent", "PRO-DES-013")
class DestroysSplitParent(Destroying):
    """Sends destroyDirectly to any destroyed shard without looking at removeData, as MatrixCube does."""

    def keeps_data(self, id_: int) -> bool:
        return False
