"""An outside Prophet's records, rebuilt from its events as a store's router would."""

from collections.abc import Iterable

from sortedcontainers import SortedDict  # type: ignore[import-untyped]

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.adapters import MetadataError
from wireproof_protos.prophet.calls import MAX_LISTED
from wireproof_simulator.worlds.prophet.driver import wire
from wireproof_simulator.worlds.prophet.driver.service import Record, Watcher


class Mirror:
    def __init__(self, watcher: Watcher) -> None:
        self.records: dict[int, Record] = {}
        self._watcher = watcher
        self._running_by_start: SortedDict = SortedDict()

    def start_over(self, records: Iterable[Record]) -> None:
        """From an init event. A shard must not have gone back while we were away either."""
        before, self.records = self.records, {record.shard.id: record for record in records}
        running = (record.shard for record in self.records.values() if record.running)
        self._running_by_start = SortedDict((shard.start, shard.id) for shard in running)
        for id_, record in self.records.items():
            self._tell(before.get(id_), record)

    def is_outdated(self, record: Record) -> bool:
        shard, known = record.shard, self.records.get(record.shard.id)
        if known and (shard.version < known.shard.version or shard.conf_ver < known.shard.conf_ver):
            return True
        return any(other.shard.version > shard.version for other in self._rivals(record))

    def put(self, record: Record) -> None:
        shard = record.shard
        if len(self.records) >= MAX_LISTED:
            raise MetadataError(f"events about more than {MAX_LISTED:,} shards")
        # Nothing announces an eviction.
        for rival in self._rivals(record):
            self._watcher(self._take(rival.shard.id), None)
        old, self.records[shard.id] = self._take(shard.id), record
        if record.running:
            self._running_by_start[shard.start] = shard.id
        self._tell(old, record)

    def remove(self, shard_id: int) -> None:
        self._take(shard_id)

    def _tell(self, old: Record | None, new: Record) -> None:
        if not old or old.shard.epoch != new.shard.epoch:
            self._watcher(old, new)

    def _take(self, shard_id: int) -> Record | None:
        record = self.records.pop(shard_id, None)
        if record and self._running_by_start.get(record.shard.start) == shard_id:
            del self._running_by_start[record.shard.start]
        return record

    def _rivals(self, record: Record) -> list[Record]:
        """The other running shards that claim some of its keys."""
        shard, rivals = record.shard, []
        starts = self._running_by_start.irange(maximum=shard.end or None, inclusive=(True, False), reverse=True)
        for start in starts if record.running else ():
            other = self.records[self._running_by_start[start]]
            if other.shard.end and other.shard.end <= shard.start:
                break
            if other.shard.id != shard.id:
                rivals.append(other)
        return rivals


def record_of(message: meta.Shard, leader: int) -> Record:
    if any(replica.role not in metapb.ReplicaRole.values() for replica in message.replicas):
        raise MetadataError(f"shard {message.id} with a replica whose role does not exist")
    return Record(wire.shard_of(message), leader, message.state not in (metapb.Destroying, metapb.Destroyed))
