"""Placement rules."""

from typing import Any

from interop.stores.harms.stage import NEVER_DOWN, Harm, Stage, exercise
from wireproof_protos.pb import prophet_rpcpb as rpcpb


def _put_default_rule(stage: Stage, **fields: Any) -> None:
    with stage.client() as client:
        client.put_rule(rpcpb.PlacementRule(groupID="prophet", id="default", **fields))


@exercise()
def isolating_rule(stage: Stage) -> None:
    """A rule allows one replica in each zone, and two of the three stores share one."""
    _put_default_rule(stage, count=3, locationLabels=["zone"], isolationLevel="zone")
    stage.cluster.add_stores("aab")
    stage.cluster.until(lambda: any(len(each["voters"]) > 1 for each in stage.cluster.shards()), "no replica is added")
    stage.cluster.wait(8)
    if any(len(replicas) > 2 for replicas in stage.cluster.replicas().values()):
        raise Harm("two replicas share a zone against the rule")


@exercise(max_down_time=NEVER_DOWN)
def rule_across_a_restart(stage: Stage) -> None:
    """A rule asks for five replicas. Prophet restarts, and then two of the shard's stores crash."""
    cluster = stage.cluster
    stage.begin(5)
    _put_default_rule(stage, count=5)
    cluster.until(lambda: sum(bool(each["voters"]) for each in stage.held()) == 5, "the rule is never met")
    stage.prophet.restart()
    cluster.wait(12)
    for follower in stage.followers(cluster.until(cluster.shards, "the shard has no leader")[0])[:2]:
        follower.kill()
    stage.ledger.write(stage.ledger.new_keys(1))


@exercise()
def rule_inside_a_shard(stage: Stage) -> None:
    """A rule starts at a key in the middle of a shard."""
    stage.begin()
    with stage.client() as client:
        client.put_rule(rpcpb.PlacementRule(groupID="tables", id="half", count=1, startKey=b"\x80"))
    stage.cluster.wait(8)
    stage.read_everywhere()
