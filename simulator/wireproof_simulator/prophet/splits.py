"""Splits as v0.3.0 does them: all pieces are new shards, and the parent retires once every replica has split."""

from functools import partial
from typing import TYPE_CHECKING

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_simulator.prophet import keys, wire
from wireproof_simulator.prophet.replica import Replica
from wireproof_simulator.prophet.shard import Entry, Member, Shard

if TYPE_CHECKING:
    from wireproof_simulator.prophet.cluster import Cluster

CHECK_INTERVAL = 30.0
MAX_PIECES = 1000


class Splits:
    def __init__(self, cluster: "Cluster", capacity: int) -> None:
        self.capacity = capacity
        self._cluster = cluster

    def has_work(self, replica: Replica, shard: Shard) -> bool:
        return bool(shard.retired_at) or (replica.size >= self.capacity and replica.leads)

    def tick(self, replica: Replica, shard: Shard) -> None:
        now = self._cluster.simulation.now
        if shard.retired_at:
            replica.store.uplink.call("GetDestroying", partial(self._retire, replica), id=shard.id)
        elif now - replica.split_checked_at >= CHECK_INTERVAL:
            replica.split_checked_at = now
            if self.has_work(replica, shard):
                pieces = min(2 * replica.size // self.capacity, MAX_PIECES)
                self.ask(replica, shard, keys.divide(shard.start, shard.end, pieces))

    def ask(self, leader: Replica, shard: Shard, cuts: list[bytes]) -> None:
        cuts = sorted({key for key in cuts if key != shard.start and keys.contains(shard.span, key)})
        if cuts and not (shard.is_joint or shard.retired_at or shard.merging_into):
            data = wire.encode_shard(shard, self._cluster.prophet.adapter)
            on_reply = partial(self._propose, leader, shard, self.spans(shard, cuts))
            leader.store.uplink.call("AskBatchSplit", on_reply, data=data, count=len(cuts) + 1)

    def spans(self, shard: Shard, cuts: list[bytes]) -> list[keys.Span]:
        return keys.spans(shard.start, cuts, shard.end)

    def apply(self, replica: Replica, children: tuple[Shard, ...]) -> None:
        """The parent's data becomes the children's, except for one that a snapshot has brought here already."""
        store, size = replica.store, replica.size // len(children)
        replica.resize(0)
        for shard in children:
            group = self._cluster.group(shard.id)
            [member] = [member for member in shard.members if member.store == store.id]
            child = group.replicas.get(store.id)
            if not child or child.me.id != member.id:
                child = group.create(member)
            if child and not child.shard:
                child.found(shard)
                child.resize(size)
                group.wake()
                group.assess()
                if replica.leads:
                    child.campaign(trial=True)

    def discard(self, replica: Replica) -> None:
        replica.delete()

    def _propose(self, leader: Replica, shard: Shard, spans: list[keys.Span], response: rpcpb.Response) -> None:
        pieces = response.askBatchSplit.splitIDs
        complete = [len(piece.newReplicaIDs) for piece in pieces] == [len(shard.members)] * len(spans)
        if leader.shard != shard or not leader.may_change or not complete:
            return
        version, stores = shard.version + len(spans), [member.store for member in shard.members]
        children = tuple(
            Shard(piece.newID, *span, tuple(map(Member, piece.newReplicaIDs, stores)), version, shard.conf_ver)
            for piece, span in zip(pieces, spans, strict=True)
        )
        retired = shard._replace(version=version, retired_at=leader.last_index + 1)
        leader.group.wake()
        leader.group.record("split-proposed", *(keys.show(span) for span in spans[:2]), f"of {len(spans)}")
        leader.propose(Entry(leader.term, shard=retired, children=children))

    def _retire(self, replica: Replica, response: rpcpb.Response) -> None:
        shard, call = replica.shard, replica.store.uplink.call
        if replica.deleted or not shard:
            return
        if response.getDestroying.HasField("status"):
            call("ReportDestroyed", partial(self._reported, replica), id=shard.id, replicaID=replica.me.id)
        elif replica.may_change and all(each.commit >= shard.retired_at for each in replica.progress.values()):
            members = [member.id for member in shard.members]
            call(
                "CreateDestroying",
                partial(self._created, replica),
                id=shard.id,
                index=shard.retired_at,
                replicas=members,
            )

    def _created(self, replica: Replica, _: rpcpb.Response) -> None:
        replica.group.record("destroying")

    def _reported(self, replica: Replica, _: rpcpb.Response) -> None:
        if not replica.deleted:
            self.discard(replica)
