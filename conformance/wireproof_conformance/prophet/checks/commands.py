"""How commands are delivered and worded, and the order of steps that keeps a shard safe."""

import time
from collections.abc import Callable, Generator
from functools import partial

from wireproof_conformance.engine import (
    MUST,
    SHOULD,
    Failed,
    Impact,
    Inconclusive,
    Unsupported,
    expect,
    requirement,
    show,
)
from wireproof_conformance.prophet.checks.foundations import COMMANDS, CREATION, REPAIR, SHARDS
from wireproof_conformance.prophet.describe import actions_of
from wireproof_conformance.prophet.scheduling.cast import HEARTBEAT_SECONDS, Order, PlayedShard
from wireproof_conformance.prophet.scheduling.honest import VOTING, find, voters
from wireproof_conformance.prophet.scheduling.scenes import growth, rebalancing, replacement, surplus
from wireproof_conformance.prophet.scheduling.stage import Script, Stage, Wait
from wireproof_conformance.prophet.scheduling.theatre import reviewing, scene
from wireproof_conformance.prophet.splitting import expect_unused, ids_in
from wireproof_conformance.prophet.values import (
    changed,
    elected,
    expect_alike,
    fields_of,
    leader_of,
    replica_text,
    revised,
)
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.events import EventType

_CHANGES = (growth, surplus, replacement)
_ATTEMPTS = 4
_SLACK = 2 * HEARTBEAT_SECONDS
"""By how much a silence may look longer to the server than to the suite."""


@requirement(
    "PRO-SCH-001",
    MUST,
    "A command is a response of type 2 with no error and a non-zero resourceID. "
    "It is sent on the connection that the shard leader's store registered.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="A command that goes to another connection never reaches the shard's leader, and its repair stalls.",
)
@scene
def test_delivery(stage: Stage) -> Script:
    carrier = stage.connect("another connection")
    stage.cast.listen_on(carrier)
    # Led by a store in the middle, so that neither the first nor the last to register is right by chance.
    leader = stage.hosts()[1]
    shard = stage.lone_replica(leader, obedient=False, carrier=carrier)
    yield from stage.require(
        lambda: shard.orders, f"a command for a shard with too few replicas, sent to store {leader}"
    )
    yield Wait(1.0, lambda: any(order.heard for order in shard.orders))
    order = next((order for order in shard.orders if order.heard), shard.orders[0])
    expect_alike(
        fields_of(order.response, ("type", "error")), {"type": rpc.TypeResourceHeartbeatRsp, "error": b""}, "A command"
    )
    arrived = order.peer.label.strip("[] ")
    expect(arrived, "The connection that the command came on").to(order.heard, f"the one registered for store {leader}")


@requirement(
    "PRO-SCH-004",
    MUST,
    "A shard with too few replicas is told to add one with a fresh id on a store that holds none of it.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
    consequence="A new cluster's first shard keeps its single replica.",
)
@scene
def test_add(stage: Stage) -> Script:
    shard, due = stage.lone_replica(), stage.default_replicas()

    def wrong() -> list[Order]:
        return [order for order in shard.orders if order.added and _clash(order)]

    yield from stage.require(
        lambda: wrong() or len(shard.report.shard.replicas) >= due,
        f"commands that add replicas until the shard has {due}",
        due * stage.session.patience / 2,
    )
    for order in wrong():
        assert order.added
        raise Failed("The replica to add", expected=_clash(order), received=replica_text(order.added))
    expect_unused(stage, [replica.id for replica in shard.report.shard.replicas[1:]], "Ids of added replicas")


def _clash(order: Order) -> str:
    """What is wrong with an addition, as what was expected instead."""
    assert order.added
    # Judged by the report that it answers, since a command can cross a later one on the wire.
    answered = [report for report in order.history if report.shard.epoch == order.command.resourceEpoch]
    held = (answered or order.history)[0].shard.replicas
    if order.added.id in (0, *(replica.id for replica in held)):
        return "a fresh id"
    occupied = order.added.containerID in (0, *(replica.containerID for replica in held))
    return "one on a store that holds none of the shard" if occupied else ""


