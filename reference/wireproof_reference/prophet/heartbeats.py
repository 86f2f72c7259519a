"""Shard heartbeats: which reports are believed, and what believing one changes."""

from operator import attrgetter

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.events import EventType
from wireproof_protos.prophet.group_keys import GROUP_BYTES, group_of
from wireproof_reference.prophet.channels import Channels
from wireproof_reference.prophet.context import Context, Refused
from wireproof_reference.prophet.creation import Creation
from wireproof_reference.prophet.destroying import Destroying
from wireproof_reference.prophet.scheduling.scheduler import Scheduler
from wireproof_reference.prophet.shards import Replica, Shard, Shards, Usage
from wireproof_reference.prophet.stores import Stores
from wireproof_reference.prophet.watchers import Watchers

IMPLAUSIBLE_FLOW = 1 << 50
_GROUP_ZERO = bytes(GROUP_BYTES)
_NO_STATS = metapb.ResourceStats()

_keys = attrgetter("group", "start", "end")
_all_but_usage = attrgetter("encoded", "term", "leader", "group_key", "down", "pending")


class Heartbeats:
    def __init__(
        self,
        context: Context,
        stores: Stores,
        shards: Shards,
        creation: Creation,
        destroying: Destroying,
        scheduler: Scheduler,
        watchers: Watchers,
        channels: Channels,
    ) -> None:
        self._context = context
        self._stores = stores
        self._shards = shards
        self._creation = creation
        self._destroying = destroying
        self._scheduler = scheduler
        self._watchers = watchers
        self._channels = channels

    def accept(self, beat: rpcpb.ResourceHeartbeatReq) -> None:
        data, leader = beat.resource, beat.leader
        message = self._context.adapter.decode_shard(data)
        known = self._shards.by_id.get(message.id)
        # Nearly every heartbeat differs from the one before in its statistics at most.
        if (
            known is not None
            and known.encoded == data
            and known.term == beat.term
            and known.leader.id == leader.id != 0
            and known.leader.store == leader.containerID
            and known.group_key == (beat.groupKey or _GROUP_ZERO)
            and known.state != metapb.Destroyed
            and not (known.down or known.pending or beat.downReplicas or beat.pendingReplicas)
        ):
            self._renew(known, _usage(beat.stats), beat.stats)
        else:
            self.consider(self._read(beat, message), known, beat.stats)

    def accept_record(self, shard: Shard) -> None:
        """As `accept`, for a well-formed heartbeat that has been read already."""
        known = self._shards.by_id.get(shard.id)
        if known and _all_but_usage(known) == _all_but_usage(shard) and not (shard.down or shard.pending):
            self._renew(known, shard.usage, _NO_STATS)
        else:
            self.consider(shard, known, _NO_STATS)

    def _renew(self, known: Shard, usage: Usage, stats: metapb.ResourceStats) -> None:
        if usage != known.usage:
            self._scheduler.update_usage(known, usage)
            self.announce(known, stats)
        self._scheduler.operators.advance(known)

    def consider(self, shard: Shard, known: Shard | None, stats: metapb.ResourceStats) -> None:
        same_keys, rivals, newer = known is not None and _keys(known) == _keys(shard), [], None
        if not (known and same_keys and known.owns_range):
            rivals = [other for other in self._shards.overlapping(shard) if other is not known]
            # A retired shard claims no keys, so successors that have moved on since do not make its report stale.
            if shard.owns_range or not same_keys:
                newer = next((other for other in rivals if self.is_superseded(shard, other)), None)
        if newer or (known and self.is_behind(shard, known)):
            raise Refused(f"resource is stale: resource {shard}, against {newer or known}")
        if self.is_destroyed(shard, known):
            if not self._destroying.keeps_data(shard.id):
                self._channels.push(shard, rpcpb.ResourceHeartbeatRsp(destroyDirectly=True))
        elif known and not self.is_news(shard, known):
            known.term = shard.term
            self._scheduler.operators.advance(known)
        else:
            same_leader = known is not None and known.leader.id == shard.leader.id
            shard.elected_at = known.elected_at if known and same_leader else self._context.now
            self._creation.stop_waiting(shard.id)
            self._shards.put(shard, self.evicted_by(shard, rivals))
            self.announce(shard, stats)
            self._scheduler.operators.advance(shard)

    def is_superseded(self, shard: Shard, overlapped: Shard) -> bool:
        """A deposed leader reports until it hears of the split. Believing it would give keys two owners."""
        return shard.version < overlapped.version

    def is_behind(self, shard: Shard, known: Shard) -> bool:
        return shard.version < known.version or shard.conf_ver < known.conf_ver or shard.term < known.term

    def is_destroyed(self, shard: Shard, known: Shard | None) -> bool:
        return known.state == metapb.Destroyed if known else shard.id in self._shards.destroyed

    def is_news(self, shard: Shard, known: Shard) -> bool:
        return _news(shard) != _news(known)

    def evicted_by(self, shard: Shard, overlapped: list[Shard]) -> list[Shard]:
        return overlapped if shard.owns_range else []

    def announce(self, shard: Shard, stats: metapb.ResourceStats) -> None:
        if self._watchers.by_peer:
            self._watchers.announce_shard(shard.encoded, shard.leader.id)
            event = rpcpb.EventNotify(type=EventType.RESOURCE_STATS, resourceStatsEvent=stats)
            told = event.resourceStatsEvent
            told.approximateSize, _, told.writtenBytes, told.writtenKeys, told.readBytes, told.readKeys = shard.usage
            self._watchers.publish(event)

    def _read(self, beat: rpcpb.ResourceHeartbeatReq, message: meta.Shard) -> Shard:
        leader, encoded = Replica.of(beat.leader), beat.resource
        if leader.store not in self._stores.by_id:
            raise Refused(f"invalid contianer ID {leader.store}, not found")  # The real server's spelling.
        if not message.id:
            raise Refused("invalid request resource, its id is 0")
        if not message.replicas:
            raise Refused("invalid resource, zero resource peer count")
        try:
            group_of(beat.groupKey)
        except ValueError as error:
            raise Refused(f"invalid group key: {error}") from None
        if message.state == metapb.Creating:  # Real stores never clear it, though the shard evidently runs.
            message.state = metapb.Running
            encoded = self._context.adapter.encode_shard(message)
        shard = Shard.of(message, encoded)
        shard.leader = shard.replicas[shard.replicas.index(leader)] if leader in shard.replicas else leader
        shard.term, shard.group_key, shard.usage = beat.term, beat.groupKey or _GROUP_ZERO, _usage(beat.stats)
        if beat.downReplicas:
            shard.down = tuple(sorted((down.replica.id, down.downSeconds) for down in beat.downReplicas))
        if beat.pendingReplicas:
            shard.pending = tuple(sorted(replica.id for replica in beat.pendingReplicas))
        return shard


def _usage(stats: metapb.ResourceStats) -> Usage:
    written_bytes, written_keys = stats.writtenBytes, stats.writtenKeys
    read_bytes, read_keys = stats.readBytes, stats.readKeys
    if written_bytes | written_keys >= IMPLAUSIBLE_FLOW:
        written_bytes = written_keys = 0
    if read_bytes | read_keys >= IMPLAUSIBLE_FLOW:
        read_bytes = read_keys = 0
    return (stats.approximateSize >> 20 or 1, stats.approximateKeys, written_bytes, written_keys, read_bytes, read_keys)


def _news(shard: Shard) -> tuple[object, ...]:
    """What a heartbeat must change for its metadata to be recorded."""
    membership = (shard.conf_ver, len(shard.replicas), shard.leader.id, shard.down, shard.pending)
    return shard.version, shard.state, shard.group_key, shard.usage, membership
