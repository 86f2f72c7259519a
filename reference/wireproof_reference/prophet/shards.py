"""The shards that Prophet knows: by id, by key range and by `unique`."""

from collections import defaultdict
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from pyroaring import BitMap64
from sortedcontainers import SortedDict  # type: ignore[import-untyped]

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.group_keys import GROUP_BYTES
from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context, rows

TABLE = "shards"
DESTROYED_TABLE = "destroyed"


class Replica(NamedTuple):
    id: int
    store: int
    role: metapb.ReplicaRole.ValueType = metapb.Voter
    initial: bool = False

    @classmethod
    def of(cls, message: metapb.Replica) -> "Replica":
        return cls(message.id, message.containerID, message.role, message.initialMember)

    def write_to(self, message: metapb.Replica) -> None:
        message.id, message.containerID, message.role, message.initialMember = self


NO_LEADER = Replica(0, 0)

replica_from = partial(tuple.__new__, Replica)
"""From all four fields, at a third of the constructor's cost."""
_REPLICA_FIELDS = attrgetter("id", "containerID", "role", "initialMember")

Usage = tuple[int, int, int, int, int, int]
"""MiB, keys, bytes written, keys written, bytes read and keys read."""


@dataclass(slots=True, eq=False)
class Shard:
    """Only `term` and `usage` change in place; for anything else the record is replaced."""

    id: int
    group: int
    start: bytes
    end: bytes
    version: int
    conf_ver: int
    state: metapb.ResourceState.ValueType
    replicas: tuple[Replica, ...]
    unique: str
    rule_groups: tuple[str, ...]
    encoded: bytes
    """All of its metadata, in the adapter's form. What follows is not durable."""
    group_key: bytes
    leader: Replica = NO_LEADER
    term: int = 0
    elected_at: float = 0.0
    down: tuple[tuple[int, int], ...] = ()
    """Replica ids, each with the seconds that it has been silent."""
    pending: tuple[int, ...] = ()
    usage: Usage = (1, 0, 0, 0, 0, 0)

    @classmethod
    def of(cls, message: meta.Shard, encoded: bytes) -> "Shard":
        epoch, group = message.epoch, message.group
        replicas = tuple(map(replica_from, map(_REPLICA_FIELDS, message.replicas[:])))
        return cls(
            *(message.id, group, message.start, message.end, epoch.version, epoch.confVer, message.state),
            *(replicas, message.unique, tuple(message.ruleGroups[:]), encoded, group.to_bytes(GROUP_BYTES, "big")),
        )

    @property
    def size(self) -> int:
        """In MiB."""
        return self.usage[0]

    @property
    def key_count(self) -> int:
        return self.usage[1]

    @property
    def keys_written(self) -> int:
        return self.usage[3]

    @property
    def owns_range(self) -> bool:
        """A shard on its way out has handed its keys to others."""
        return self.state != metapb.Destroying and self.state != metapb.Destroyed

    def replica_on(self, store: int) -> Replica | None:
        for replica in self.replicas:
            if replica.store == store:
                return replica
        return None

    def down_seconds(self, replica: Replica) -> int | None:
        for id_, seconds in self.down:
            if id_ == replica.id:
                return seconds
        return None

    def keeps_up(self, replica: Replica) -> bool:
        return replica.id not in self.pending and (not self.down or self.down_seconds(replica) is None)

    def __str__(self) -> str:
        return f"{self.id} of group {self.group} at version {self.version}, confVer {self.conf_ver}, term {self.term}"


Observer = Callable[[Shard | None, Shard | None], None]
"""Is told a shard's old record and its new one."""


class Ranges:
    """The shards of one group that own keys. No two of them overlap."""

    def __init__(self) -> None:
        self.by_start: SortedDict = SortedDict()

    def at(self, key: bytes) -> Shard | None:
        shard = self.by_start.get(key) or self.before(key)
        return shard if shard and (not shard.end or key < shard.end) else None

    def before(self, key: bytes) -> Shard | None:
        start = next(self.by_start.irange(maximum=key, inclusive=(True, False), reverse=True), None)
        return None if start is None else self.by_start[start]

    def overlapping(self, start: bytes, end: bytes) -> list[Shard]:
        first = self.by_start.get(start) or self.at(start)
        later = [self.by_start[key] for key in self.by_start.irange(start, end or None, inclusive=(False, False))]
        return [first, *later] if first else later


