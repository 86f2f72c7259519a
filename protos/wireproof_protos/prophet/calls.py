"""Prophet's requests as typed methods, for whatever can carry a request and return its reply."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.adapters import Adapter, MetadataError
from wireproof_protos.prophet.bitmaps import decode_ids, encode_ids
from wireproof_protos.prophet.group_keys import encode_group_key

REGISTER = "Register"

MAX_LISTED = 500_000
"""Shards and stores in one init event. No frame has room for this many that are valid."""

MEMBERS: dict[str, str] = {
    member.message_type.name.removesuffix("Req"): member.name
    for member in rpc.Request.DESCRIPTOR.fields
    if member.message_type
}
"""The member of the envelope for each request but Register, by the request's name, such as AllocID."""

TYPES: dict[str, int] = {REGISTER: rpc.TypeRegisterContainer} | {
    name: rpc.Type.Value(f"Type{name}Req") for name in MEMBERS
}
_NAMES = {number: name for name, number in TYPES.items()}


def request(name: str, **fields: Any) -> rpc.Request:
    """The envelope, without an id, around the named request with these fields."""
    members: dict[str, Any] = {"type": TYPES[name], MEMBERS[name]: fields}
    return rpc.Request(**members)


def registration(store_id: int) -> rpc.Request:
    return rpc.Request(type=rpc.TypeRegisterContainer, containerID=store_id)


def name_of(sent: rpc.Request) -> str:
    return _NAMES.get(sent.type, f"type {sent.type}")


@dataclass
class ShardReport:
    """What a shard's leader says in a heartbeat."""

    shard: meta.Shard
    leader: metapb.Replica | None
    term: int = 1
    stats: metapb.ResourceStats = field(default_factory=metapb.ResourceStats)
    pending: Sequence[metapb.Replica] = ()
    down: Sequence[metapb.ReplicaStats] = ()
    group_key: bytes | None = None
    """By default that of the shard's group, without schedule group rules."""

    def heartbeat(self, adapter: Adapter) -> rpc.Request:
        return request(
            "ResourceHeartbeat",
            containerID=self.leader.containerID if self.leader else 0,
            resource=adapter.encode_shard(self.shard),
            term=self.term,
            leader=self.leader,
            downReplicas=self.down,
            pendingReplicas=self.pending,
            stats=self.stats,
            groupKey=encode_group_key(self.shard.group) if self.group_key is None else self.group_key,
        )


@dataclass(frozen=True)
class Snapshot:
    """An init event, by id. `leaders` holds the id of each shard's leading replica, or 0."""

    stores: dict[int, meta.Store]
    shards: dict[int, meta.Shard]
    leaders: dict[int, int]

    @classmethod
    def of(cls, event: rpc.InitEventData, adapter: Adapter) -> "Snapshot":
        if len(event.leaders) != len(event.resources):
            raise MetadataError(f"an init event with {len(event.resources)} shards and {len(event.leaders)} leaders")
        if (listed := len(event.resources) + len(event.containers)) > MAX_LISTED:
            raise MetadataError(f"an init event with {listed:,} entries, more than a frame has room for")
        shards = [adapter.decode_shard(data) for data in event.resources]
        return cls(
            stores={store.id: store for store in map(adapter.decode_store, event.containers)},
            shards={shard.id: shard for shard in shards},
            leaders={shard.id: leader for shard, leader in zip(shards, event.leaders, strict=True)},
        )


class Calls(ABC):
    @property
    @abstractmethod
    def adapter(self) -> Adapter: ...

    @abstractmethod
    def call(self, sent: rpc.Request) -> rpc.Response:
        """The reply. Raises if it is an error."""

    def alloc_id(self) -> int:
        return self.call(request("AllocID")).allocID.id

    def put_store(self, store: meta.Store) -> None:
        self.call(request("PutContainer", container=self.adapter.encode_store(store)))

    def get_store(self, store_id: int) -> tuple[meta.Store, metapb.ContainerStats]:
        found = self.call(request("GetContainer", id=store_id)).getContainer
        return self.adapter.decode_store(found.data), found.stats

    def store_heartbeat(self, stats: metapb.ContainerStats, data: bytes = b"") -> bytes:
        return self.call(request("ContainerHeartbeat", stats=stats, data=data)).containerHeartbeat.data

    def shard_heartbeat(self, report: ShardReport) -> None:
        self.call(report.heartbeat(self.adapter))

    def ask_split(self, shard: meta.Shard, count: int) -> list[rpc.SplitID]:
        asked = request("AskBatchSplit", data=self.adapter.encode_shard(shard), count=count)
        return list(self.call(asked).askBatchSplit.splitIDs)

    def create_destroying(self, shard_id: int, index: int, replicas: Iterable[int], remove_data: bool = False) -> int:
        """Returns a ResourceState, as does `report_destroyed`."""
        asked = request("CreateDestroying", id=shard_id, index=index, replicas=replicas, removeData=remove_data)
        return self.call(asked).createDestroying.state

    def report_destroyed(self, shard_id: int, replica_id: int) -> int:
        """The real server exits if the shard has no destroying record and is not destroyed."""
        return self.call(request("ReportDestroyed", id=shard_id, replicaID=replica_id)).ReportDestroyed.state

    def get_destroying(self, shard_id: int) -> metapb.DestroyingStatus | None:
        found = self.call(request("GetDestroying", id=shard_id)).getDestroying
        return found.status if found.HasField("status") else None

    def create_shards(self, shards: Iterable[meta.Shard], least_replicas: Iterable[int] = ()) -> None:
        """Their ids are announced only to watchers."""
        encoded = [self.adapter.encode_shard(shard) for shard in shards]
        self.call(request("CreateResources", resources=encoded, leastReplicas=least_replicas))

    def remove_shards(self, shard_ids: Iterable[int]) -> None:
        self.call(request("RemoveResources", ids=shard_ids))

    def check_states(self, shard_ids: Iterable[int]) -> tuple[BitMap64, BitMap64]:
        """Those that are destroyed, and those that are being destroyed."""
        found = self.call(request("CheckResourceState", ids=encode_ids(shard_ids))).checkResourceState
        return decode_ids(found.destroyed), decode_ids(found.destroying)

    def put_rule(self, rule: rpc.PlacementRule) -> None:
        self.call(request("PutPlacementRule", rule=rule))

    def applied_rules(self, shard_id: int) -> list[rpc.PlacementRule]:
        return list(self.call(request("GetAppliedRules", resourceID=shard_id)).getAppliedRules.rules)

    def create_job(self, job: metapb.Job) -> None:
        self.call(request("CreateJob", job=job))

    def remove_job(self, job: metapb.Job) -> None:
        self.call(request("RemoveJob", job=job))

    def execute_job(self, job: metapb.Job, data: bytes) -> bytes:
        return self.call(request("ExecuteJob", job=job, data=data)).executeJob.data

    def add_group_rule(self, rule: metapb.ScheduleGroupRule) -> None:
        self.call(request("AddScheduleGroupRule", rule=rule))

    def group_rules(self) -> list[metapb.ScheduleGroupRule]:
        return list(self.call(request("GetScheduleGroupRule")).getScheduleGroupRule.rules)