@requirement(
    "PRO-SCH-002",
    SHOULD,
    "A command has id 0, the shard's epoch, its leader as targetReplica, and exactly one action.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
    consequence="The real server sends commands in this form. A store carries out only one action of a command.",
)
@reviewing(*_CHANGES)
def test_envelope(stage: Stage, order: Order) -> bool:
    command = order.command
    expect(order.response.id, "The id of a command").to_be(0)
    expect(actions_of(command), "The actions of the command").to(len(actions_of(command)) == 1, "exactly one")
    epochs = [report.shard.epoch for report in order.history]
    expect(command.resourceEpoch, "The resourceEpoch of the command").to(
        command.resourceEpoch in epochs, show(epochs[-1])
    )
    leaders = [(leader_of(report).id, leader_of(report).containerID) for report in order.history]
    named = (command.targetReplica.id, command.targetReplica.containerID) in leaders
    expect(replica_text(command.targetReplica), "The targetReplica of the command").to(
        named, replica_text(leader_of(order.report))
    )
    return True


@requirement(
    "PRO-SCH-003",
    MUST,
    "After a store registers on a new connection, its commands go there.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
    consequence="After a network fault, a store gets no command until Prophet restarts.",
)
@scene
def test_new_registration(stage: Stage) -> Script:
    store = stage.play_store(stage.put_store().id, isBusy=True)
    before = stage.lone_replica(store, obedient=False)
    yield from stage.witness(lambda: before.orders, "a command on the store's first connection")
    # The first connection stays open, as one does whose other end has vanished.
    stage.cast.stores[store].peer = stage.registered(store, ", second connection")
    yield Wait(0.5)
    after = stage.lone_replica(store, obedient=False)
    expected = "a command on the store's second connection, for a shard with too few replicas"
    yield from stage.require(lambda: any(order.heard for order in after.orders), expected)


@requirement(
    "PRO-SCH-005",
    SHOULD,
    "A voter is first added as a learner. "
    "It is promoted, under the same id, only after a heartbeat lists it and not as pending.",
    impact=Impact.STATEFUL,
    needs=REPAIR,
    consequence="A voter that has no data yet counts towards the quorum.",
)
@scene
def test_learner_first(stage: Stage) -> Script:
    shard = stage.lone_replica()
    yield from stage.require(
        lambda: any(order.change(metapb.AddNode) for order in shard.orders) or len(voters(shard.report)) > 1,
        "a command that makes a second voter",
    )
    for order in shard.orders:
        if promoted := order.change(metapb.AddNode):
            caught_up = [each for each in order.history if find(each, promoted) and not each.pending]
            found = "pending" if find(order.report, promoted) else "not reported"
            if not caught_up:
                expected = "a learner that was reported, and not as pending"
                raise Failed(
                    f"The replica that AddNode promotes, {replica_text(promoted)}", expected=expected, received=found
                )


@requirement(
    "PRO-SCH-006",
    MUST,
    "AddLearnerNode carries the role Learner, AddNode carries the role Voter, and RemoveNode carries an existing "
    "replica's id and store.",
    impact=Impact.STATEFUL,
    needs=REPAIR,
    consequence="The real store drops the change, so the shard is never repaired.",
)
@reviewing(*_CHANGES)
def test_roles_in_changes(stage: Stage, order: Order) -> bool:
    if not order.command.HasField("configChange"):
        return False
    change = order.command.configChange
    replica = expect(replica_text(change.replica), "The replica in a configChange")
    expect(change.changeType, "The changeType of the configChange").to_be_one_of(
        [metapb.AddNode, metapb.RemoveNode, metapb.AddLearnerNode]
    )
    if change.changeType == metapb.RemoveNode:
        replica.to(any(find(report, change.replica) for report in order.history), "one of the shard's, for RemoveNode")
    elif change.changeType == metapb.AddNode:
        replica.to(change.replica.role == metapb.Voter, "a Voter, for AddNode")
    else:
        replica.to(change.replica.role == metapb.Learner, "a Learner, for AddLearnerNode")
    return True


def _named(shard: PlayedShard) -> list[str]:
    return list(dict.fromkeys(map(replica_text, shard.additions)))


def _ignored(stage: Stage, await_repeats: Callable[[PlayedShard], Script]) -> Generator[Wait, None, PlayedShard]:
    """A shard whose leader loses its commands. A server rightly plans anew once a stall has made stores seem dead."""
    for _ in range(_ATTEMPTS):
        began, shard = time.monotonic(), stage.lone_replica(obedient=False)
        yield from stage.witness(partial(len, shard.orders), "a command for a shard with too few replicas")
        yield Wait(1.0)
        yield from await_repeats(shard)
        lapse = stage.cast.longest_silence(since=began)
        if not _named(shard)[1:] or lapse < max(stage.settings.disconnect_time - _SLACK, _SLACK):
            return shard
    raise Inconclusive(f"The server or this machine kept stalling, last for {lapse:.1f} s, so stores seemed dead.")


