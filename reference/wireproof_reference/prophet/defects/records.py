"""Mistakes about ids, stores, and which shard heartbeats to believe."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_reference.core import Peer
from wireproof_reference.prophet.cluster import Cluster
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.heartbeats import Heartbeats
from wireproof_reference.prophet.ids import Ids
from wireproof_reference.prophet.requests import Requests
from wireproof_reference.prophet.shards import Shard, Shards


@defect("ids-from-zero", "PRO-ID-001")
class IdsFromZero(Ids):
    """Returns the counter before raising it, so a new cluster's first id is 0."""

    def allocate(self) -> int:
        return super().allocate() - 1


@defect("ids-per-connection", "PRO-ID-002")
class IdsPerConnection(Requests):
    """Keeps the id counter in the connection's state."""

    def __init__(self, context: Context, cluster: Cluster) -> None:
        super().__init__(context, cluster)
        self._counters: Counter[Peer] = Counter()

    def alloc_id(self, peer: Peer, request: Request, response: Response) -> None:
        self._counters[peer] += 1
        response.allocID.id = self._counters[peer]


@defect("split-ids-not-reserved", "PRO-ID-004")
class SplitIdsNotReserved(Requests):
    """Numbers the pieces of a split from the counter's value, and forgets to move the counter past them."""

    def ask_batch_split(self, peer: Peer, request: Request, response: Response) -> None:
        ids = self._cluster.ids
        before = ids._last
        super().ask_batch_split(peer, request, response)
        ids._last = before


@defect("first-replica-leads", "PRO-HB-001")
class FirstReplicaLeads(Heartbeats):
    """Takes the first replica of a new shard for its leader."""

    def consider(self, shard: Shard, known: Shard | None, stats: metapb.ResourceStats) -> None:
        super().consider(shard if known else replace(shard, leader=shard.replicas[0]), known, stats)


@defect("epoch-either-higher", "PRO-HB-005", "PRO-HB-006")
class EpochEitherHigher(Heartbeats):
    """Believes a heartbeat if either half of its epoch is higher, whatever the other half says."""

    def is_behind(self, shard: Shard, known: Shard) -> bool:
        return shard.version <= known.version and shard.conf_ver <= known.conf_ver and super().is_behind(shard, known)


@defect("ignores-term", "PRO-HB-007")
class IgnoresTerm(Heartbeats):
    """Compares epochs but not terms, and so believes a deposed leader."""

    def is_behind(self, shard: Shard, known: Shard) -> bool:
        return super().is_behind(replace(shard, term=known.term), known)


@defect("misses-leader-change", "PRO-HB-009")
class MissesLeaderChange(Heartbeats):
    """Does not count a new leader as a change."""

    def is_news(self, shard: Shard, known: Shard) -> bool:
        return super().is_news(replace(shard, leader=known.leader), known)


@defect("misses-conf-change", "PRO-HB-010")
class MissesConfChange(Heartbeats):
    """Watches only the version half of the epoch, and so misses changes of membership."""

    def is_news(self, shard: Shard, known: Shard) -> bool:
        return super().is_news(replace(shard, conf_ver=known.conf_ver, replicas=known.replicas), known)


@defect("last-report-wins", "PRO-HB-011")
class LastReportWins(Heartbeats):
    """Gives a range to whichever shard reported it last, whatever the versions."""

    def is_superseded(self, shard: Shard, overlapped: Shard) -> bool:
        return False


@defect("evicts-only-first", "PRO-HB-012")
class EvictsOnlyFirst(Heartbeats):
    """Evicts only a shard that holds the new one's first key, and not those further on."""

    def evicted_by(self, shard: Shard, overlapped: list[Shard]) -> list[Shard]:
        return [other for other in super().evicted_by(shard, overlapped) if other.start <= shard.start]


@defect("inclusive-end-key", "PRO-HB-014")
class InclusiveEndKey(Shards):
    """Takes a shard's end key for part of its range, so that neighbours overlap."""

    def overlapping(self, shard: Shard) -> list[Shard]:
        wider = replace(shard, end=shard.end and shard.end + b"\0")
        left = [each for each in self.by_id.values() if each.owns_range and each.end and each.end == shard.start]
        return [*(each for each in left if each.group == shard.group), *super().overlapping(wider)]


@defect("eviction-destroys", "PRO-HB-015")
class EvictionDestroys(Shards):
    """Marks an evicted shard as destroyed, which makes stores delete its replicas."""

    def put(self, shard: Shard, evicting: list[Shard]) -> None:
        for other in evicting:
            self.destroy(other.id)
        super().put(shard, [])


@defect("destroying-parent-evicts", "PRO-SPL-006")
class DestroyingParentEvicts(Heartbeats):
    """Lets the Destroying parent of a split evict its children."""

    def evicted_by(self, shard: Shard, overlapped: list[Shard]) -> list[Shard]:
        return overlapped


@defect("revives-destroyed", "PRO-RES-014")
class RevivesDestroyed(Heartbeats):
    """Takes the heartbeat of a destroyed shard for that of a new one."""

    def is_destroyed(self, shard: Shard, known: Shard | None) -> bool:
        return False


@defect("ids-in-blocks", "PRO-ID-003")
class IdsInBlocks(Requests):
    """Gives each connection a block of ids, to spare the counter's lock."""

    @cached_property
    def _blocks(self) -> dict[Peer, list[int]]:
        return {}

    def alloc_id(self, peer: Peer, request: Request, response: Response) -> None:
        if not self._blocks.get(peer):
            self._blocks[peer] = [self._cluster.ids.allocate() for _ in range(100)]
        response.allocID.id = self._blocks[peer].pop(0)


@defect("acknowledges-with-shard-id", "PRO-HB-002")
class AcknowledgesWithShardId(Requests):
    """Names the shard in the acknowledgement of its heartbeat."""

    def resource_heartbeat(self, peer: Peer, request: Request, response: Response) -> None:
        super().resource_heartbeat(peer, request, response)
        response.resourceHeartbeat.resourceID = self._adapter.decode_shard(request.resourceHeartbeat.resource).id


@defect("equal-version-is-stale", "PRO-HB-013")
class EqualVersionIsStale(Heartbeats):
    """Lets a shard take keys only from one of a lower version."""

    def is_superseded(self, shard: Shard, overlapped: Shard) -> bool:
        return shard.version <= overlapped.version


@defect("forgets-term", "PRO-HB-016")
class ForgetsTerm(Heartbeats):
    """Records a term only along with some other change, as MatrixCube does."""

    def consider(self, shard: Shard, known: Shard | None, stats: metapb.ResourceStats) -> None:
        if known and not self.is_news(shard, known):
            shard.term = min(shard.term, known.term)
        super().consider(shard, known, stats)
