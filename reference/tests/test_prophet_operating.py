"""What an operator does to a running Prophet."""

from reference.tests.prophet_world import World, stores_of
from wireproof_protos.pb import prophet_metapb as metapb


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
