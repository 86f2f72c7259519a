"""The steps of an operator. Each is one command, and is finished when a heartbeat shows its effect."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.prophet.shards import Replica, Shard

Command = rpcpb.ResourceHeartbeatRsp

JOINT_ROLES = (metapb.IncomingVoter, metapb.DemotingVoter)


class Step(ABC):
    moves_data = False

    @abstractmethod
    def is_done(self, shard: Shard) -> bool: ...

    @abstractmethod
    def command(self, shard: Shard) -> Command | None:
        """None if there is only waiting to do."""

    def is_possible(self, shard: Shard) -> bool:
        return True

    def conf_changes(self, shard: Shard) -> int:
        """By how much, at most, it has raised confVer so far."""
        return 0


@dataclass(frozen=True)
class ReplicaStep(Step):
    replica: Replica

    def current(self, shard: Shard) -> Replica | None:
        return _find(shard, self.replica)

    def is_possible(self, shard: Shard) -> bool:
        return self.current(shard) is not None


class AddLearner(ReplicaStep):
    moves_data = True

    def is_done(self, shard: Shard) -> bool:
        return self.current(shard) is not None and shard.keeps_up(self.replica)

    def is_possible(self, shard: Shard) -> bool:
        return shard.replica_on(self.replica.store) == self.current(shard)

    def command(self, shard: Shard) -> Command | None:
        return None if self.current(shard) else _single(metapb.AddLearnerNode, self.replica)

    def conf_changes(self, shard: Shard) -> int:
        return 1


class Promote(ReplicaStep):
    def is_done(self, shard: Shard) -> bool:
        return _role(shard, self.replica) == metapb.Voter

    def is_possible(self, shard: Shard) -> bool:
        return super().is_possible(shard) and shard.down_seconds(self.replica) is None

    def command(self, shard: Shard) -> Command | None:
        return _single(metapb.AddNode, self.replica) if shard.keeps_up(self.replica) else None

    def conf_changes(self, shard: Shard) -> int:
        return self.is_done(shard)


class Demote(ReplicaStep):
    def is_done(self, shard: Shard) -> bool:
        return _role(shard, self.replica) == metapb.Learner

    def is_possible(self, shard: Shard) -> bool:
        return super().is_possible(shard) and shard.leader.id != self.replica.id

    def command(self, shard: Shard) -> Command:
        return _single(metapb.AddLearnerNode, self.replica)

    def conf_changes(self, shard: Shard) -> int:
        return self.is_done(shard)


class Remove(ReplicaStep):
    moves_data = True

    def is_done(self, shard: Shard) -> bool:
        return self.current(shard) is None

    def is_possible(self, shard: Shard) -> bool:
        return shard.leader.id != self.replica.id

    def command(self, shard: Shard) -> Command:
        command = Command()
        command.configChange.changeType = metapb.RemoveNode
        (self.current(shard) or self.replica).write_to(command.configChange.replica)
        return command

    def conf_changes(self, shard: Shard) -> int:
        return self.is_done(shard)


class Transfer(ReplicaStep):
    def is_done(self, shard: Shard) -> bool:
        return shard.leader.store == self.replica.store

    def is_possible(self, shard: Shard) -> bool:
        return _role(shard, self.replica) in (metapb.Voter, metapb.IncomingVoter) and shard.keeps_up(self.replica)

    def command(self, shard: Shard) -> Command:
        command = Command()
        (self.current(shard) or self.replica).write_to(command.transferLeader.replica)
        return command


@dataclass(frozen=True)
class EnterJoint(Step):
    promote: tuple[Replica, ...]
    demote: tuple[Replica, ...]

    def is_done(self, shard: Shard) -> bool:
        promoted = all(_role(shard, each) in (metapb.IncomingVoter, metapb.Voter) for each in self.promote)
        return promoted and all(_role(shard, each) in (metapb.DemotingVoter, metapb.Learner) for each in self.demote)

    def is_possible(self, shard: Shard) -> bool:
        present = all(_find(shard, each) for each in (*self.promote, *self.demote))
        return present and not is_joint(shard) and all(shard.down_seconds(each) is None for each in self.promote)

    def command(self, shard: Shard) -> Command:
        command = Command(configChangeV2=rpcpb.ConfigChangeV2())
        for kind, replicas in ((metapb.AddNode, self.promote), (metapb.AddLearnerNode, self.demote)):
            for replica in replicas:
                _write_change(command.configChangeV2.changes.add(), kind, replica)
        return command

    def conf_changes(self, shard: Shard) -> int:
        return len(self.promote) + len(self.demote) if self.is_done(shard) else 0


@dataclass(frozen=True)
class LeaveJoint(Step):
    changes: int

    def is_done(self, shard: Shard) -> bool:
        return not is_joint(shard)

    def is_possible(self, shard: Shard) -> bool:
        return not leader_is_demoting(shard)

    def command(self, shard: Shard) -> Command:
        return Command(configChangeV2=rpcpb.ConfigChangeV2())

    def conf_changes(self, shard: Shard) -> int:
        return self.changes if self.is_done(shard) else 0


class RangeStep(Step):
    """Its operator ends when the shard's range does, or the shard itself."""

    moves_data = True

    def is_done(self, shard: Shard) -> bool:
        return False


@dataclass(frozen=True)
class Split(RangeStep):
    keys: tuple[bytes, ...]

    def command(self, shard: Shard) -> Command:
        return Command(splitResource=rpcpb.SplitResource(policy=metapb.USEKEY, keys=self.keys))


@dataclass(frozen=True)
class Merge(RangeStep):
    target: bytes

    def command(self, shard: Shard) -> Command:
        return Command(merge=rpcpb.Merge(target=self.target))


def is_joint(shard: Shard) -> bool:
    return any([replica.role in JOINT_ROLES for replica in shard.replicas])  # noqa: C419 - twice as fast as a generator


def leader_is_demoting(shard: Shard) -> bool:
    return _role(shard, shard.leader) == metapb.DemotingVoter


def _find(shard: Shard, wanted: Replica) -> Replica | None:
    for replica in shard.replicas:
        if replica.id == wanted.id and replica.store == wanted.store:
            return replica
    return None


def _role(shard: Shard, wanted: Replica) -> int | None:
    replica = _find(shard, wanted)
    return replica.role if replica else None


def _single(kind: metapb.ConfigChangeType.ValueType, replica: Replica) -> Command:
    command = Command()
    _write_change(command.configChange, kind, replica)
    return command


def _write_change(change: rpcpb.ConfigChange, kind: metapb.ConfigChangeType.ValueType, replica: Replica) -> None:
    """`kind` says whether it is to be a voter or a learner."""
    change.changeType, message = kind, change.replica
    message.id, message.containerID = replica.id, replica.store
    message.role = metapb.Voter if kind == metapb.AddNode else metapb.Learner
