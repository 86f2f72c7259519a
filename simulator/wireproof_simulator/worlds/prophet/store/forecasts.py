"""Who is elected in a group at rest, and when, in closed form. None stands for a race, which takes raft to decide."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.raft.node import ELECTION_TIMEOUT, TICK, election_due, tick_phase
from wireproof_simulator.worlds.prophet.raft.shard import Beat, Member
from wireproof_simulator.worlds.prophet.store.store import Store


class Win(NamedTuple):
    time: float
    winner: Member
    voter: Machine
    """Its ballot makes the majority."""


class Forecasts:
    def __init__(self, simulation: Simulation, stores: Mapping[int, Store]) -> None:
        self._simulation = simulation
        self._stores = stores
        self._latency = simulation.network.latency
        self._round_trip = simulation.network.longest_round_trip

    def last_tick(self, shard_id: int) -> float:
        """Below 0 before the first."""
        phase = tick_phase(self._simulation.seed, shard_id)
        return phase + math.floor((self._simulation.now - phase) / TICK) * TICK

    def after_crash(self, beat: Beat, survivors: Sequence[Member]) -> Win | None:
        """The leader is about to crash. The first to miss it wins a trial and the election, if nobody rivals it."""
        if (sent := self.last_tick(beat.shard.id)) < 0:
            return None
        leader, waits = self._stores[beat.leader.store].machine, []
        for member in survivors:
            heard_at = sent + self._latency(leader, machine := self._stores[member.store].machine)
            waits.append((election_due(self._simulation.seed, member.id, heard_at), heard_at, member, machine))
        waits.sort()
        (due, _, winner, candidate), *others = waits
        voters, needed = [machine for *_, machine in others], len(beat.shard.members) // 2
        trial_won, _ = self._majority(candidate, voters, needed, due)
        won, voter = self._majority(candidate, voters, needed, trial_won)
        for its_due, heard_at, _, _ in others:
            if its_due < won + self._round_trip or due - heard_at < ELECTION_TIMEOUT:
                return None
        return Win(won, winner, voter)

    def after_hand_over(self, beat: Beat, heir: Member) -> tuple[float, Win] | None:
        """The leader asks `heir` to take over. First comes when the leader hears of the new term."""
        now, stores = self._simulation.now, self._stores
        if not self._round_trip < now - self.last_tick(beat.shard.id) < TICK - 3 * self._round_trip:
            return None
        leader, candidate = stores[beat.leader.store].machine, stores[heir.store].machine
        voters = [stores[member.store].machine for member in beat.shard.members if member is not heir]
        asked = now + self._latency(leader, candidate)
        won, voter = self._majority(candidate, voters, len(beat.shard.members) // 2, asked)
        return asked + self._latency(candidate, leader), Win(won, heir, voter)

    def _majority(self, candidate: Machine, voters: list[Machine], needed: int, asked: float) -> tuple[float, Machine]:
        latency = self._latency
        ballots = [(asked + latency(candidate, each) + latency(each, candidate), each.index, each) for each in voters]
        ballots.sort()
        time, _, voter = ballots[needed - 1]
        return time, voter
