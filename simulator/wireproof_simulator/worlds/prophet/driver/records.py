"""The stores' values as the reference's records, and back, without the messages between them."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_reference.prophet import shards
from wireproof_simulator.worlds.prophet.driver import wire
from wireproof_simulator.worlds.prophet.driver.service import Record
from wireproof_simulator.worlds.prophet.raft.shard import Beat, Shard, member_from

_record_from = partial(tuple.__new__, Record)
_shard_from = partial(tuple.__new__, Shard)
_NOT_MERGED = Shard(0, b"", b"", ())[6:]


def heard(beat: Beat, sent: float, known: shards.Shard | None) -> shards.Shard:
    """What the core would read from the heartbeat. An epoch has one content, so `known` can lend that."""
    shard = beat.shard
    if known and known.version == shard.version and known.conf_ver == shard.conf_ver:
        record = _record_of(beat, known.replicas, known.encoded)
    else:
        record = _record_of(beat, _replicas(shard), encode(shard))
    if beat.down:
        record.down = tuple(sorted([(member.id, math.ceil(sent - heard_at)) for member, heard_at in beat.down]))
    if beat.pending:
        record.pending = tuple(sorted([member.id for member in beat.pending]))
    return record


def remembered(beat: Beat, now: float) -> shards.Shard:
    """Of a shard at the start."""
    record = heard(beat, now, None)
    record.elected_at = now
    return record


def encode(shard: Shard) -> bytes:
    return wire.shard_message(shard).SerializeToString()


def _replicas(shard: Shard) -> tuple[shards.Replica, ...]:
    return tuple([shards.replica_from((id_, store, role, False)) for id_, store, role in shard.members])


def _record_of(beat: Beat, replicas: tuple[shards.Replica, ...], encoded: bytes) -> shards.Shard:
    shard, leader = beat.shard, replicas[beat.shard.members.index(beat.leader)]
    state = metapb.Destroying if shard.retired_at else metapb.Running
    record = shards.Shard(
        shard.id, 0, shard.start, shard.end, shard.version, shard.conf_ver, state, replicas, "", (), encoded,
        wire.GROUP_KEY, leader, beat.term,
    )  # fmt: skip
    record.usage = _usage(beat.size >> 20 or 1)
    return record


@lru_cache(maxsize=1024)
def _usage(mebibytes: int) -> shards.Usage:
    return mebibytes, 0, 0, 0, 0, 0


def record(known: shards.Shard) -> Record:
    members = tuple([member_from(replica[:3]) for replica in known.replicas])
    shard = _shard_from((known.id, known.start, known.end, members, known.version, known.conf_ver, *_NOT_MERGED))
    return _record_from((shard, known.leader.id, known.owns_range, known.term))


class View(Mapping[int, Record]):
    def __init__(self, by_id: Mapping[int, shards.Shard]) -> None:
        self._by_id = by_id

    def __getitem__(self, id_: int) -> Record:
        return record(self._by_id[id_])

    def __iter__(self) -> Iterator[int]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)
