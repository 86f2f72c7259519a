"""Which shards lack replicas, a quorum or a leader, and for how long. This is the truth, whatever Prophet believes."""

from collections.abc import Callable, Collection
from itertools import islice

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.audit.moves import Moves
from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.raft.quorum import Vote, vote_result
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER, Shard
from wireproof_simulator.worlds.prophet.store.cluster import Cluster

SHARDS_LOOKED_AT = 32


def sample_of(ids: Collection[int]) -> list[int]:
    return list(islice(ids, 0, None, len(ids) // SHARDS_LOOKED_AT + 1))


class Ailment:
    """The shards that are in one bad state."""

    def __init__(self, simulation: Simulation) -> None:
        self.since: dict[int, float] = {}
        self.ever: set[int] = set()
        self.peak = 0
        self.over_after = 0.0
        """The longest spell: from when one shard fell into it until none was left."""
        self.nearly_over_after = 0.0
        """The same, until a hundredth of the spell's peak was left."""
        self.on_spell: list[tuple[Callable[[], object], Callable[[], object]]] = []
        """What to call when one begins, and when it ends."""
        self._simulation = simulation
        self._longest = self._spell_began = 0.0
        self._spell_peak = 0
        self._sample: list[int] = []

    def sample(self) -> list[int]:
        self._sample = self._sample or sample_of(self.since)
        return self._sample

    def note(self, shard_id: int, ails: bool) -> None:
        if ails == (shard_id in self.since):
            return
        now = self._simulation.now
        self._sample.clear()
        if ails:
            if not self.since:
                self._spell_began, self._spell_peak = now, 0
                for begin, _ in self.on_spell:
                    begin()
            self.since[shard_id] = now
            self.ever.add(shard_id)
            if len(self.since) > self._spell_peak:
                self._spell_peak = len(self.since)
                self.peak = max(self.peak, self._spell_peak)
        else:
            self._longest = max(self._longest, now - self.since.pop(shard_id))
            if len(self.since) == self._spell_peak // 100:
                self.nearly_over_after = max(self.nearly_over_after, now - self._spell_began)
            if not self.since:
                self.over_after = max(self.over_after, now - self._spell_began)
                for _, end in self.on_spell:
                    end()

    def longest(self) -> float:
        """For one shard."""
        return max([self._longest, *(self._simulation.now - since for since in self.since.values())])


class Availability:
    def __init__(self, cluster: Cluster) -> None:
        self.short = Ailment(cluster.simulation)
        """Fewer voters that hold the data and reach each other than the rules ask for."""
        self.without_quorum = Ailment(cluster.simulation)
        self.leaderless = Ailment(cluster.simulation)
        """No leader that reaches a quorum."""
        self.longest_without_writes = 0.0
        """For which one shard was offered writes and committed none."""
        self.offered_at = 0.0
        self.moves = Moves(cluster)
        self.commanded, self.copied = self.moves.commanded, self.moves.copied
        self._cluster = cluster
        self._offered_to_nobody = 0
        self._unled_keys_time = 0.0
        """The share of the key space that had no leader, times the seconds under load, in spells that are over."""
        self._unled_keys: dict[int, float] = {}

    def offered(self, id_: int, size: int, starved_for: float) -> None:
        simulation = self._cluster.simulation
        simulation.counters["bytes_offered"] += size
        self.offered_at = min(simulation.now, simulation.duration)
        self._offered_to_nobody += size * (id_ in self.leaderless.since)
        self.longest_without_writes = max(self.longest_without_writes, starved_for)

    def of_writes(self) -> float | None:
        """Where some shards stand for all, they only tell what leaders refuse. The time without one is known of all."""
        section, simulation = self._cluster.section, self._cluster.simulation
        written, offered = simulation.counters["bytes_written"], simulation.counters["bytes_offered"]
        if not offered:
            return None
        if section.writes.hot_keys or section.writes.skew or section.written_keys == section.shards:
            return written / offered
        unled = self._unled_keys_time + sum(map(self._unled_so_far, self._unled_keys))
        taken = min(1.0, written / max(1, offered - self._offered_to_nobody))
        return taken * max(0.0, 1 - unled / min(simulation.now, simulation.duration))

    def _unled_so_far(self, shard_id: int) -> float:
        simulation = self._cluster.simulation
        seconds = min(simulation.now, simulation.duration) - self.leaderless.since[shard_id]
        return self._unled_keys[shard_id] * max(0.0, seconds)

    def assess(self, id_: int) -> None:
        group = self._cluster.groups[id_]
        shard, running, stores = group.latest, group.is_running, self._cluster.stores
        voters: list[tuple[Machine, int, bool]] = []
        for member, store, role in shard.members if running else ():
            machine = stores[store].machine
            if machine.running and role != LEARNER:
                replica = group.replicas.get(store)
                # A split's first members hold the data in the parent, until they apply it.
                voters.append((machine, member, bool(replica and replica.shard) or member in group.founders))
        leader = group.leader()
        is_led, copies = _seen_from(leader.machine, voters, shard) if leader else (False, 0)
        has_quorum = is_led
        if not is_led:
            hubs = {(machine.mute, machine.deaf): machine for machine, _, _ in voters}
            views = [_seen_from(machine, voters, shard) for machine in hubs.values()]
            has_quorum, copies = any(won for won, _ in views), max((count for _, count in views), default=0)
        self.short.note(shard.id, running and copies < self._cluster.wanted_voters)
        self.without_quorum.note(shard.id, running and not has_quorum)
        self.note_leader(shard, unled=running and not is_led)

    def assess_dormant(self, shard: Shard, copies: int, *, is_led: bool) -> None:
        """It has always had a quorum."""
        self.short.note(shard.id, copies < self._cluster.wanted_voters)
        self.note_leader(shard, unled=not is_led)

    def note_leader(self, shard: Shard, *, unled: bool) -> None:
        if unled:
            self._unled_keys[shard.id] = keys.share(shard.span)
        elif shard.id in self._unled_keys:
            self._unled_keys_time += self._unled_so_far(shard.id)
            del self._unled_keys[shard.id]
        else:
            return
        self.leaderless.note(shard.id, unled)


def _seen_from(hub: Machine, voters: list[tuple[Machine, int, bool]], shard: Shard) -> tuple[bool, int]:
    """Whether the running voters that it is linked with are a quorum, and how many of them hold the data."""
    linked = [each for each in voters if hub.is_linked_with(each[0])] if hub.mute or hub.deaf else voters
    has_data = {member: has_data for _, member, has_data in linked}
    is_all = len(linked) == len(shard.members)
    wins = is_all or vote_result(*shard.voter_sets(), dict.fromkeys(has_data, True)) is Vote.WON
    return wins, sum(has_data.values())
