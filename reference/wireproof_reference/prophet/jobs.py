"""Jobs. The only one with a processor is the shard pool, which keeps empty shards ready to be handed out."""

import struct
from dataclasses import dataclass

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet import MAX_BATCH
from wireproof_protos.prophet.adapters import parse
from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context, Refused, rows
from wireproof_reference.prophet.creation import Creation
from wireproof_reference.prophet.shards import Shards

TABLE = "jobs"
PROGRESS_TABLE = "pool progress"
ALLOCATIONS_TABLE = "pool allocations"

MAX_POOLED_SHARDS = 10_000
TOP_UP_SECONDS = 0.02
RETRY_SECONDS = 1.0
SWEEP_SECONDS = 60.0

_PROGRESS = struct.Struct(">QQ")


@dataclass
class Progress:
    created: int = 0
    allocated: int = 0


class Jobs:
    def __init__(self, context: Context, durable: Tables, shards: Shards, creation: Creation) -> None:
        self._context = context
        self._shards = shards
        self._creation = creation
        self._pools: dict[int, metapb.ResourcePool] | None = None
        # Progress outlives its job, or a pool made again would hand out shards that are in use.
        self._progress = {group: Progress(*_PROGRESS.unpack(data)) for group, data in rows(durable, PROGRESS_TABLE)}
        saved = durable.get(ALLOCATIONS_TABLE, {})
        self._allocations = {key: meta.AllocatedShard.FromString(data) for key, data in saved.items()}
        for _, content in rows(durable, TABLE):
            self._start(metapb.ResourcePoolJob.FromString(content))

    def create(self, job: metapb.Job) -> None:
        _require_processor(job)
        if self._pools is None:
            content = parse(metapb.ResourcePoolJob, job.content)
            if sum(pool.capacity for pool in content.pools) > MAX_POOLED_SHARDS:
                raise Refused(f"the pools hold more than the limit of {MAX_POOLED_SHARDS} shards")
            self._context.persist(TABLE, job.type, job.content)
            self._start(content)

    def remove(self, job: metapb.Job) -> None:
        _require_processor(job)
        if self._pools is not None:
            self._pools = None
            self._context.persist(TABLE, job.type, None)

    def execute(self, job: metapb.Job, data: bytes) -> bytes:
        _require_processor(job)
        if self._pools is None:
            raise Refused(f"missing job for type {job.type}, the job maybe not created or started")
        if not data:
            raise Refused("error execute data")
        command = parse(meta.ShardsPoolCmd, data)
        if command.type != meta.AllocShard:
            raise Refused(f"invalid execute cmd {command.type}")
        if not command.HasField("alloc"):
            raise Refused("invalid execute cmd: alloc is missing")
        if command.alloc.group not in self._pools:
            raise Refused(f"missing shard pool for group {command.alloc.group}")
        allocated = self.allocate(command.alloc.group, command.alloc.purpose)
        return allocated.SerializeToString() if allocated else b""

    def allocate(self, group: int, purpose: bytes) -> meta.AllocatedShard | None:
        key, progress = group.to_bytes(8, "big") + purpose, self._progress[group]
        while key not in self._allocations and progress.allocated < progress.created:
            progress.allocated += 1
            self._save_progress(group)
            self._context.after("top up", TOP_UP_SECONDS, self._top_up)
            if id_ := self._creation.with_unique(_unique(group, progress.allocated)):  # Else it has been removed.
                self._allocations[key] = meta.AllocatedShard(
                    shardID=id_, allocatedAt=progress.allocated, purpose=purpose
                )
                self._context.persist(ALLOCATIONS_TABLE, key, self._allocations[key].SerializeToString())
        return self._allocations.get(key)

    def _start(self, content: metapb.ResourcePoolJob) -> None:
        self._pools = {pool.group: pool for pool in content.pools}
        for group in self._pools:
            self._progress.setdefault(group, Progress())
        self._context.after("top up", TOP_UP_SECONDS, self._top_up)
        self._context.after("sweep pools", SWEEP_SECONDS, self._sweep)

    def _top_up(self) -> None:
        for group, pool in (self._pools or {}).items():
            progress = self._progress[group]
            last = min(progress.allocated + pool.capacity, progress.created + MAX_BATCH)
            if shards := [_pooled_shard(pool, number) for number in range(progress.created + 1, last + 1)]:
                try:
                    self._creation.create(shards, [0] * len(shards))
                except Refused:
                    self._context.after("top up", RETRY_SECONDS, self._top_up)
                else:
                    progress.created = last
                    self._save_progress(group)
                    self._context.after("top up", TOP_UP_SECONDS, self._top_up)

    def _sweep(self) -> None:
        """A purpose is remembered so that its caller can ask again. Once it has written, it will not."""
        for key, allocated in list(self._allocations.items()):
            shard = self._shards.by_id.get(allocated.shardID)
            if (shard and shard.keys_written) or allocated.shardID in self._shards.destroyed:
                del self._allocations[key]
                self._context.persist(ALLOCATIONS_TABLE, key, None)
        if self._pools is not None:
            self._context.after("sweep pools", SWEEP_SECONDS, self._sweep)

    def _save_progress(self, group: int) -> None:
        progress = self._progress[group]
        self._context.persist(PROGRESS_TABLE, group, _PROGRESS.pack(progress.created, progress.allocated))


def _require_processor(job: metapb.Job) -> None:
    if job.type != metapb.CreateResourcePool:
        raise Refused(f"missing job processor for type {job.type}")


def _unique(group: int, number: int) -> str:
    return f"{metapb.CreateResourcePool}-{group}-{number}"


def _pooled_shard(pool: metapb.ResourcePool, number: int) -> meta.Shard:
    start, end = (pool.rangePrefix + each.to_bytes(8, "big") for each in (number, number + 1))
    return meta.Shard(group=pool.group, start=start, end=end, unique=_unique(pool.group, number))
