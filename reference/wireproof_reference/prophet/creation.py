"""Shards that Prophet itself makes: placed, then announced until their first heartbeat."""

from collections.abc import Iterable, Sequence

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context, Refused, rows
from wireproof_reference.prophet.ids import Ids
from wireproof_reference.prophet.rules import Rules
from wireproof_reference.prophet.scheduling.selection import Selection
from wireproof_reference.prophet.shards import Shard, Shards
from wireproof_reference.prophet.stores import Store
from wireproof_reference.prophet.watchers import Watchers

TABLE = "waiting"


class Creation:
    def __init__(
        self,
        context: Context,
        durable: Tables,
        ids: Ids,
        shards: Shards,
        rules: Rules,
        selection: Selection,
        watchers: Watchers,
    ) -> None:
        self._context = context
        self._ids = ids
        self._shards = shards
        self._rules = rules
        self._selection = selection
        self._watchers = watchers
        self.waiting: dict[int, Shard] = {}
        self._by_unique: dict[str, list[int]] = {}
        for _, encoded in rows(durable, TABLE):
            self._wait_for(Shard.of(context.adapter.decode_shard(encoded), encoded))
        self.announce_later()

    def create(self, wanted: Sequence[meta.Shard], least_replicas: Sequence[int]) -> None:
        """All of them or none. One whose `unique` is taken counts as made already."""
        new: list[tuple[meta.Shard, int]] = []
        for message, least in zip(wanted, least_replicas, strict=False):
            if message.replicas:
                raise Refused("cann't assign peers in create resources")
            repeated = message.unique and any(message.unique == earlier.unique for earlier, _ in new)
            if not repeated and self.with_unique(message.unique) is None:
                shard = Shard.of(message, b"")
                if newer := [other for other in self._shards.overlapping(shard) if other.version > shard.version]:
                    raise Refused(f"resource is stale: resource to create overlaps {newer[0]}")
                new.append((message, least))
        for message, least in new:
            message.replicas.extend(self.place(Shard.of(message, b""), least))
        for message, _ in new:
            self.number(message)
            self._keep(message)
        self.announce()

    def make_first(self, alive: Iterable[Store]) -> None:
        """What a real cluster's first store makes for itself: all keys, with one replica that repair then adds to."""
        if not (self.waiting or self._shards.by_id or self._shards.destroyed) and (store := next(iter(alive), None)):
            message = meta.Shard(replicas=[metapb.Replica(containerID=store.id, initialMember=True)])
            self.number(message)
            message.epoch.version = 1
            self._keep(message)
            self.announce()

    def with_unique(self, unique: str) -> int | None:
        """The id of a waiting or known shard that has it."""
        return self._by_unique[unique][0] if unique in self._by_unique else self._shards.with_unique(unique)

    def place(self, shard: Shard, least: int) -> list[metapb.Replica]:
        rules = self._rules.applied_to(shard)
        if not rules:
            raise Refused("fill resource replicas cann't matches no rules")
        replicas: list[metapb.Replica] = []
        for rule in rules:
            role = metapb.Learner if rule.role == rpcpb.Learner else metapb.Voter
            chosen: list[Store] = []
            while len(chosen) < rule.count:
                taken = {replica.containerID for replica in replicas}
                store = self._selection.best_store(shard.group_key, rule, chosen, taken)
                if not isinstance(store, Store):
                    break
                chosen.append(store)
                replicas.append(metapb.Replica(containerID=store.id, role=role, initialMember=True))
        if len(replicas) != (least or sum(rule.count for rule in rules)):
            raise Refused("no container to add peers")
        return replicas

    def number(self, message: meta.Shard) -> None:
        message.id, message.state = self._ids.allocate(), metapb.Creating
        message.epoch.version, message.epoch.confVer = 0, len(message.replicas)
        for replica in message.replicas:
            replica.id = self._ids.allocate()

    def announce(self) -> None:
        if self._watchers.by_peer:
            for shard in self.waiting.values():
                self._watchers.announce_shard(shard.encoded, create=True)
        self.announce_later()

    def announce_later(self) -> None:
        if self.waiting:
            self._context.after("announce", self._context.settings.announce_interval, self.announce)

    def stop_waiting(self, id_: int) -> None:
        if shard := self.waiting.pop(id_, None):
            self._by_unique[shard.unique].remove(id_)
            if not self._by_unique[shard.unique]:
                del self._by_unique[shard.unique]
            self._context.persist(TABLE, id_, None)

    def _keep(self, message: meta.Shard) -> None:
        shard = Shard.of(message, self._context.adapter.encode_shard(message))
        self._context.persist(TABLE, shard.id, shard.encoded)
        self._wait_for(shard)

    def _wait_for(self, shard: Shard) -> None:
        self.waiting[shard.id] = shard
        self._by_unique.setdefault(shard.unique, []).append(shard.id)
