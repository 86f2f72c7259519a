"""Jobs, through the only kind that a real deployment has: the shard pool. Those that remove it come last."""

import dataclasses
import time
from functools import partial

from wireproof_conformance.engine import MAY, MUST, SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import IDS, REFUSALS
from wireproof_conformance.prophet.pool import CAPACITY, running_pool, start_without_a_pool
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import expect_alike, fields_of
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet import MAX_BATCH
from wireproof_protos.prophet.dialects import UNUSED_JOB
from wireproof_protos.prophet.events import EventType

_POOL = (*IDS, "PRO-WAT-001", *REFUSALS)


@requirement(
    "PRO-JOB-001",
    SHOULD,
    "ExecuteJob for a job type that has no processor fails with an error that starts with `missing job processor`.",
    needs=REFUSALS,
    consequence="The caller cannot tell that the server does not run this type of job.",
)
def test_job_without_a_processor(box: Sandbox) -> None:
    with box.peer.tolerating_refusal() as errors:
        box.peer.execute_job(UNUSED_JOB, b"")
    worded = errors and errors[0].startswith("missing job processor")
    expect(errors, "The errors for ExecuteJob of an unused type").to(
        worded, "one that starts with 'missing job processor'"
    )


@requirement(
    "PRO-JOB-004",
    MAY,
    "A shard-pool job creates `capacity` shards with numbered ranges and `unique` values, and replaces each one that "
    "is allocated.",
    impact=Impact.STATEFUL,
    needs=_POOL,
)
def test_pool_fills(box: Sandbox) -> None:
    pool = running_pool(box)

    def expected(number: int) -> dict[str, object]:
        start, end = (pool.prefix + bound.to_bytes(8, "big") for bound in (number, number + 1))
        return {"start": start, "end": end, "unique": f"1-{pool.group}-{number}"}

    names = ("start", "end", "unique")
    first = [fields_of(shard, names) for shard in pool.first_shards]
    expect(first, f"The shards of a pool of {CAPACITY}").to_be([expected(n) for n in range(1, CAPACITY + 1)])
    watch = box.watch(EventType.RESOURCE)
    pool.allocate(box, box.tag)
    replacement = expected(CAPACITY + 1)
    event = watch.first_of(partial(watch.creations, str(replacement["unique"])), "a shard to replace the allocated one")
    expect_alike(fields_of(event.shard, names), replacement, "The replacement")


@requirement(
    "PRO-JOB-005",
    MUST,
    "Where pools are supported, different purposes get different shards and a repeated purpose gets the same "
    "unwritten shard.",
    impact=Impact.STATEFUL,
    needs=_POOL,
    consequence="Two tables share one shard, or a retried allocation leaks one.",
)
def test_purposes(box: Sandbox) -> None:
    pool = running_pool(box)
    purposes = [f"{box.tag}-{number}" for number in range(CAPACITY + 1)]
    shards = [pool.allocate(box, purpose) for purpose in purposes]
    expect(shards, "The shards for different purposes").to(len({0, *shards}) > len(shards), "different shards")
    expect([pool.allocate(box, purpose) for purpose in purposes], "The shards for the same purposes again").to_be(
        shards
    )


@requirement(
    "PRO-JOB-006",
    SHOULD,
    "Where pools are supported, a pool with no ready shard answers success with empty data.",
    impact=Impact.STATEFUL,
    needs=_POOL,
    consequence="A store retries on empty data, and reports an error to its caller.",
)
def test_empty_pool(box: Sandbox) -> None:
    pool = running_pool(box)
    # The real server makes one shard even for a capacity of 0.
    answers = [pool.ask(box, f"{box.tag}-{number}", pool.empty_group) for number in range(4)]
    expect(answers, "Four allocations from a pool of capacity 0").to(None in answers, "empty data for at least one")


@requirement(
    "PRO-JOB-002",
    MUST,
    "Creating an existing job and removing an absent one both succeed and change nothing.",
    impact=Impact.STATEFUL,
    needs=_POOL,
    consequence="Every store creates its application's job when it starts. That call would fail, or reset the pool.",
)
def test_idempotence(box: Sandbox) -> None:
    pool = running_pool(box)
    shard = pool.allocate(box, box.tag)
    watch = box.watch(EventType.RESOURCE)
    elsewhere = dataclasses.replace(pool, prefix=box.key("q"))
    box.peer.create_job(elsewhere.job())
    expect(pool.allocate(box, box.tag), "The shard for a purpose after a second CreateJob").to_be(shard)
    for number in range(CAPACITY + 1):
        pool.allocate(box, f"{box.tag}-{number}")
    watch.wait(lambda: False, 0.1)
    strays = [shard.id for shard in pool.created(watch) if not shard.start.startswith(pool.prefix)]
    expect(strays, "Shards made by the settings of the second CreateJob").to_be([])
    for _ in range(2):
        box.peer.remove_job(pool.job())


@requirement(
    "PRO-JOB-003",
    SHOULD,
    "ExecuteJob fails before CreateJob and after RemoveJob.",
    impact=Impact.STATEFUL,
    needs=_POOL,
    consequence="A job hands out shards although nobody created it, or after it was removed.",
)
def test_execute_needs_the_job(box: Sandbox) -> None:
    pool = running_pool(box)
    expect(pool.refused_before_creation, "Whether ExecuteJob failed before CreateJob").to_be(True)
    pool.ask(box, box.tag)
    box.peer.remove_job(pool.job())
    with box.peer.refusing("ExecuteJob after RemoveJob"):
        pool.ask(box, box.tag)


@requirement(
    "PRO-JOB-007",
    MUST,
    "Where pools are supported, each pool of a job gets its shards, also when there are more pools than a batch holds.",
    impact=Impact.STATEFUL,
    needs=("PRO-JOB-005",),
    launches=True,
    slow=True,
    last=True,
    consequence="Every allocation waits until its caller gives up.",
)
def test_many_pools(box: Sandbox) -> None:
    start_without_a_pool(box)
    groups = {box.new_group() for _ in range(MAX_BATCH + 1)}
    pools = [metapb.ResourcePool(group=group, capacity=1, rangePrefix=box.key("p")) for group in sorted(groups)]
    job = metapb.Job(type=metapb.CreateResourcePool, content=metapb.ResourcePoolJob(pools=pools).SerializeToString())
    watch = box.watch(EventType.RESOURCE)

    def filled() -> int:
        return len(groups & {event.shard.group for event in watch.shard_events() if event.create})

    box.hosts()
    box.peer.create_job(job)
    deadline = time.monotonic() + watch.patience
    while not watch.wait(lambda: filled() == len(groups), 0.5) and time.monotonic() < deadline:
        box.hosts()
    box.peer.remove_job(job)
    expect(filled(), f"The pools, of {len(groups)}, that got a shard within {watch.patience:g} s").to_be(len(groups))
