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
        return None if self.current(shard) else Command(configChange=_as_learner(self.replica))

    def conf_changes(self, shard: Shard) -> int:
        return 1


class Promote(ReplicaStep):
    def is_done(self, shard: Shard) -> bool:
        return _role(shard, self.replica) == metapb.Voter

    def is_possible(self, shard: Shard) -> bool:
        return super().is_possible(shard) and shard.down_seconds(self.replica) is None

    def command(self, shard: Shard) -> Command | None:
        return Command(configChange=_as_voter(self.replica)) if shard.keeps_up(self.replica) else None

    def conf_changes(self, shard: Shard) -> int:
        return self.is_done(shard)


class Demote(ReplicaStep):
    def is_done(self, shard: Shard) -> bool:
        return _role(shard, self.replica) == metapb.Learner

    def is_possible(self, shard: Shard) -> bool:
        return super().is_possible(shard) and shard.leader.id != self.replica.id

    def command(self, shard: Shard) -> Command:
        return Command(configChange=_as_learner(self.replica))

    def conf_changes(self, shard: Shard) -> int:
        return self.is_done(shard)


class Remove(ReplicaStep):
    moves_data = True

    def is_done(self, shard: Shard) -> bool:
        return self.current(shard) is None

    def is_possible(self, shard: Shard) -> bool:
        return shard.leader.id != self.replica.id

    def command(self, shard: Shard) -> Command:
        replica = self.current(shard) or self.replica
        return Command(configChange=rpcpb.ConfigChange(changeType=metapb.RemoveNode, replica=replica.message()))

    def conf_changes(self, shard: Shard) -> int:
        return self.is_done(shard)


class Transfer(ReplicaStep):
    def is_done(self, shard: Shard) -> bool:
        return shard.leader.store == self.replica.store

    def is_possible(self, shard: Shard) -> bool:
        return _role(shard, self.replica) in (metapb.Voter, metapb.IncomingVoter) and shard.keeps_up(self.replica)

    def command(self, shard: Shard) -> Command:
        return Command(transferLeader=rpcpb.TransferLeader(replica=(self.current(shard) or self.replica).message()))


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
        changes = [*map(_as_voter, self.promote), *map(_as_learner, self.demote)]
        return Command(configChangeV2=rpcpb.ConfigChangeV2(changes=changes))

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
    return next((replica for replica in shard.replicas if replica[:2] == wanted[:2]), None)


def _role(shard: Shard, wanted: Replica) -> int | None:
    replica = _find(shard, wanted)
    return replica.role if replica else None


def _as_voter(replica: Replica) -> rpcpb.ConfigChange:
    return rpcpb.ConfigChange(changeType=metapb.AddNode, replica=Replica(*replica[:2], metapb.Voter).message())


def _as_learner(replica: Replica) -> rpcpb.ConfigChange:
    return rpcpb.ConfigChange(changeType=metapb.AddLearnerNode, replica=Replica(*replica[:2], metapb.Learner).message())
