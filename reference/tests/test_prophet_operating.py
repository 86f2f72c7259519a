"""What an operator does to a running Prophet."""

import pytest

from reference.tests.prophet_world import World, stores_of
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.calls import request


def test_a_store_that_is_taken_offline_is_emptied_and_buried_also_across_a_restart():
    world = World(balance=False, store_limit=60)
    world.add_stores(4)
    reports = [world.add_shard([1, 2, 3]) for _ in range(3)]

    world.core.cluster.scheduler.take_offline(1)
    world.run(2)
    world.restart()
    world.run(9)
    world.wait(2)

    assert [stores_of(report) for report in reports] == [[2, 3, 4]] * 3
    assert world.get_store(1)[0].state == metapb.Tombstone


def test_a_store_is_not_buried_while_a_shard_that_has_split_lies_on_it():
    world = World(balance=False)
    world.add_stores(4)
    world.add_shard([1, 2, 3], state=metapb.Destroying)

    world.core.cluster.scheduler.take_offline(1)
    world.run(30)

    assert world.get_store(1)[0].state == metapb.Offline


@pytest.mark.parametrize(
    ("record", "pieces", "state"),
    [
        ({}, [(b"a", b"m"), (b"m", b"z")], metapb.Tombstone),
        ({}, [(b"", b"")], metapb.Tombstone),
        ({"removeData": True}, [], metapb.Tombstone),
        ({}, [(b"a", b"m")], metapb.Offline),
        ({}, [(b"m", b"z")], metapb.Offline),
        ({}, [(b"a", b"c"), (b"m", b"z")], metapb.Offline),
        (None, [(b"a", b"m"), (b"m", b"z")], metapb.Offline),
    ],
)
def test_a_replica_that_never_reports_its_end_does_not_hold_up_a_drain(record, pieces, state):
    world = World(balance=False)
    world.add_stores(4)
    parent = world.add_shard([1, 2, 3], start=b"a", end=b"z", state=metapb.Destroying).shard
    for start, end in pieces:
        world.add_shard([2, 3, 4], start=start, end=end, epoch={"version": 3, "confVer": 1})
    if record is not None:
        replicas = [replica.id for replica in parent.replicas]
        world.call(request("CreateDestroying", id=parent.id, index=9, replicas=replicas, **record))

    world.core.cluster.scheduler.take_offline(1)
    world.wait(30)

    assert world.get_store(1)[0].state == state


def test_a_higher_store_limit_holds_for_the_shards_that_already_wait():
    world = World(balance=False, store_limit=0.1)
    world.add_stores(4)
    for _ in range(5):
        world.add_shard([2, 1, 3])
    scheduler = world.core.cluster.scheduler
    scheduler.take_offline(1)
    world.run(20)
    before = world.replica_counts()[1]

    scheduler.reconfigure(world.settings.model_copy(update={"store_limit": 60}))
    world.run(9)

    assert (before, world.replica_counts()[1]) == (4, 0)
