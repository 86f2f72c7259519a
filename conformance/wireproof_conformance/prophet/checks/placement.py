"""Where the scheduler puts replicas and leaders, and when it leaves a shard alone."""

import dataclasses
import math
import time
from collections import Counter

from wireproof_conformance.engine import (
    MAY,
    MUST,
    SHOULD,
    Failed,
    Impact,
    NotRun,
    Unsupported,
    expect,
    requirement,
)
from wireproof_conformance.prophet.checks.foundations import COMMANDS, CREATION, FENCES, REPAIR, RULES
from wireproof_conformance.prophet.describe import title
from wireproof_conformance.prophet.scheduling.cast import Order, PlayedShard
from wireproof_conformance.prophet.scheduling.scenes import BALANCE_SECONDS, rebalancing
from wireproof_conformance.prophet.scheduling.stage import QUIET_SECONDS, Script, Stage, Wait, reported_down
from wireproof_conformance.prophet.scheduling.theatre import scene
from wireproof_conformance.prophet.values import GIB, changed, elected, leader_of, replica_text, revised
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.events import EventType

_FENCED = (*REPAIR, *FENCES)
_PATROL_SECONDS = 10.0
"""Within which a scheduler has looked at a new shard, also on a busy machine."""
_LONGEST_WAIT = 120.0
"""A time in the settings above this is not waited for."""


def _require_short(seconds: float, key: str) -> None:
    if seconds > _LONGEST_WAIT:
        raise NotRun(
            f"This check needs a server whose {key} is at most {_LONGEST_WAIT:g} s, not {seconds:g} s.",
            option="--settings",
        )


def _short_of_one(stage: Stage, fence: str) -> PlayedShard:
    """A shard with one of two voters, which only a store behind this fence can complete."""
    holder = stage.fenced_stores(1, fence)
    return stage.play(stage.shard_report(holder, ruleGroups=stage.fence(2, fence)))


def _expect_passed_over(stage: Stage, shard: PlayedShard, unfit: dict[int, str], fence: str) -> Script:
    """The shard gets no replica while there are only unfit stores, and gets one as soon as there is another."""
    yield from stage.scheduler_pass(unless=lambda: shard.additions)
    (fit,) = stage.fenced_stores(1, fence)
    yield from stage.witness(lambda: shard.additions, "a command that adds a replica on a healthy store")
    chosen = shard.additions[0].containerID
    if chosen != fit:
        why = unfit.get(chosen, "does not meet the rule's constraints")
        raise Failed(
            "The store chosen for a new replica", expected=f"store {fit}", received=f"store {chosen}, which {why}"
        )


@requirement(
    "PRO-SCH-009",
    SHOULD,
    "A store that is not UP, never sent a heartbeat, has been silent over 20 s, or is busy is not chosen for a new "
    "replica.",
    impact=Impact.STATEFUL,
    needs=_FENCED,
    slow=True,
    consequence="The new replica never catches up, and the repair waits on it.",
)
@scene
def test_unhealthy_stores(stage: Stage) -> Script:
    (silent,) = stage.fenced_stores(1, "-later")
    stage.cast.stores[silent].silent = True
    fell_silent = time.monotonic()
    unfit = {
        stage.fenced_store().id: "never sent a heartbeat",
        stage.play_store(stage.fenced_store().id, isBusy=True): "is busy",
    }
    offline = stage.fenced_store(state=metapb.Offline).id
    with stage.peer.tolerating_refusal():
        stage.play_store(offline)
    yield from _expect_passed_over(stage, _short_of_one(stage, ""), unfit | {offline: "is offline"}, "")

    limit = stage.settings.disconnect_time
    _require_short(limit, "disconnect_time")
    yield Wait(limit + 1, lambda: time.monotonic() > fell_silent + limit + 1)
    unfit = {silent: f"has been silent for over {limit:g} s"}
    yield from _expect_passed_over(stage, _short_of_one(stage, "-later"), unfit, "-later")


