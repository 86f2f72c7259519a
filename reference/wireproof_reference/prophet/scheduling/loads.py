"""How much each store carries for each group key, and the stores in that order."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from pyroaring import BitMap64

from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.scheduling.health import Health
from wireproof_reference.prophet.shards import Shard

Rank = tuple[float, float, int]
"""A store's score, the lot that it drew to break ties, and its id."""


class Load:
    """One store's share of one group key. `size` and `leader_count` include what operators are about to change."""

    __slots__ = ("leader_count", "leaders", "shards", "size")

    def __init__(self) -> None:
        self.shards = BitMap64()
        self.leaders = BitMap64()
        self.size = 0
        self.leader_count = 0


class Ranking:
    """The live stores by a score. Only those marked as stale are scored again."""

    def __init__(self, context: Context, score: Callable[[int], float | None], stores: Iterable[int]) -> None:
        self._random = context.random
        self._score = score
        self._sorted: list[Rank] = []  # For some thousands of stores, a plain list beats any tree.
        self._entries: dict[int, Rank] = {}
        self.stale = set(stores)

    def ascending(self) -> Sequence[Rank]:
        if not self.stale:
            return self._sorted
        ranks, entries = self._sorted, self._entries
        for store in sorted(self.stale):
            if rank := entries.pop(store, None):
                del ranks[bisect_left(ranks, rank)]
            if (score := self._score(store)) is not None:
                rank = entries[store] = (score, self._random.random(), store)
                insort(ranks, rank)
        self.stale.clear()
        return ranks


class GroupLoads:
    def __init__(self, context: Context, health: Health) -> None:
        self._health = health
        self.by_store: defaultdict[int, Load] = defaultdict(Load)
        self.shard_count = 0
        self.total_size = 0
        self.by_size = Ranking(context, self.size_score, health.conditions)
        self.by_leaders = Ranking(context, self.leader_score, health.conditions)

    def of(self, store: int) -> Load:
        return self.by_store[store]

    def shift(self, store: int, size: int, leaders: int) -> None:
        load = self.by_store[store]
        if size:
            load.size += size
            self.by_size.stale.add(store)
        if leaders:
            load.leader_count += leaders
            self.by_leaders.stale.add(store)

    def size_score(self, store: int) -> float | None:
        condition = self._health.conditions.get(store)
        return self.by_store[store].size * condition.crowding if condition and condition.alive else None

    def leader_score(self, store: int) -> float | None:
        condition = self._health.conditions.get(store)
        return self.by_store[store].leader_count if condition and condition.alive else None


class Loads:
    def __init__(self, context: Context, health: Health) -> None:
        self._context = context
        self._health = health
        self.groups: dict[bytes, GroupLoads] = {}
        self._by_store: dict[int, dict[bytes, Load]] = {}

    def of(self, group_key: bytes) -> GroupLoads:
        if group_key not in self.groups:
            self.groups[group_key] = GroupLoads(self._context, self._health)
        return self.groups[group_key]

    def add(self, shard: Shard) -> None:
        self._count(shard, 1)

    def add_all(self, shards: Iterable[Shard]) -> None:
        """As `add` for each, of shards that have not reported yet."""
        held: defaultdict[tuple[int, bytes, int], list[int]] = defaultdict(list)
        for shard in shards:
            if shard.owns_range:
                group, size = self.of(shard.group_key), shard.size
                group.shard_count += 1
                group.total_size += size
                for replica in shard.replicas:
                    held[replica.store, shard.group_key, size].append(shard.id)
        for (store, group_key, size), ids in held.items():
            self.put_on(store, group_key, BitMap64(ids), BitMap64(), size * len(ids))

    def put_on(self, store: int, group_key: bytes, shards: BitMap64, leaders: BitMap64, size: int) -> None:
        """One store's side of `add`, for many shards."""
        group = self.of(group_key)
        load = self._by_store.setdefault(store, {})[group_key] = group.by_store[store]
        load.shards |= shards
        load.leaders |= leaders
        group.shift(store, size, len(leaders))

    def remove(self, shard: Shard) -> None:
        self._count(shard, -1)

    def change_leader(self, old: Shard, new: Shard) -> None:
        """In place of `remove` and `add`, if the two records put the same load on every store otherwise."""
        if new.owns_range and old.leader.id != new.leader.id:
            group = self.groups[new.group_key]
            for id_, store, _, _ in new.replicas:
                if id_ == old.leader.id:
                    group.shift(store, 0, -1)
                    group.by_store[store].leaders.discard(new.id)
            for id_, store, _, _ in new.replicas:
                if id_ == new.leader.id:
                    group.shift(store, 0, 1)
                    group.by_store[store].leaders.add(new.id)

    def grow(self, shard: Shard, size: int) -> None:
        if shard.owns_range:
            group = self.groups[shard.group_key]
            group.total_size += size
            for replica in shard.replicas:
                group.shift(replica.store, size, 0)

    def shards_on(self, store: int) -> BitMap64:
        return BitMap64.union(BitMap64(), BitMap64(), *(load.shards for load in self._by_store.get(store, {}).values()))

    def replica_count(self, store: int) -> int:
        return sum(len(load.shards) for load in self._by_store.get(store, {}).values())

    def rescore(self, store: int) -> None:
        for group in self.groups.values():
            group.by_size.stale.add(store)
            group.by_leaders.stale.add(store)

    def _count(self, shard: Shard, sign: int) -> None:
        if not shard.owns_range:
            return
        group, size, leader = self.of(shard.group_key), sign * shard.size, shard.leader.id
        group.shard_count += sign
        group.total_size += size
        mark = BitMap64.add if sign > 0 else BitMap64.discard
        for id_, store, _, _ in shard.replicas:
            load = group.by_store[store]
            if not load.shards:
                self._by_store.setdefault(store, {})[shard.group_key] = load
            mark(load.shards, shard.id)
            group.shift(store, size, sign if id_ == leader else 0)
            if id_ == leader:
                mark(load.leaders, shard.id)
            if id_ in shard.pending:
                self._health.pending[store] += sign
