"""Mistakes in what watchers are told."""

from functools import cached_property

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_protos.prophet.events import ALL_EVENTS, EventType
from wireproof_reference.core import Peer
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.heartbeats import Heartbeats
from wireproof_reference.prophet.requests import Requests
from wireproof_reference.prophet.shards import Shard
from wireproof_reference.prophet.transport import Connection
from wireproof_reference.prophet.watchers import Watchers


@defect("seq-from-one", "PRO-WAT-001")
class SeqFromOne(Requests):
    """Counts a watcher's events from 1."""

    def create_watcher(self, peer: Peer, request: Request, response: Response) -> None:
        super().create_watcher(peer, request, response)
        response.event.seq = self._cluster.watchers.by_peer[peer].seq = 1


@defect("init-without-stores", "PRO-WAT-002")
class InitWithoutStores(Requests):
    """Leaves the stores out of the init event."""

    def create_watcher(self, peer: Peer, request: Request, response: Response) -> None:
        super().create_watcher(peer, request, response)
        if response.event.HasField("initEvent"):
            response.event.initEvent.ClearField("containers")


@defect("init-leaders-are-stores", "PRO-WAT-003")
class InitLeadersAreStores(Requests):
    """Lists each leader's store id in the init event, where its replica id belongs."""

    def create_watcher(self, peer: Peer, request: Request, response: Response) -> None:
        super().create_watcher(peer, request, response)
        if response.event.HasField("initEvent"):
            response.event.initEvent.leaders[:] = [shard.leader.store for shard in self._cluster.shards.by_id.values()]


@defect("seq-counts-masked-events", "PRO-WAT-005")
class SeqCountsMaskedEvents(Watchers):
    """Raises a watcher's sequence number for events that its mask holds back."""

    def publish(self, event: rpcpb.EventNotify) -> None:
        super().publish(event)
        for watcher in self.by_peer.values():
            watcher.seq += not watcher.mask & event.type


@defect("stats-event-without-payload", "PRO-WAT-006")
class StatsEventWithoutPayload(Watchers):
    """Announces that a shard's statistics have changed, and leaves them out."""

    def publish(self, event: rpcpb.EventNotify) -> None:
        event.ClearField("resourceStatsEvent")
        super().publish(event)


@defect("ignores-mask", "PRO-WAT-007")
class IgnoresMask(Watchers):
    """Sends every event to every watcher."""

    def add(self, peer: Peer, mask: int) -> None:
        super().add(peer, ALL_EVENTS)


@defect("event-leader-is-store", "PRO-WAT-008")
class EventLeaderIsStore(Heartbeats):
    """Names the leader's store in a resource event, where its replica id belongs."""

    def announce(self, shard: Shard, stats: metapb.ResourceStats) -> None:
        leader = shard.leader
        shard.leader = leader._replace(id=leader.store)
        super().announce(shard, stats)
        shard.leader = leader


@defect("events-newest-first", "PRO-WAT-009")
class EventsNewestFirst(Watchers):
    """Gathers events for a moment, and then pops them off the end of the list."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._gathered: list[rpcpb.EventNotify] = []

    def publish(self, event: rpcpb.EventNotify) -> None:
        self._gathered.append(event)
        self._context.after("notify", 0.1, self._notify)

    def _notify(self) -> None:
        while self._gathered:
            super().publish(self._gathered.pop())


@defect("no-container-events", "PRO-WAT-011")
class NoContainerEvents(Watchers):
    """Never announces a new store, so that running clients cannot route to it."""

    def publish(self, event: rpcpb.EventNotify) -> None:
        if event.type != EventType.CONTAINER:
            super().publish(event)


@defect("keeps-watchers-as-follower", "PRO-WAT-014")
class KeepsWatchersAsFollower(Watchers):
    """Leaves watcher connections open after stepping down, where they hear nothing more."""

    def close_all(self) -> None:
        pass


@defect("always-sends-init", "PRO-WAT-004")
class AlwaysSendsInit(Requests):
    """Begins every subscription with the whole cluster, whatever the mask."""

    def create_watcher(self, peer: Peer, request: Request, response: Response) -> None:
        request.createWatcher.flag |= EventType.INIT
        super().create_watcher(peer, request, response)


@defect("announces-every-heartbeat", "PRO-WAT-010")
class AnnouncesEveryHeartbeat(Heartbeats):
    """Passes every heartbeat on to the watchers, changed or not."""

    def accept(self, beat: rpcpb.ResourceHeartbeatReq) -> None:
        message = self._context.adapter.decode_shard(beat.resource)
        self.consider(self._read(beat, message), self._shards.by_id.get(message.id), beat.stats)

    def is_news(self, shard: Shard, known: Shard) -> bool:
        return True


@defect("announces-old-stats", "PRO-WAT-012")
class AnnouncesOldStats(Watchers):
    """Builds a container-stats event before it has saved the heartbeat, so from the one before."""

    @cached_property
    def _saved(self) -> dict[int, metapb.ContainerStats]:
        return {}

    def publish(self, event: rpcpb.EventNotify) -> None:
        if event.type == EventType.CONTAINER_STATS:
            stats = event.containerStatsEvent
            old = self._saved.get(stats.containerID, metapb.ContainerStats(containerID=stats.containerID))
            self._saved[stats.containerID] = stats
            event = rpcpb.EventNotify(type=event.type, containerStatsEvent=old)
        super().publish(event)


@defect("announces-size-in-bytes", "PRO-WAT-013")
class AnnouncesSizeInBytes(Watchers):
    """Gives a shard's size in bytes, as its heartbeat does."""

    def publish(self, event: rpcpb.EventNotify) -> None:
        if event.type == EventType.RESOURCE_STATS:
            event.resourceStatsEvent.approximateSize <<= 20
        super().publish(event)


@defect("unbounded-init-event", "PRO-WAT-015")
class UnboundedInitEvent(Connection):
    """Holds only what it reads to the frame limit, as MatrixCube does."""

    def encode(self, response: Response) -> bytes:
        body = response.SerializeToString()
        return len(body).to_bytes(4, "big") + body