@requirement(
    "PRO-SCH-007",
    MUST,
    "A command that was not carried out is sent again.",
    impact=Impact.STATEFUL,
    needs=REPAIR,
    consequence="Stores routinely drop commands, for example during an election. The repair then stalls.",
)
@scene
def test_resend(stage: Stage) -> Script:
    def await_repeat(shard: PlayedShard) -> Script:
        lost = len(shard.orders)
        yield from stage.require(lambda: len(shard.orders) > lost, "the command again, since it was not carried out")

    yield from _ignored(stage, await_repeat)


@requirement(
    "PRO-SCH-008",
    SHOULD,
    "When a command to add a replica is repeated, it names the same replica id and store.",
    impact=Impact.STATEFUL,
    needs=("PRO-SCH-007",),
    consequence="A leader that carries out both commands adds two replicas where one was missing.",
)
@scene
def test_repeats_are_the_same(stage: Stage) -> Script:
    def await_repeats(shard: PlayedShard) -> Script:
        yield from stage.witness(lambda: len(shard.additions) > 1, "a repeated command to add a replica")
        # Early repeats answer heartbeats. A server that plans anew does so when its own timer runs out.
        yield Wait(2 * stage.settings.resend_interval, lambda: _named(shard)[1:])
        early = len(shard.additions)
        # Two, since the first may have been on its way.
        yield from stage.witness(lambda: _named(shard)[1:] or shard.additions[early + 1 :], "later repeats")

    named = _named((yield from _ignored(stage, await_repeats)))
    expect(named, "The replicas that the repeats name").to_be(named[:1])


@requirement(
    "PRO-SCH-011",
    SHOULD,
    "A surplus replica is removed once all rules are satisfied.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
    consequence="The surplus replica takes up disk space and raft traffic for ever.",
)
@scene
def test_surplus(stage: Stage) -> Script:
    due = stage.default_replicas()
    shard = stage.play(stage.shard_report(stage.hosts()))
    yield from stage.require(
        lambda: len(shard.report.shard.replicas) <= due, f"commands that leave {due} of {due + 1} replicas"
    )

    def fewest() -> int:
        return min(len(report.shard.replicas) for report in shard.history)

    yield from stage.scheduler_pass(unless=lambda: fewest() < due)
    expect(fewest(), "The fewest replicas that the shard was left with").to_be(due)


@requirement(
    "PRO-SCH-012",
    MUST,
    "RemoveNode never names the shard's current leader. Leadership is transferred first.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
    consequence="The real store drops the command, so the replica is never removed.",
)
@reviewing(surplus, replacement)
def test_leader_is_not_removed(stage: Stage, order: Order) -> bool:
    if (removed := order.change(metapb.RemoveNode)) is None:
        return False
    leads = order.heard and removed.id == leader_of(order.report).id
    expect(replica_text(removed), "The replica that RemoveNode removes").to(
        not leads, "another replica than the leader"
    )
    return True


@requirement(
    "PRO-SCH-013",
    MUST,
    "When a replica of a running shard is moved or replaced, the new voter is reported before the old one is removed.",
    impact=Impact.STATEFUL,
    needs=REPAIR,
    consequence="Until the new replica has its data, one more failure loses the quorum.",
)
@reviewing(replacement, rebalancing)
def test_add_before_remove(stage: Stage, order: Order) -> bool:
    if (removed := order.change(metapb.RemoveNode)) is None:
        return False
    left = [replica_text(voter) for voter in voters(order.report) if voter.id != removed.id]
    due = len(order.history[0].shard.replicas)
    expect(left, f"The reported voters besides replica {removed.id}, at its RemoveNode").to(
        len(left) >= due, f"{due} of them"
    )
    return True


