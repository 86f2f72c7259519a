"""Mistakes in the commands that are pushed to stores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.core import Peer
from wireproof_reference.prophet.channels import Channels
from wireproof_reference.prophet.core import ProphetCore
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.heartbeats import Heartbeats
from wireproof_reference.prophet.scheduling.checker import Checker, Proposal
from wireproof_reference.prophet.scheduling.fit import Fit
from wireproof_reference.prophet.scheduling.operators import Operator, Operators
from wireproof_reference.prophet.scheduling.plans import Change, Planner
from wireproof_reference.prophet.scheduling.steps import Remove, Split, Step, Transfer
from wireproof_reference.prophet.scheduling.waiting import Wait
from wireproof_reference.prophet.shards import Replica, Shard


@defect("commands-follow-heartbeats", "PRO-SCH-001")
class CommandsFollowHeartbeats(ProphetCore):
    """Sends commands on the connection that carried the heartbeat, as TiKV's PD does, and not on the registered one."""

    def serve(self, peer: Peer, request: rpcpb.Request) -> None:
        if request.type == rpcpb.TypeResourceHeartbeatReq:
            self._channels.bind(request.resourceHeartbeat.leader.containerID, peer)
        super().serve(peer, request)


@defect("first-registration-wins", "PRO-SCH-003", slow=True)
class FirstRegistrationWins(Channels):
    """Keeps sending a store's commands to its old connection for as long as that seems open."""

    def bind(self, store: int, peer: Peer) -> None:
        if store not in self._peers:
            super().bind(store, peer)


@defect("replica-ids-per-shard", "PRO-SCH-004")
class ReplicaIdsPerShard(Planner):
    """Numbers a new replica after the shard's highest, and not from the cluster's counter."""

    def new_id(self, shard: Shard) -> int:
        return max(replica.id for replica in shard.replicas) + 1


@defect("learner-role-unset", "PRO-SCH-006")
class LearnerRoleUnset(Channels):
    """Leaves the role at Voter in AddLearnerNode, a command that stores drop."""

    def push(self, shard: Shard, command: rpcpb.ResourceHeartbeatRsp) -> None:
        if command.configChange.changeType == metapb.AddLearnerNode:
            command.configChange.replica.ClearField("role")
        super().push(shard, command)


@defect("sends-commands-once", "PRO-SCH-007", slow=True)
class SendsCommandsOnce(Operators):
    """Sends each step once, trusting TCP to deliver it and the store to carry it out."""

    @cached_property
    def _sent(self) -> WeakKeyDictionary[Operator, Step]:
        return WeakKeyDictionary()

    def send(self, operator: Operator, step: Step, shard: Shard) -> None:
        if self._sent.get(operator) is not step and step.command(shard):
            self._sent[operator] = step
            super().send(operator, step, shard)


class _BlindRemove(Remove):
    def is_possible(self, shard: Shard) -> bool:
        return True


@defect("removes-the-leader", "PRO-SCH-012")
class RemovesTheLeader(Planner):
    """Removes a replica without asking whether it leads."""

    def plan(self, shard: Shard, fit: Fit, change: Change) -> list[Step] | Wait:
        steps = super().plan(shard, fit, change)
        if isinstance(steps, Wait):
            return steps
        kept = [step for step in steps if not isinstance(step, Transfer)]
        return [_BlindRemove(step.replica) if isinstance(step, Remove) else step for step in kept]


@defect("removes-before-adding", "PRO-SCH-013")
class RemovesBeforeAdding(Planner):
    """Moves a replica by removing the old one first."""

    def plan(self, shard: Shard, fit: Fit, change: Change) -> list[Step] | Wait:
        removal = super().plan(shard, fit, replace(change, add=()))
        addition = super().plan(shard, fit, Change(add=change.add))
        if isinstance(removal, Wait) or isinstance(addition, Wait):
            return super().plan(shard, fit, change)
        return [*removal, *addition]


@defect("transfer-names-store", "PRO-SCH-015")
class TransferNamesStore(Channels):
    """Names only the store in a leader transfer, and leaves out the replica id that raft needs."""

    def push(self, shard: Shard, command: rpcpb.ResourceHeartbeatRsp) -> None:
        if command.HasField("transferLeader"):
            command.transferLeader.replica.ClearField("id")
        super().push(shard, command)


@defect("always-joint", "PRO-SCH-018")
class AlwaysJoint(Planner):
    """Moves replicas through a joint configuration even when that is switched off."""

    def goes_joint(self, joining: Sequence[Replica], leaving: Sequence[Replica]) -> bool:
        return len(joining) + len(leaving) > 1


@defect("splits-at-rule-boundaries", "PRO-SCH-023")
class SplitsAtRuleBoundaries(Checker):
    """Has a shard split where the rules change, as MatrixCube's own does, although its stores cannot."""

    def proposals(self, shard: Shard, fit: Fit) -> Iterator[Proposal]:
        if shard.owns_range and (keys := self._rules.boundaries_inside(shard)):
            yield self._operator("split at rule boundaries", shard, [Split(tuple(keys))])
        yield from super().proposals(shard, fit)


@defect("destroys-retiring-shard", "PRO-SCH-019")
class DestroysRetiringShard(Heartbeats):
    """Hurries a Destroying shard along with destroyDirectly, which erases its children's data."""

    def consider(self, shard: Shard, known: Shard | None, stats: metapb.ResourceStats) -> None:
        super().consider(shard, known, stats)
        if shard.state == metapb.Destroying:
            self._channels.push(shard, rpcpb.ResourceHeartbeatRsp(destroyDirectly=True))


@defect("command-without-target", "PRO-SCH-002")
class CommandWithoutTarget(Channels):
    """Names only the store in targetReplica, and leaves out the replica id."""

    def push(self, shard: Shard, command: rpcpb.ResourceHeartbeatRsp) -> None:
        super().push(replace(shard, leader=shard.leader._replace(id=0)), command)


@defect("adds-voters-directly", "PRO-SCH-005")
class AddsVotersDirectly(Channels):
    """Adds a replica as a voter before it has any data."""

    def push(self, shard: Shard, command: rpcpb.ResourceHeartbeatRsp) -> None:
        if command.configChange.changeType == metapb.AddLearnerNode:
            command.configChange.changeType, command.configChange.replica.role = metapb.AddNode, metapb.Voter
        super().push(shard, command)


@defect("plans-each-repeat-anew", "PRO-SCH-008")
class PlansEachRepeatAnew(Operators):
    """Drops an operator whose command had no effect, and plans another with a new replica id."""

    def _resend(self, operator: Operator) -> None:
        self.end(operator, "expired")