class Shards:
    def __init__(self, context: Context, durable: Tables) -> None:
        self._context = context
        self.by_id: MutableMapping[int, Shard] = {}
        self.destroyed = BitMap64(id_ for id_, _ in rows(durable, DESTROYED_TABLE))
        self.destroying = BitMap64()
        self.observers: list[Observer] = []
        self._groups: dict[int, Ranges] = {}
        self._by_unique: defaultdict[str, set[int]] = defaultdict(set)
        decode = context.adapter.decode_shard
        self._index([Shard.of(decode(encoded), encoded) for _, encoded in rows(durable, TABLE)])

    def at(self, group: int, key: bytes) -> Shard | None:
        return self._groups[group].at(key) if group in self._groups else None

    def overlapping(self, shard: Shard) -> list[Shard]:
        ranges = self._groups.get(shard.group)
        return ranges.overlapping(shard.start, shard.end) if ranges else []

    def covers(self, shard: Shard) -> bool:
        """Whether every key of its range has an owner."""
        reached = shard.start
        for owner in self.overlapping(shard):
            if owner.start > reached:
                return False
            if not owner.end or (shard.end and owner.end >= shard.end):
                return True
            reached = owner.end
        return False

    def within(self, start: bytes, end: bytes) -> Iterator[Shard]:
        """Those of every group that overlap a range."""
        for ranges in self._groups.values():
            yield from ranges.overlapping(start, end)

    def neighbours(self, shard: Shard) -> list[Shard]:
        ranges = self._groups[shard.group]
        left, right = ranges.before(shard.start), shard.end and ranges.by_start.get(shard.end)
        touching = [left if left and left.end == shard.start else None, right]
        return [each for each in touching if each and each is not shard]

    def with_unique(self, unique: str) -> int | None:
        return next(iter(self._by_unique.get(unique, ())), None)

    def put(self, shard: Shard, evicting: list[Shard]) -> None:
        for other in evicting:
            self.drop(other.id)
        old = self.by_id.get(shard.id)
        if old and _place(old) == _place(shard):
            self.by_id[shard.id] = shard
            if shard.owns_range:
                self._groups[shard.group].by_start[shard.start] = shard
        else:
            if old:
                self._unindex(old)
            self._index([shard])
        self.save(shard, old)
        for observer in self.observers:
            observer(old, shard)

    def save(self, shard: Shard, old: Shard | None) -> None:
        if not old or old.encoded != shard.encoded:
            self._context.persist(TABLE, shard.id, shard.encoded)

    def drop(self, id_: int) -> None:
        if old := self.by_id.get(id_):
            self._unindex(old)
            del self.by_id[id_]
            self._context.persist(TABLE, id_, None)
            for observer in self.observers:
                observer(old, None)

    def destroy(self, id_: int) -> None:
        """For good: the id can never name a shard again."""
        self.drop(id_)
        self.destroyed.add(id_)
        self._context.persist(DESTROYED_TABLE, id_, b"")

    def _index(self, shards: Sequence[Shard]) -> None:
        owners: defaultdict[int, dict[bytes, Shard]] = defaultdict(dict)
        for shard in shards:
            self.by_id[shard.id] = shard
            self._by_unique[shard.unique].add(shard.id)
            if shard.state == metapb.Destroying:
                self.destroying.add(shard.id)
            elif shard.state != metapb.Destroyed:
                owners[shard.group][shard.start] = shard
        for group, by_start in owners.items():
            if group not in self._groups:
                self._groups[group] = Ranges()
            self._groups[group].by_start.update(by_start)

    def _unindex(self, shard: Shard) -> None:
        self.destroying.discard(shard.id)
        self._by_unique[shard.unique].remove(shard.id)
        if not self._by_unique[shard.unique]:
            del self._by_unique[shard.unique]
        ranges = self._groups.get(shard.group)
        if ranges and ranges.by_start.get(shard.start) is shard:
            del ranges.by_start[shard.start]


_place = attrgetter("group", "start", "state", "unique")
