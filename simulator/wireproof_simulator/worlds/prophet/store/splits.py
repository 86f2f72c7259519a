"""Splits as v0.3.0 does them: all pieces are new shards, and the parent retires once every replica has split."""

from collections.abc import Callable
from functools import partial

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_simulator.worlds.prophet.driver import wire
from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.raft.node import TICK
from wireproof_simulator.worlds.prophet.raft.shard import Entry, Member, Shard
from wireproof_simulator.worlds.prophet.store.group import Group
from wireproof_simulator.worlds.prophet.store.replica import Chore, Replica

TICKS_PER_CHECK = 15
MAX_PIECES = 1000


class Splits(Chore):
    def __init__(self, find: Callable[[int], Group], capacity: int, has_hot_keys: bool) -> None:
        self.capacity = capacity
        self._has_hot_keys = has_hot_keys
        self._find = find

    def has_work(self, replica: Replica, shard: Shard) -> bool:
        return bool(shard.retired_at) or replica.size > self.capacity

    def tick(self, replica: Replica, shard: Shard) -> None:
        if shard.retired_at:
            self._ask_to_retire(replica, shard)
        elif self.has_work(replica, shard):
            age = (replica.simulation.now - replica.group.born_at) // TICK
            if age and not age % TICKS_PER_CHECK:
                self._cut(replica, shard)

    def _cut(self, leader: Replica, shard: Shard) -> None:
        """A store cuts after each `capacity` of bytes, so one hot key leaves full pieces and carries on in the rest."""
        # Once the writes are over only a merge overfills a shard, and a small rest would be merged back for ever.
        is_written = leader.simulation.now <= leader.simulation.duration + TICKS_PER_CHECK * TICK
        places = list(self._find(shard.id).places) if self._has_hot_keys and is_written else []
        if len(places) == 1 and places[0] > shard.start:
            pieces = min(-(-leader.size // self.capacity), MAX_PIECES)
            self.ask(leader, shard, keys.divide(shard.start, places[0], pieces), filled=self.capacity)
        else:
            pieces = min(2 * leader.size // self.capacity, MAX_PIECES)
            self.ask(leader, shard, keys.divide(shard.start, shard.end, pieces))

    def ask(self, leader: Replica, shard: Shard, cuts: list[bytes], filled: int = 0) -> None:
        cuts = sorted({key for key in cuts if key != shard.start and keys.contains(shard.span, key)})
        if cuts and not (shard.is_joint or shard.retired_at or shard.merging_into):
            data = wire.encode_shard(shard, leader.store.uplink.prophet.adapter)
            on_reply = partial(self._propose, leader, shard, self.spans(shard, cuts), filled)
            leader.store.uplink.call("AskBatchSplit", on_reply, data=data, count=len(cuts) + 1)

    def spans(self, shard: Shard, cuts: list[bytes]) -> list[keys.Span]:
        return keys.spans(shard.start, cuts, shard.end)

    def apply(self, replica: Replica, entry: Entry) -> None:
        """The parent's data becomes the children's, except for one that a snapshot has brought here already."""
        if not (children := entry.children):
            # At its next tick it may step down for good, if it has just removed the last member that answered.
            if replica.leads and entry.shard and entry.shard.retired_at:
                self._ask_to_retire(replica, entry.shard)
            return
        store, sizes = replica.store, [entry.filled or replica.size // len(children)] * len(children)
        if entry.filled:
            sizes[-1] = replica.size - sum(sizes[:-1])
        replica.resize(0)
        for shard, size in zip(children, sizes, strict=True):
            group = self._find(shard.id)
            group.wake()
            [member] = [member for member in shard.members if member.store == store.id]
            child = group.replicas.get(store.id)
            if not child or child.me.id != member.id:
                child = group.create(member)
            if child and not child.shard:
                child.found(shard)
                child.resize(size)
                child.data = {key: value for key, value in replica.data.items() if keys.contains(shard.span, key)}
                group.ground.meter.assess(group.id)
                if replica.leads:
                    child.campaign(trial=True)

    def discard(self, replica: Replica) -> None:
        replica.delete()

    def _propose(
        self, leader: Replica, shard: Shard, spans: list[keys.Span], filled: int, response: rpcpb.Response
    ) -> None:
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
        self._find(shard.id).wake()
        leader.group.record("split-proposed", leader.store.name, len(spans), keys.show(spans[0]))
        leader.propose(Entry(leader.term, shard=retired, children=children, filled=filled))

    def _ask_to_retire(self, replica: Replica, shard: Shard) -> None:
        self._note_who_has_split(replica, shard)
        replica.store.uplink.call("GetDestroying", partial(self._retire, replica), id=shard.id)

    def _note_who_has_split(self, replica: Replica, shard: Shard) -> None:
        known = replica.seen_to_split
        replica.seen_to_split += tuple(
            id_ for id_, each in replica.progress.items() if each.commit >= shard.retired_at and id_ not in known
        )

    def _retire(self, replica: Replica, response: rpcpb.Response) -> None:
        shard, call = replica.shard, replica.store.uplink.call
        if replica.deleted or not shard:
            return
        self._note_who_has_split(replica, shard)
        if response.getDestroying.HasField("status"):
            call("ReportDestroyed", partial(self._reported, replica), id=shard.id, replicaID=replica.me.id)
        elif replica.may_change and all(id_ in replica.seen_to_split for id_ in replica.progress):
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