@requirement(
    "PRO-SCH-010",
    SHOULD,
    "Repair and creation do not place replicas on a store that is low on space or fails the rule's constraints.",
    impact=Impact.STATEFUL,
    needs=(*_FENCED, *CREATION),
    consequence="The store runs out of disk, or data lands where it must not be.",
)
@scene
def test_full_and_unsuitable_stores(stage: Stage) -> Script:
    full = stage.play_store(stage.fenced_store().id, capacity=100 * GIB, available=GIB, usedSize=99 * GIB)
    shard = _short_of_one(stage, "")
    holder = leader_of(shard.report).containerID
    watch, wanted = stage.watch(EventType.RESOURCE), stage.wanted_shard(ruleGroups=shard.report.shard.ruleGroups)
    with stage.peer.tolerating_refusal():
        stores = {replica.containerID for replica in stage.create(watch, wanted).shard.replicas}
        subject = f"The stores of a created shard, where store {full} is full and the rule allows only it and {holder}"
        expect(stores, subject).to(stores <= {holder}, f"a refusal, or only store {holder}")
    watch.peer.close()
    yield from _expect_passed_over(stage, shard, {full: "has 1 GiB of 100 left"}, "")


@requirement(
    "PRO-SCH-014",
    SHOULD,
    "A replica is replaced as down only when both its store's silence and downSeconds reach the limit.",
    impact=Impact.STATEFUL,
    needs=_FENCED,
    slow=True,
    consequence="A short outage makes the cluster copy a whole store, or a long one goes unrepaired.",
)
@scene
def test_down_replicas(stage: Stage) -> Script:
    limit = stage.settings.max_down_time
    _require_short(limit, "max_down_time")
    long_enough = math.ceil(limit) + 60

    def shard_with(fence: str, *, silent: bool, down_seconds: int) -> PlayedShard:
        stores = stage.fenced_stores(4, fence)
        stage.cast.stores[stores[2]].silent = silent
        return stage.play(
            reported_down(stage.shard_report(stores[:3], ruleGroups=stage.fence(3, fence)), 2, down_seconds)
        )

    spared = {
        "whose store is silent, but whose downSeconds is below the limit": shard_with(
            "-a", silent=True, down_seconds=0
        ),
        "that is reported down, but whose store sends heartbeats": shard_with(
            "-b", silent=False, down_seconds=long_enough
        ),
    }
    last_heard = time.monotonic()
    down = shard_with("-c", silent=True, down_seconds=long_enough)

    def replaced(shard: PlayedShard) -> list[Order]:
        return [order for order in shard.orders if order.command.HasField("configChange")]

    expected = "a command that replaces a replica that is down by both measures"
    yield from stage.require(lambda: replaced(down), expected, limit + stage.session.patience)
    silence = replaced(down)[0].at - last_heard
    expect(round(silence, 1), "The seconds of silence before the replacement").to(
        silence >= limit, f"at least {limit:g}"
    )
    yield Wait(QUIET_SECONDS, lambda: any(map(replaced, spared.values())))
    for what, shard in spared.items():
        expect([title(order.response) for order in replaced(shard)[:1]], f"The commands for a replica {what}").to_be([])


@requirement(
    "PRO-SCH-016",
    SHOULD,
    "A lone, healthy, fully replicated shard on exactly as many stores as replicas gets no command.",
    impact=Impact.STATEFUL,
    needs=_FENCED,
    consequence="A healthy cluster never comes to rest.",
)
@scene
def test_healthy_shard(stage: Stage) -> Script:
    shard = stage.play(stage.shard_report(stage.fenced_stores(3), ruleGroups=stage.fence(3)))
    yield from stage.scheduler_pass(unless=lambda: shard.orders)
    expect([title(order.response) for order in shard.orders[:1]], "The commands for a healthy shard").to_be([])


@requirement(
    "PRO-SCH-017",
    SHOULD,
    "A Destroying shard is not told to add replicas.",
    impact=Impact.STATEFUL,
    needs=REPAIR,
    consequence="The parent of a split is copied while its replicas delete themselves.",
)
@scene
def test_destroying_shard(stage: Stage) -> Script:
    shard = stage.play(stage.shard_report(stage.hosts()[:1], state=metapb.Destroying), obedient=False)
    yield from stage.scheduler_pass(unless=lambda: shard.additions)
    expect(list(map(replica_text, shard.additions[:1])), "The replicas added to a Destroying shard").to_be([])


