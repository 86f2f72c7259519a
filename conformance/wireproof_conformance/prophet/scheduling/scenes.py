"""Scenes whose commands several checks review. Each lets the scheduler take one shard through a whole change."""

import dataclasses

from wireproof_conformance.prophet.scheduling.cast import PlayedShard
from wireproof_conformance.prophet.scheduling.honest import voters
from wireproof_conformance.prophet.scheduling.stage import Script, Stage
from wireproof_conformance.prophet.values import MIB, changed, elected
from wireproof_protos.pb import prophet_metapb as metapb

BALANCE_SECONDS = 30.0
"""A balancer that has had nothing to do looks only every few seconds."""


def stores_of(shard: PlayedShard) -> set[int]:
    return {replica.containerID for replica in shard.report.shard.replicas}


def growth(stage: Stage) -> Script:
    """A shard with one replica, as a cluster has after its bootstrap."""
    shard, due = stage.lone_replica(), stage.default_replicas()
    for count in range(2, due + 1):
        yield from stage.require(
            lambda count=count: len(voters(shard.report)) >= count,  # type: ignore[misc]
            f"commands that give the shard voter {count} of {due}",
        )


def surplus(stage: Stage) -> Script:
    """One voter too many. The leader is the one that the real server picks for removal, that with the highest id."""
    due = stage.default_replicas()
    report = stage.shard_report(stage.hosts())
    ids = [replica.id for replica in report.shard.replicas]
    shard = stage.play(elected(report, ids.index(max(ids))))
    yield from stage.require(
        lambda: len(shard.report.shard.replicas) <= due, f"commands that leave {due} of {due + 1} replicas"
    )


def replacement(stage: Stage) -> Script:
    """The leader is on a store that is being drained."""
    others = stage.hosts()[: stage.default_replicas() - 1]
    report = stage.shard_report([stage.new_id(), *others])
    offline = stage.put_store(id=report.shard.replicas[0].containerID, state=metapb.Offline).id
    # At once, since an offline store without replicas is soon buried.
    stage.peer.shard_heartbeat(report)
    stage.play_store(offline)
    shard = stage.play(report)
    expected = "commands that move a replica off an offline store"
    yield from stage.require(lambda: offline not in stores_of(shard), expected, 2 * stage.session.patience)


def rebalancing(stage: Stage) -> Script:
    """Three stores hold all of six shards, and a fourth holds nothing."""
    *full, empty = stage.fenced_stores(4)
    stage.confine(len(full))
    for place in range(6):
        report = stage.shard_report(full, balanced_with="size")
        stage.play(
            elected(dataclasses.replace(report, stats=changed(report.stats, approximateSize=10 * MIB)), place % 3)
        )

    def moved() -> bool:
        return any(empty in stores_of(shard) and len(stores_of(shard)) == len(full) for shard in stage.shards)

    yield from stage.require(moved, "commands that move a replica to the empty store", BALANCE_SECONDS)
