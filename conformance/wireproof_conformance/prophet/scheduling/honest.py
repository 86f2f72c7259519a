"""What an honest store does with a command: the real store's rules, and joint consensus as well."""

import dataclasses

from wireproof_conformance.prophet.values import changed, leader_of, revised
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import ShardReport

VOTING = (metapb.Voter, metapb.IncomingVoter)

_AFTER_JOINT = {metapb.IncomingVoter: metapb.Voter, metapb.DemotingVoter: metapb.Learner}
_INTO_JOINT = {
    (metapb.AddNode, metapb.Learner): metapb.IncomingVoter,
    (metapb.AddLearnerNode, metapb.Voter): metapb.DemotingVoter,
}


def voters(report: ShardReport) -> list[metapb.Replica]:
    return [replica for replica in report.shard.replicas if replica.role in VOTING]


def find(report: ShardReport, wanted: metapb.Replica) -> metapb.Replica | None:
    """The shard's replica with this id and store."""
    same = (each for each in report.shard.replicas if (each.id, each.containerID) == (wanted.id, wanted.containerID))
    return next(same, None)


def carried_out(report: ShardReport, command: rpc.ResourceHeartbeatRsp) -> ShardReport | None:
    """The shard's next report, or None if the command does not apply, as a repeated one does not."""
    if command.HasField("configChange"):
        return _change(report, command.configChange)
    if command.HasField("configChangeV2"):
        changes = list(command.configChangeV2.changes)
        return _enter_joint(report, changes) if changes else _leave_joint(report)
    if command.HasField("transferLeader"):
        target = find(report, command.transferLeader.replica)
        if target and target.role in VOTING and target.id != leader_of(report).id:
            return dataclasses.replace(report, leader=target, term=report.term + 1)
    return None


def _change(report: ShardReport, change: rpc.ConfigChange) -> ShardReport | None:
    replicas, named = list(report.shard.replicas), change.replica
    existing = find(report, named)
    if change.changeType == metapb.RemoveNode:
        removable = existing and existing.id != leader_of(report).id
        return _with(report, [each for each in replicas if each.id != named.id], 1) if removable else None
    role = {metapb.AddNode: metapb.Voter, metapb.AddLearnerNode: metapb.Learner}.get(change.changeType)
    if role is None:
        return None
    if existing:
        promoted = (existing.role, role) == (metapb.Learner, metapb.Voter)
        return _with_roles(report, {named.id: role}) if promoted else None
    if any(each.containerID == named.containerID or each.id == named.id for each in replicas):
        return None
    added = changed(named, role=role)
    return dataclasses.replace(_with(report, [*replicas, added], 1), pending=[*report.pending, added])


def _enter_joint(report: ShardReport, changes: list[rpc.ConfigChange]) -> ShardReport | None:
    roles = {}
    for change in changes:
        existing = find(report, change.replica)
        if not existing or (change.changeType, existing.role) not in _INTO_JOINT:
            return None
        roles[existing.id] = _INTO_JOINT[change.changeType, existing.role]
    return _with_roles(report, roles)


def _leave_joint(report: ShardReport) -> ShardReport | None:
    roles = {each.id: _AFTER_JOINT[each.role] for each in report.shard.replicas if each.role in _AFTER_JOINT}
    return _with_roles(report, roles) if roles and roles.get(leader_of(report).id) != metapb.Learner else None


def _with_roles(report: ShardReport, roles: dict[int, metapb.ReplicaRole.ValueType]) -> ShardReport:
    return _with(
        report, [changed(each, role=roles.get(each.id, each.role)) for each in report.shard.replicas], len(roles)
    )


def _with(report: ShardReport, replicas: list[metapb.Replica], changes: int) -> ShardReport:
    by_id = {replica.id: replica for replica in replicas}
    return dataclasses.replace(
        revised(report, conf_ver=changes, replicas=replicas),
        leader=by_id[leader_of(report).id],
        pending=[each for each in report.pending if each.id in by_id],
        down=[each for each in report.down if each.replica.id in by_id],
    )
