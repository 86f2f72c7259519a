"""When a group's ticks can be left out, and how it then comes to be just as if they had all happened.

Two things go on in a group at rest. The leader and the followers that it reaches trade heartbeats, of which only the
latest leaves a mark. And a replica that reaches nobody keeps calling trial elections, which only move its timer.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.raft.messages import Accepted, Append
from wireproof_simulator.worlds.prophet.raft.node import FOLLOWER, TICK, Progress
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER
from wireproof_simulator.worlds.prophet.store.replica import Replica


def may_sleep(simulation: Simulation, max_down_time: float) -> bool:
    """Not if a heartbeat's answer can miss the next tick, or a follower can count as down between two."""
    return not simulation.exact and simulation.network.longest_round_trip < TICK < max_down_time / 2


class Sleep(NamedTuple):
    leader: Replica | None
    followers: Sequence[Replica]
    strays: Sequence[Replica] = ()

    def alarm(self) -> float:
        """When the leader is next to report a member as down."""
        if not (leader := self.leader):
            return math.inf
        spared = {each.me.id for each in self.followers} | {member.id for member, _ in leader.down}
        heard = (each.heard_at for id_, each in leader.progress.items() if id_ not in spared)
        return min(heard, default=math.inf) + leader.ground.max_down_time

    def end(self, ticks: Sequence[float]) -> None:
        """`ticks` are the times of the last two that were left out."""
        if leader := self.leader:
            for follower in self.followers:
                for sent in ticks:
                    _trade_heartbeats(leader, follower, sent)
        for stray in self.strays:
            _call_elections(stray, ticks[-1])


def sleep_of(replicas: Iterable[Replica], leader: Replica | None) -> Sleep | None:
    """None unless the group is at rest."""
    if leader and (
        leader.commit < leader.last_index
        or leader.heir
        or max(leader.machine.impaired_until, leader.synced_at) >= leader.simulation.now
    ):
        return None
    others = {each.store.id: each for each in replicas if each.machine.running and each is not leader}
    followers = []
    if leader:
        carries = leader.simulation.network.carries
        for progress in leader.progress.values():
            store = leader.ground.stores[progress.member.store]
            if not _has_nothing_to_send(leader, progress) or leader.group.id not in store.expected:
                return None
            if carries(leader.machine, store.machine):
                if not carries(store.machine, leader.machine):
                    return None
                if not ((follower := others.pop(store.id, None)) and _is_in_step(leader, progress, follower)):
                    return None
                followers.append(follower)
        is_safe = leader.me.role != LEARNER and leader.is_quorum([each.me.id for each in followers])
        if not is_safe or leader.down != leader.silent_members() or leader.has_work():
            return None
    strays = [each for each in others.values() if each.shard]
    return Sleep(leader, followers, strays) if all(map(_is_alone, strays)) else None


def _has_nothing_to_send(leader: Replica, progress: Progress) -> bool:
    """So that a heartbeat leaves the leader as it is, whether or not it arrives."""
    if progress.sending or progress.next <= leader.offset:
        return not progress.sending
    unsent = leader.log[progress.next - 1 - leader.offset :][:1]
    return progress.told == leader.commit and (not unsent or bool(unsent[0].takes_room and not progress.has_room))


def _is_in_step(leader: Replica, progress: Progress, follower: Replica) -> bool:
    now = leader.simulation.now
    return (
        progress.match == progress.commit == progress.next - 1 == leader.commit
        and (follower.me.id, follower.term, follower.leader) == (progress.member.id, leader.term, leader.me.id)
        and follower.role is FOLLOWER
        and min(follower.heard_at, progress.heard_at) > now - TICK
        and max(follower.machine.impaired_until, follower.synced_at) < now
        and not follower.has_work()
    )


def _is_alone(stray: Replica) -> bool:
    """A fault wakes only the groups that count one of its machines as a member."""
    assert stray.shard
    carries = stray.simulation.network.carries
    stores = [stray.ground.stores[member.store] for member in stray.shard.members if member.id != stray.me.id]
    return (
        all(stray.group.id in store.expected and not carries(stray.machine, store.machine) for store in stores)
        and not (stray.leads or stray.is_quorum(()) or stray.has_work())
        and stray.election_due() > stray.simulation.now
    )


def _trade_heartbeats(leader: Replica, follower: Replica, sent: float) -> None:
    """What would still be on its way is sent after all."""
    network, now, index = leader.simulation.network, leader.simulation.now, leader.commit
    progress, id_, deliver = leader.progress[follower.me.id], leader.group.id, leader.group.deliver
    arrival = sent + network.latency(leader.machine, follower.machine)
    if arrival > now:
        beat = Append(leader.term, index, leader.term_at(index), (), index)
        network.post(sent, leader.machine, follower.machine, id_, deliver, (leader.me, progress.member, beat))
        return
    follower.heard_at, answered = arrival, arrival + network.latency(follower.machine, leader.machine)
    if answered > now:
        answer = Accepted(leader.term, index, index, follower.has_room(0))
        network.post(arrival, follower.machine, leader.machine, id_, deliver, (follower.me, leader.me, answer))
    else:
        progress.heard_at, progress.has_room = answered, follower.has_room(0)


def _call_elections(stray: Replica, last_tick: float) -> None:
    if (due := stray.election_due()) <= stray.simulation.now:
        stray.time_out(stray.heard_at)
        while due <= stray.simulation.now:
            stray.heard_at = due
            due = stray.election_due()
    if due < last_tick + TICK:
        stray.machine.at(due, stray.time_out, stray.heard_at)