@requirement(
    "PRO-SCH-020",
    MAY,
    "Leaders are transferred until leader counts per groupKey differ by at most 1, as far as replica placement allows.",
    impact=Impact.STATEFUL,
    needs=(*REPAIR, "PRO-RUL-007"),
    slow=True,
)
@scene
def test_leader_balance(stage: Stage) -> Script:
    stores = stage.fenced_stores(3)
    stage.confine(len(stores))
    for _ in range(6):
        stage.play(stage.shard_report(stores, balanced_with="leaders"))

    def is_even() -> bool:
        counts = Counter(leader_of(shard.report).containerID for shard in stage.shards)
        return max(counts.values()) - min(counts[store] for store in stores) <= 1

    yield from stage.require(is_even, "transfers that spread six leaders from one store over three", BALANCE_SECONDS)


test_replica_balance = requirement(
    "PRO-SCH-021",
    MAY,
    "Replicas are moved to an emptier store when there are more stores than replicas per shard.",
    impact=Impact.STATEFUL,
    needs=(*REPAIR, "PRO-RUL-007"),
    slow=True,
)(scene(rebalancing))


@requirement(
    "PRO-SCH-022",
    MAY,
    "A shard that reports joint roles is sent an empty configChangeV2.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
)
@scene
def test_leaving_joint_state(stage: Stage) -> Script:
    # Its leader is one of our stores, so the command that would crash a real one cannot reach any.
    if stage.default_replicas() < 2:
        raise NotRun("This check needs a server with a default of at least two replicas.", option="--settings")
    report = stage.shard_report(stage.hosts())
    *kept, outgoing, incoming = report.shard.replicas
    joint = [changed(outgoing, role=metapb.DemotingVoter), changed(incoming, role=metapb.IncomingVoter)]
    shard = stage.play(revised(report, replicas=[*kept, *joint]))

    def told() -> list[Order]:
        return [order for order in shard.orders if order.command.HasField("configChangeV2")]

    yield from stage.require(told, "a configChangeV2 for a shard with joint roles")
    expect(list(told()[0].command.configChangeV2.changes), "The changes in the configChangeV2").to_be([])


@requirement(
    "PRO-SCH-023",
    MUST,
    "A shard that contains the start or end key of a placement rule is not sent splitResource with keys.",
    impact=Impact.STATEFUL,
    needs=(*COMMANDS, *RULES),
    consequence="A real store exits on this command, because it asks for one id too few for the pieces.",
)
@scene
def test_no_split_at_rule_boundaries(stage: Stage) -> Script:
    keys = [stage.key("a3"), stage.key("a6")]
    stage.put_rule(startKey=keys[0], endKey=keys[1])
    shard = stage.play(stage.shard_report(stage.hosts()[: stage.default_replicas()]))

    def told() -> list[rpc.SplitResource]:
        splits = (order.command.splitResource for order in shard.orders if order.command.HasField("splitResource"))
        return [split for split in splits if split.policy == metapb.USEKEY]

    yield from stage.scheduler_pass(unless=told)
    yield Wait(_PATROL_SECONDS, told)
    expect(told()[:1], "The splits that a shard with two rule boundaries was sent").to_be([])


@requirement(
    "PRO-SCH-024",
    MAY,
    "A small shard is told to merge into an adjacent one whose replicas are on the same stores.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
    slow=True,
)
@scene
def test_merge(stage: Stage) -> Script:
    if not stage.settings.merge:
        raise Unsupported("The settings say that merging is switched off.")
    _require_short(stage.settings.merge_time, "merge_time")
    hosts = stage.hosts()[: stage.default_replicas()]
    small = stage.shard_report(hosts, start="a", end="b")
    source = stage.play(dataclasses.replace(small, stats=changed(small.stats, approximateKeys=10)))
    # Too many keys to be merged away itself, and in the same schedule group.
    neighbour = stage.play(
        dataclasses.replace(elected(stage.shard_report(hosts, start="b", end="c"), -1), group_key=small.group_key)
    )

    def told() -> list[rpc.Merge]:
        return [order.command.merge for order in source.orders if order.command.HasField("merge")]

    yield from stage.require(told, "a merge for a small shard", stage.settings.merge_time + stage.session.patience)
    expect(stage.link.adapter.decode_shard(told()[0].target).id, "The target of the merge").to_be(
        neighbour.report.shard.id
    )
