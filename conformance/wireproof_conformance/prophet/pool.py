"""The shard pool job. A cluster has only one, and the real server keeps its first settings, so a run shares it."""

import time
from dataclasses import dataclass

from wireproof_conformance.engine import Failed, NotRun, Unsupported
from wireproof_conformance.prophet.link import NeedsAnEmptyServer
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.session import ProphetSession
from wireproof_conformance.prophet.watch import Watch
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.adapters import MetadataError, parse
from wireproof_protos.prophet.events import EventType

CAPACITY = 2


@dataclass
class Pool:
    group: int
    prefix: bytes
    empty_group: int
    """That of a second pool, of capacity 0."""
    refused_before_creation: bool = False
    first_shards: tuple[meta.Shard, ...] = ()

    def job(self) -> metapb.Job:
        pools = [
            metapb.ResourcePool(group=self.group, capacity=CAPACITY, rangePrefix=self.prefix),
            metapb.ResourcePool(group=self.empty_group, capacity=0, rangePrefix=self.prefix),
        ]
        return metapb.Job(
            type=metapb.CreateResourcePool, content=metapb.ResourcePoolJob(pools=pools).SerializeToString()
        )

    def ask(self, box: Sandbox, purpose: str, group: int | None = None) -> meta.AllocatedShard | None:
        """None if no shard is ready."""
        wanted = meta.ShardsPoolAllocCmd(group=group or self.group, purpose=purpose.encode())
        command = meta.ShardsPoolCmd(type=meta.AllocShard, alloc=wanted)
        data = box.peer.execute_job(metapb.Job(type=metapb.CreateResourcePool), command.SerializeToString())
        try:
            return parse(meta.AllocatedShard, data) if data else None
        except MetadataError as error:
            raise Failed("The data from ExecuteJob", expected="a meta.AllocatedShard", received=str(error)) from None

    def allocate(self, box: Sandbox, purpose: str) -> int:
        """The id of the shard, once the pool has one."""
        deadline = time.monotonic() + box.session.event_patience
        while (allocated := self.ask(box, purpose)) is None:
            if time.monotonic() > deadline:
                waited = f"none within {box.session.event_patience:g} s"
                raise Failed(f"The shard for the purpose {purpose!r}", expected="one from the pool", received=waited)
            box.hosts()
            box.peer.listen(0.2)
        return allocated.shardID

    def created(self, watch: Watch) -> list[meta.Shard]:
        shards = {event.shard.id: event.shard for event in watch.shard_events() if event.create}
        return sorted((shard for shard in shards.values() if shard.group == self.group), key=lambda shard: shard.start)


def running_pool(box: Sandbox) -> Pool:
    pool = box.session.shared(_create)
    box.hosts()
    box.peer.create_job(pool.job())
    return pool


def _create(session: ProphetSession) -> Pool:
    with Sandbox(session) as box:
        pool = Pool(box.group, box.key("p"), box.new_group())
        if session.used:
            _require_no_pool(box)
        with box.peer.tolerating_refusal() as errors:
            pool.ask(box, "too early")
        pool.refused_before_creation = bool(errors)
        watch = box.watch(EventType.RESOURCE)
        box.hosts()
        with box.peer.tolerating_refusal() as errors:
            box.peer.create_job(pool.job())
        if errors:
            raise Unsupported(f"The server has no shard pool: CreateJob was refused with {errors[0][:200]!r}.")
        deadline = time.monotonic() + session.event_patience
        while not watch.wait(lambda: len(pool.created(watch)) >= CAPACITY, 0.5) and time.monotonic() < deadline:
            box.hosts()
        pool.first_shards = tuple(pool.created(watch))
        if session.used and not pool.first_shards:
            box.peer.remove_job(pool.job())
            raise NeedsAnEmptyServer("The pool made no shard, perhaps as the server keeps the settings of an old one.")
        return pool


def _require_no_pool(box: Sandbox) -> None:
    """Asked without a command, since one for a group that an existing pool lacks makes the real server panic."""
    with box.peer.tolerating_refusal() as errors:
        box.peer.execute_job(metapb.Job(type=metapb.CreateResourcePool), b"")
    if not errors or not errors[0].startswith("missing job"):
        raise NeedsAnEmptyServer("The server may have a shard pool already, and a cluster can have only one.")


def start_without_a_pool(box: Sandbox) -> None:
    """For a check with a pool job of its own.

    The real server keeps its first pool's settings for good, so it is started again on an empty folder.
    """
    box.session.shared(_create)  # It ends the check if pools are not supported.
    target = box.run.command
    folder = target.folder / f"for-{box.run.requirement_id}"
    folder.mkdir()
    target.placeholders["{dir}"] = folder
    try:
        box.session.revive()
    except InputError:
        # In a container the folder is not there yet, and not every server makes it.
        del target.placeholders["{dir}"]
        box.session.revive()
    box.peer = box.connect()
    if box.init_event().containers:
        raise NotRun(
            "This check needs a second start of the server, with no state.",
            option="--exec with the server's state in {dir}",
        )
