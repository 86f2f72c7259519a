"""Mistakes in how shards are created and removed."""

import contextlib
from collections.abc import Mapping, Sequence, Sized

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_protos.prophet import MAX_BATCH
from wireproof_reference.core import Peer
from wireproof_reference.prophet.context import Refused
from wireproof_reference.prophet.creation import Creation
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.heartbeats import Heartbeats
from wireproof_reference.prophet.requests import Requests
from wireproof_reference.prophet.shards import Shard
from wireproof_reference.prophet.watchers import Watchers


@defect("create-drops-data", "PRO-RES-001")
class CreateDropsData(Creation):
    """Leaves the application's data out of a shard that it creates."""

    def number(self, message: meta.Shard) -> None:
        message.ClearField("data")
        super().number(message)


@defect("no-initial-members", "PRO-RES-002")
class NoInitialMembers(Creation):
    """Does not mark a created shard's replicas as initial members, so they never form a group."""

    def number(self, message: meta.Shard) -> None:
        for replica in message.replicas:
            replica.initialMember = False
        super().number(message)


@defect("announces-once", "PRO-RES-004", slow=True)
class AnnouncesOnce(Creation):
    """Never repeats a create event, so a store that missed it never starts the replica."""

    def announce_later(self) -> None:
        pass


@defect("unique-ignores-waiting", "PRO-RES-006")
class UniqueIgnoresWaiting(Creation):
    """Looks for a `unique` only among running shards, so a retried request makes a second one."""

    def with_unique(self, unique: str) -> int | None:
        return self._shards.with_unique(unique)


@defect("batch-limit-off-by-one", "PRO-RES-007")
class BatchLimitOffByOne(Requests):
    """Refuses a batch of exactly the limit."""

    def limit_batch(self, verb: str, batch: Sized) -> None:
        if len(batch) >= MAX_BATCH:
            raise Refused(f"exceed the maximum batch size of {verb} resources")


@defect("removal-not-flagged", "PRO-RES-011")
class RemovalNotFlagged(Watchers):
    """Announces a removed shard by its state alone, without the flag that stores act on."""

    def announce_shard(self, encoded: bytes, leader: int = 0, *, removed: bool = False, create: bool = False) -> None:
        super().announce_shard(encoded, leader, create=create)


@defect("create-keeps-version", "PRO-RES-003")
class CreateKeepsVersion(Creation):
    """Keeps the version that the caller left in a shard to create."""

    def number(self, message: meta.Shard) -> None:
        version = message.epoch.version
        super().number(message)
        message.epoch.version = version


@defect("announces-for-ever", "PRO-RES-005", slow=True)
class AnnouncesForEver(Creation):
    """Never takes a created shard off the list of those that wait."""

    def stop_waiting(self, id_: int) -> None:
        pass


@defect("no-batch-limit", "PRO-RES-008")
class NoBatchLimit(Requests):
    """Takes a batch of any size."""

    def limit_batch(self, verb: str, batch: Sized) -> None:
        pass


@defect("discards-given-replicas", "PRO-RES-009")
class DiscardsGivenReplicas(Creation):
    """Silently replaces the replicas that a shard to create already lists."""

    def create(self, wanted: Sequence[meta.Shard], least_replicas: Sequence[int]) -> None:
        for message in wanted:
            del message.replicas[:]
        super().create(wanted, least_replicas)


@defect("settles-for-fewer-replicas", "PRO-RES-010")
class SettlesForFewerReplicas(Creation):
    """Creates a shard with as many replicas as it finds stores for."""

    def place(self, shard: Shard, least: int) -> list[metapb.Replica]:
        for count in range(sum(rule.count for rule in self._rules.applied_to(shard)), 0, -1):
            with contextlib.suppress(Refused):
                return super().place(shard, count)
        return super().place(shard, least)


@defect("second-removal-refused", "PRO-RES-012")
class SecondRemovalRefused(Requests):
    """Takes a shard that it has removed for an unknown one, so a retry fails."""

    def remove_resources(self, peer: Peer, request: Request, response: Response) -> None:
        if any(id_ not in self._cluster.shards.by_id for id_ in request.removeResources.ids):
            raise Refused("resource not found in prophet")
        super().remove_resources(peer, request, response)


@defect("removes-one-by-one", "PRO-RES-013")
class RemovesOneByOne(Requests):
    """Removes each shard of a batch before it looks at the next."""

    def remove_resources(self, peer: Peer, request: Request, response: Response) -> None:
        self.limit_batch("remove", request.removeResources.ids)
        for id_ in request.removeResources.ids:
            super().remove_resources(peer, Request(removeResources=rpcpb.RemoveResourcesReq(ids=[id_])), response)


@defect("refuses-removed-shards", "PRO-RES-015")
class RefusesRemovedShards(Heartbeats):
    """Answers the heartbeat of a destroyed shard with an error, which no store reads."""

    def is_destroyed(self, shard: Shard, known: Shard | None) -> bool:
        if super().is_destroyed(shard, known):
            raise Refused(f"resource {shard.id} is destroyed")
        return False


@defect("unique-ignores-batch", "PRO-RES-016")
class UniqueIgnoresBatch(Creation):
    """Compares each `unique` with the shards from before the batch only, as MatrixCube does."""

    _before: Mapping[str, int | None] = {}

    def create(self, wanted: Sequence[meta.Shard], least_replicas: Sequence[int]) -> None:
        self._before = {message.unique: Creation.with_unique(self, message.unique) for message in wanted}
        for message, least in zip(wanted, least_replicas, strict=False):
            super().create([message], [least])
        self._before = {}

    def with_unique(self, unique: str) -> int | None:
        return self._before[unique] if unique in self._before else super().with_unique(unique)


@defect("stays-creating", "PRO-RES-017")
class StaysCreating(Heartbeats):
    """Corrects the state Creating in its events, but keeps the heartbeat's own bytes, as MatrixCube does."""

    def accept(self, beat: rpcpb.ResourceHeartbeatReq) -> None:
        super().accept(beat)
        message = self._context.adapter.decode_shard(beat.resource)
        if message.state == metapb.Creating and (known := self._shards.by_id.get(message.id)):
            known.encoded = beat.resource
