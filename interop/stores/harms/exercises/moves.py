"""Stores are drained."""

from interop.stores.harms.stage import NEVER_DOWN, Stage, exercise
from interop.stores.nodes import Node


def _drain(stage: Stage, store: Node) -> None:
    stage.prophet.drain(store.id)

    def has_left() -> bool:
        return any(store.id not in shard["voters"] and len(shard["voters"]) == 3 for shard in stage.cluster.shards())

    stage.cluster.until(has_left, "a drained store is never emptied")


@exercise()
def drain_leader(stage: Stage) -> None:
    """The store of a shard's leader is drained."""
    leader = stage.begin()["leader"]
    stage.cluster.add_stores("d")
    _drain(stage, leader)
    stage.read_everywhere()


@exercise(max_down_time=NEVER_DOWN)
def drain_beside_a_crash(stage: Stage) -> None:
    """A store is drained just after another has crashed."""
    crashed, drained = stage.followers(stage.begin())
    stage.cluster.add_stores("d")
    crashed.kill()
    stage.prophet.drain(drained.id)
    stage.cluster.wait(8)
    stage.ledger.write(stage.ledger.new_keys(1))


@exercise(max_down_time=NEVER_DOWN)
def drain_across_an_election(stage: Stage) -> None:
    """A store is drained just as the shard's leader is cut off from its followers."""
    shard = stage.begin()
    stage.cluster.add_stores("d")
    stage.cluster.wait(1)
    stage.cluster.isolate(shard["leader"])
    stage.prophet.drain((drained := stage.followers(shard)[0]).id)
    stage.cluster.until(lambda: stage.other_leader(shard["leader"]), "no new leader is elected")
    stage.cluster.isolate()
    _drain(stage, drained)


@exercise()
def half_open_connections(stage: Stage) -> None:
    """The stores' connections break without Prophet seeing it. Then a store is drained."""
    follower = stage.followers(stage.begin())[0]
    stage.relay.abandon_connections()
    stage.cluster.add_stores("d")
    _drain(stage, follower)
