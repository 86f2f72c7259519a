"""What a store does with the commands that Prophet pushes.

Like v0.3.0's, it carries out a stale one if it still can. Unlike them, it adds no member for one: a promotion that
comes after the learner's removal would bring back an id whose replica is gone for good.
"""

from collections.abc import Callable, Sequence

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_simulator.worlds.prophet.driver import wire
from wireproof_simulator.worlds.prophet.raft.membership import Action, ChangeRefused
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER, VOTER, Entry, Member, Shard
from wireproof_simulator.worlds.prophet.store.merges import Merges
from wireproof_simulator.worlds.prophet.store.replica import Ground, Replica
from wireproof_simulator.worlds.prophet.store.splits import Splits

MAX_TRANSFER_LAG = 2

_ACTIONS = {
    (metapb.AddNode, VOTER): Action.ADD_VOTER,
    (metapb.AddLearnerNode, LEARNER): Action.ADD_LEARNER,
}


class Commands:
    def __init__(self, splits: Splits, merges: Merges, knows: Callable[[int], bool]) -> None:
        self.moved_at = 0.0
        """When a replica or a leader last moved."""
        self._splits = splits
        self._merges = merges
        self._knows = knows

    def obey(self, replica: Replica, command: rpcpb.ResourceHeartbeatRsp) -> None:
        if command.destroyDirectly:
            replica.delete(erase_range=True)
        elif (shard := replica.shard) and replica.may_change and not shard.merging_into:
            is_current = shard.epoch == (command.resourceEpoch.version, command.resourceEpoch.confVer)
            changes = [command.configChange] if command.HasField("configChange") else command.configChangeV2.changes
            if not is_current and not all(shard.member(change.replica.id) for change in changes):
                return
            if command.HasField("configChange"):
                self.change(replica, shard, changes, joint=False)
            elif command.HasField("configChangeV2"):
                self.change_jointly(replica, shard, changes)
            elif command.HasField("transferLeader"):
                self._transfer(replica, command.transferLeader.replica.id)
            elif command.HasField("splitResource") and is_current:
                self._splits.ask(replica, shard, list(command.splitResource.keys))
            elif command.HasField("merge") and is_current:
                target = wire.shard_of(replica.store.uplink.prophet.adapter.decode_shard(command.merge.target))
                if self._knows(target.id):
                    self._merges.prepare(replica, shard, target)

    def change_jointly(self, leader: Replica, shard: Shard, changes: Sequence[rpcpb.ConfigChange]) -> None:
        if changes:
            if not shard.retired_at:
                self.change(leader, shard, changes, joint=True)
        elif shard.is_joint and leader.me.id in leader.incoming:
            moved = sum(member.role not in (VOTER, LEARNER) for member in shard.members)
            self._propose(
                leader, shard.with_membership(shard.membership().leave_joint(), (), moved), "leave the joint state"
            )

    def change(self, leader: Replica, shard: Shard, changes: Sequence[rpcpb.ConfigChange], *, joint: bool) -> None:
        steps: list[tuple[Action, int]] = []
        joining: list[Member] = []
        for change in changes:
            member = wire.member_of(change.replica)
            known = shard.member(member.id)
            removes = change.changeType == metapb.RemoveNode
            action = Action.REMOVE if removes else _ACTIONS.get((change.changeType, member.role))
            if known:
                fits = known.store == member.store and (removes or known.role != member.role)
            else:
                is_free = all(each.store != member.store for each in (*shard.members, *joining))
                fits = not removes and is_free and member.store in leader.ground.stores
                joining.append(member)
            if not action or not fits or (member.id == leader.me.id and not joint):
                return
            steps.append((action, member.id))
        try:
            membership = shard.membership().enter_joint(steps) if joint else shard.membership().simple(steps)
        except ChangeRefused:
            return
        names = {member.id: leader.ground.name_of(member.store) for member in (*shard.members, *joining)}
        text = ", ".join(f"{action.value} {id_} on {names[id_]}" for action, id_ in steps)
        self._propose(
            leader, shard.with_membership(membership, joining, len(steps)), "enter a joint state: " * joint + text
        )

    def _propose(self, leader: Replica, shard: Shard, text: str) -> None:
        leader.group.command(text)
        self.moved_at = leader.simulation.now
        leader.propose(Entry(leader.term, shard=shard))

    def _transfer(self, leader: Replica, heir: int) -> None:
        progress = leader.progress.get(heir)
        if progress and heir in leader.incoming and progress.match >= leader.last_index - MAX_TRANSFER_LAG:
            self.note_hand_over(leader.ground, leader.group.id, progress.member, leader.group.reason)
            leader.transfer_to(progress)

    def note_hand_over(self, ground: Ground, shard_id: int, heir: Member, reason: str) -> None:
        ground.note_command(shard_id, f"hand over to {ground.name_of(heir.store)}", reason, moves_leader=True)
        self.moved_at = ground.simulation.now


def heir_named_by(command: rpcpb.ResourceHeartbeatRsp) -> int:
    """0 unless a hand-over is what a store would make of it."""
    if command.destroyDirectly or command.HasField("configChange") or command.HasField("configChangeV2"):
        return 0
    return command.transferLeader.replica.id
