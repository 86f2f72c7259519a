"""The first leader's records of the shards, each made when the core first asks for it."""

from typing import Any

from sortedcontainers import SortedDict  # type: ignore[import-untyped]

from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.scheduling.loads import Loads
from wireproof_reference.prophet.shards import Ranges, Shard, Shards
from wireproof_simulator.worlds.prophet.driver import records, wire
from wireproof_simulator.worlds.prophet.lazy import Lazy
from wireproof_simulator.worlds.prophet.seating import Seating


class _ByStart(SortedDict):  # type: ignore[misc]
    """An id stands for a record that has not been replaced."""

    by_id: Lazy[Shard]

    def __getitem__(self, start: bytes) -> Any:
        return self._resolve(super().__getitem__(start))

    def get(self, start: bytes) -> Any:
        return self._resolve(super().get(start))

    def _resolve(self, found: Shard | int | None) -> Shard | None:
        return self.by_id[found] if isinstance(found, int) else found


class UnreadShards(Shards):
    by_id: Lazy[Shard]

    def __init__(self, context: Context, durable: Tables) -> None:
        super().__init__(context, durable)
        self.by_id = Lazy(dict(self.by_id))
        self._table: dict[bytes, bytes] | None = None

    def seat(self, seating: Seating, loads: Loads, table: dict[bytes, bytes], now: float) -> None:
        """As if each had been put now. A record reaches `table`, on the disk, when it is made or on `save_unread`."""
        self._seating, self._table, self._seated_at = seating, table, now
        self.by_id.offer(seating.ids, self._make)
        self._by_unique[""].update(seating.in_key_order)
        self._groups[0] = ranges = Ranges()
        ranges.by_start = _ByStart(zip(seating.starts, seating.in_key_order, strict=True))
        ranges.by_start.by_id = self.by_id
        sizes, group = [size >> 20 or 1 for size in seating.sizes], loads.of(wire.GROUP_KEY)
        group.shard_count, group.total_size = len(sizes), sum(sizes)
        for store, its_sizes in seating.by_store(sizes).items():
            loads.put_on(store, wire.GROUP_KEY, seating.held[store], seating.led[store], sum(its_sizes))

    def save_unread(self) -> None:
        """Before another leader reads the disk, and changes it."""
        table, self._table = self._table, None
        if table is not None:
            for id_ in self.by_id.unread:
                table[id_.to_bytes(8, "big")] = records.encode(self._seating[id_].shard)

    def _make(self, id_: int) -> Shard:
        record = records.remembered(self._seating[id_], self._seated_at)
        if self._table is not None:
            self._table[id_.to_bytes(8, "big")] = record.encoded
        return record
