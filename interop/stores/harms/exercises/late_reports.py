"""Reports that come late."""

from collections.abc import Callable

from interop.stores.harms.stage import NEVER_DOWN, Harm, Stage, exercise
from interop.stores.nodes import Node
from interop.stores.relay import is_heartbeat, never
from wireproof_protos.pb import prophet_meta as meta


def _read_past_old_leader(stage: Stage, old: Node, meanwhile: Callable[[], object]) -> None:
    stage.hold_heartbeats_of(old)
    old.kill()
    stage.cluster.until(lambda: stage.other_leader(old), "no new leader is elected")
    meanwhile()
    stage.read_everywhere()
    _read_after_late_heartbeats_of(stage, old)


def _read_after_late_heartbeats_of(stage: Stage, old: Node) -> None:
    stage.relay.holds = lambda store, request: store != old.id and is_heartbeat(request)
    stage.cluster.wait(2)
    try:
        stage.read_everywhere()
    except TimeoutError:
        raise Harm("keys cannot be read until the true leader's next heartbeat arrives") from None


@exercise(max_down_time=NEVER_DOWN)
def deposed_leader(stage: Stage) -> None:
    """A dead leader's last heartbeats arrive after its successor's first, whose next ones are delayed."""
    _read_past_old_leader(stage, stage.begin()["leader"], lambda: None)


@exercise(max_down_time=NEVER_DOWN)
def leader_in_between(stage: Stage) -> None:
    """The same, but the dead one led between two terms of another, and Prophet has only heard of the other."""
    cluster, first = stage.cluster, stage.begin()["leader"]
    cluster.wait(5)
    stage.relay.holds = lambda store, request: store != first.id and is_heartbeat(request)
    between = leader = _depose(stage, first)
    while leader is not first:
        leader = _depose(stage, leader)
    cluster.wait(1)
    between.kill()
    _read_after_late_heartbeats_of(stage, between)


def _depose(stage: Stage, leader: Node) -> Node:
    stage.cluster.isolate(leader)
    successor = stage.cluster.until(lambda: stage.other_leader(leader), "no new leader is elected")
    stage.cluster.isolate()
    stage.cluster.wait(2)
    return successor


@exercise(max_down_time=NEVER_DOWN)
def late_parent(stage: Stage) -> None:
    """As deposed-leader, but the shard has split in between."""

    def outgrow() -> None:
        stage.overfill()
        stage.cluster.until(lambda: len(stage.cluster.shards()) > 1, "a full shard never splits")

    _read_past_old_leader(stage, stage.begin()["leader"], outgrow)


@exercise(max_down_time=NEVER_DOWN)
def unreported_pieces(stage: Stage) -> None:
    """The first heartbeats after a split are delayed, while the other stores check their shards' states."""
    stage.begin()
    stage.relay.holds = lambda _, request: (
        is_heartbeat(request) and meta.Shard.FromString(request.resourceHeartbeat.resource).epoch.version > 1
    )
    stage.ledger.offer(stage.ledger.new_keys(32))
    stage.cluster.until(lambda: stage.relay.held, "a full shard never splits")
    stage.cluster.wait(8)
    stage.relay.holds = never
    stage.cluster.until_whole("the pieces of a split lose their replicas", at_least=2)
    stage.read_everywhere()


@exercise(max_down_time=NEVER_DOWN)
def split_while_down(stage: Stage) -> None:
    """A shard splits while one of its stores is down."""
    follower = stage.followers(stage.begin())[0]
    follower.kill()
    stage.overfill()
    stage.cluster.until(lambda: len(stage.cluster.shards()) > 1, "a full shard never splits")
    stage.cluster.start(follower)
    stage.cluster.until_whole("a store that missed a split never catches up", at_least=2)
    stage.read_everywhere()


@exercise()
def return_after_a_split(stage: Stage) -> None:
    """A store returns when a shard has split without it, and the parent is gone."""
    follower = stage.followers(stage.begin())[0]
    follower.kill()
    stage.overfill()
    stage.cluster.until(lambda: len(stage.cluster.shards()) > 1, "a full shard never splits")
    stage.see_parents_go()
    stage.cluster.start(follower)
    stage.cluster.until_whole("a store that missed a split never catches up", at_least=2)
    stage.read_everywhere()
