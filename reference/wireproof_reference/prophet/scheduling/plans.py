"""Turns a change of membership into steps that never leave a shard with fewer voters than it needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.ids import Ids
from wireproof_reference.prophet.scheduling.fit import Fit, Fitter
from wireproof_reference.prophet.scheduling.health import BUSY_SECONDS
from wireproof_reference.prophet.scheduling.loads import Loads
from wireproof_reference.prophet.scheduling.steps import (
    AddLearner,
    Demote,
    EnterJoint,
    LeaveJoint,
    Promote,
    Remove,
    Step,
    Transfer,
)
from wireproof_reference.prophet.scheduling.waiting import Wait
from wireproof_reference.prophet.shards import Replica, Shard


@dataclass(frozen=True)
class Change:
    add: Sequence[Replica] = ()
    """Each with the role that it is to end in, and no id yet."""
    promote: Sequence[Replica] = ()
    demote: Sequence[Replica] = ()
    remove: Sequence[Replica] = ()


class Planner:
    def __init__(self, context: Context, ids: Ids, fitter: Fitter, loads: Loads) -> None:
        self._context = context
        self._ids = ids
        self._fitter = fitter
        self._loads = loads

    def plan(self, shard: Shard, fit: Fit, change: Change) -> list[Step] | Wait:
        leaving = [*change.demote, *(replica for replica in change.remove if replica.role != metapb.Learner)]
        heir = None
        if any(replica.id == shard.leader.id for replica in (*leaving, *change.remove)):
            staying = [replica for replica in shard.replicas if replica not in leaving]
            newcomers = [*change.add, *(replica._replace(role=metapb.Voter) for replica in change.promote)]
            heir = self.heir(shard, fit, staying) or self.heir(shard, fit, newcomers)
            if not heir:
                return self.no_heir(shard)
        added = [replica._replace(id=self.new_id(shard)) for replica in change.add]
        joining = [*(replica for replica in added if replica.role == metapb.Voter), *change.promote]
        transfer = [Transfer(each) for each in (*joining, *shard.replicas) if heir and each.store == heir.store][:1]
        if self.goes_joint(joining, leaving):
            swap: list[Step] = [EnterJoint(tuple(joining), tuple(leaving)), LeaveJoint(len(joining) + len(leaving))]
            # A newcomer can lead only once it votes, and the old leader only until the joint state is left.
            at = 0 if heir in shard.replicas else 1
            swap[at:at] = transfer
        else:
            swap = [*map(Promote, joining), *transfer, *map(Demote, change.demote)]
        return [*map(AddLearner, added), *swap, *map(Remove, change.remove)]

    def new_id(self, shard: Shard) -> int:
        return self._ids.allocate()

    def goes_joint(self, joining: Sequence[Replica], leaving: Sequence[Replica]) -> bool:
        return self._context.settings.joint_consensus and len(joining) + len(leaving) > 1

    def heir(self, shard: Shard, fit: Fit, replicas: Iterable[Replica]) -> Replica | None:
        """Of those that could take over from the leader, the one whose store leads least."""
        group = self._loads.of(shard.group_key)
        able = [each for each in replicas if each.id != shard.leader.id and self._fitter.may_lead(shard, each, fit)]
        return min(able, key=lambda replica: group.of(replica.store).leader_count, default=None)

    def no_heir(self, shard: Shard) -> Wait:
        return Wait("no replica can take over as leader", shard.leader.store, self._context.now + BUSY_SECONDS)