def _learner_beside_a_draining_leader(stage: Stage) -> Script:
    """The leadership has to move, and the replica with the lowest id and the emptiest store is a learner."""
    learner, voter, _spare = stage.fenced_stores(3)
    fence = stage.fence(2)
    stage.put_rule(id="to-learn", role=rpc.Learner, labelConstraints=stage.behind())
    report = stage.shard_report([learner, voter, stage.new_id()], ruleGroups=fence)
    first, second, leader = report.shard.replicas
    report = elected(revised(report, replicas=[changed(first, role=metapb.Learner), second, leader]), 2)
    stage.fenced_store(id=leader.containerID, state=metapb.Offline)
    stage.peer.shard_heartbeat(report)
    stage.play_store(leader.containerID)
    shard = stage.play(report)
    yield Wait(stage.session.patience, lambda: any(order.command.HasField("transferLeader") for order in shard.orders))


@requirement(
    "PRO-SCH-015",
    MUST,
    "transferLeader names a voter of that shard.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
    consequence="The real store ignores the command, and whatever waits for the transfer stalls.",
)
@reviewing(surplus, replacement, _learner_beside_a_draining_leader)
def test_transfer_names_a_voter(stage: Stage, order: Order) -> bool:
    if not order.command.HasField("transferLeader"):
        return False
    named = order.command.transferLeader.replica
    known = [replica for report in order.history if (replica := find(report, named))]
    received = replica_text(known[-1]) if known else f"{replica_text(named)}, which the shard does not have"
    expect(received, "The replica in transferLeader").to(
        any(each.role in VOTING for each in known), "a voter of the shard"
    )
    return True


@requirement(
    "PRO-SCH-018",
    MUST,
    "configChangeV2 is not sent to a shard without joint roles unless joint consensus was switched on.",
    impact=Impact.STATEFUL,
    needs=REPAIR,
    consequence="The real store panics. If the server has joint consensus on, say so in --settings.",
)
@reviewing(*_CHANGES)
def test_no_joint_consensus(stage: Stage, order: Order) -> bool:
    if stage.settings.joint_consensus:
        raise Unsupported("The settings say that joint consensus is switched on.")
    actions = actions_of(order.command)
    expect(actions, "The actions of a command").to("configChangeV2" not in actions, "no configChangeV2")
    return True


@requirement(
    "PRO-SCH-019",
    MUST,
    "destroyDirectly is sent only for destroyed shards.",
    impact=Impact.STATEFUL,
    needs=COMMANDS,
    consequence="The store erases the shard's keys at once.",
)
@scene
def test_destroy_directly(stage: Stage) -> Script:
    hosts = stage.hosts()[: stage.default_replicas()]
    healthy = stage.play(stage.shard_report(hosts))
    stage.play(stage.shard_report(hosts, state=metapb.Destroying))
    # A leader that has not heard of a change, and a parent that has not heard of its split.
    behind = stage.shard_report(hosts)
    stage.peer.shard_heartbeat(revised(behind, conf_ver=1))
    stage.play(behind)
    stage.play(stage.shard_report(hosts))
    parent = stage.shards[-1].report.shard
    stage.play(revised(stage.shard_report(hosts), version=2, start=parent.start, end=parent.end))
    stage.play(
        revised(stage.shard_report(hosts), version=-2, start=healthy.report.shard.start, end=healthy.report.shard.end)
    )

    def condemned() -> list[int]:
        return [
            shard.report.shard.id
            for shard in stage.shards
            if any(each.command.destroyDirectly for each in shard.orders)
        ]

    yield from stage.scheduler_pass(unless=condemned)
    expect(condemned(), "Shards that got destroyDirectly without having been destroyed").to_be([])


@requirement(
    "PRO-ID-004",
    MUST,
    "Ids from AllocID, splits, created shards and added replicas never collide.",
    impact=Impact.STATEFUL,
    needs=(*REPAIR, "PRO-SPL-001", *CREATION),
    consequence="Two raft groups or replicas with one id receive each other's messages.",
)
@scene
def test_ids_never_collide(stage: Stage) -> Script:
    split = ids_in(stage.peer.ask_split(stage.running_shard("x", "y").shard, 3))
    watch = stage.watch(EventType.RESOURCE)
    created = stage.create(watch, stage.wanted_shard()).shard
    watch.peer.close()
    shard = stage.lone_replica(obedient=False)
    yield from stage.witness(lambda: shard.additions, "a command to add a replica")
    ids = [*split, created.id, *(replica.id for replica in created.replicas), shard.additions[0].id]
    # A source that only looks at the counter, without moving it, collides with what comes next.
    stage.new_ids(50)
    stage.transcript.note("50 more ids from AllocID")
    expect_unused(stage, ids, "Ids of a split, a created shard and an added replica")
