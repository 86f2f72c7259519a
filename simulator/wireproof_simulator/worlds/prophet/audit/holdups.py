"""Splits the time of a repair or a drain into what held it up.

Now and then it looks at a sample of the shards that still wait, and shares the time since its last look among what
they wait for.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from wireproof_reference.prophet.scheduling.operators import Kind
from wireproof_reference.prophet.scheduling.waiting import NO_STORE
from wireproof_reports.simulation import Column, Table
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.worlds.prophet.audit.availability import SHARDS_LOOKED_AT, Availability
from wireproof_simulator.worlds.prophet.driver.hosted import HostedProphet
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.replica import Replica

SHORTEST_PAUSE, PAUSE_SHARE = 1.0, 0.01
"""Between two looks: seconds, and the share of the time so far."""


class Holdup(NamedTuple):
    text: str
    key: str = ""
    """Of the scenario, that would change it."""


NO_QUORUM = Holdup("A majority of the voters was out of reach", "prophet.location_labels, prophet.replicas")
ELECTION = Holdup("Electing a leader")
NO_PROPHET = Holdup("Prophet was out of reach", "prophet.zones")
SILENCE = Holdup("Waiting before a silent store counts as down", "prophet.max_down_time")
STORE_LIMIT = Holdup("The limit on how many replicas a store gains or loses in a minute", "prophet.store_limit")
NO_PLACE = Holdup("No store could take a replica", "machines.count, machines.disk, prophet.rules")
CHANGES = Holdup("Heartbeats and membership changes")
LINKS = Holdup("Copying data over the machines' links", "network.bandwidth")
ZONE_LINKS = Holdup("Copying data between zones", "network.zone_bandwidth")
DISKS = Holdup("Copying data to and from disks", "machines.disk_speed")

_COLUMNS = [
    Column(name="holdup", label="Held up by"),
    Column(name="seconds", label="Time", unit="seconds"),
    Column(name="share", label="Share", unit="share", bar=True),
    Column(name="key", label="The key that would change it"),
]


class Causes:
    def __init__(self, cluster: Cluster, availability: Availability, prophet: HostedProphet) -> None:
        self._cluster = cluster
        self._availability = availability
        self._prophet = prophet

    def of(self, shard_id: int) -> Holdup:
        cluster, prophet = self._cluster, self._prophet
        leader, store = self._built_leader(shard_id), cluster.leading_store(shard_id)
        if shard_id in self._availability.without_quorum.since:
            return NO_QUORUM
        if shard_id in self._availability.leaderless.since:
            return ELECTION
        if not prophet.is_serving or (store and not store.uplink.rounds):
            return NO_PROPHET
        if shard_id in prophet.worked_on():
            return self._copying(leader)
        for wait in prophet.waits(shard_id):
            if wait == NO_STORE:
                return NO_PLACE
            if wait.setting:
                return STORE_LIMIT if wait.setting == "store_limit" else SILENCE
            if wait == Kind.REPAIR.full or wait.reason == "the best stores are busy":
                return self._narrowest_in_use()
        if shard_id in cluster.dormancy.ids:
            members = cluster.seating[shard_id].shard.members
            return CHANGES if all(cluster.stores[each.store].machine.running for each in members) else SILENCE
        return SILENCE if leader and self._waits_for_silence(leader) else CHANGES

    def _built_leader(self, shard_id: int) -> Replica | None:
        group = self._cluster.groups.get(shard_id)
        return group.leader() if group else None

    def _waits_for_silence(self, leader: Replica) -> bool:
        reported = [member.id for member, _ in leader.down]
        members = (each.member for each in leader.progress.values() if each.member.id not in reported)
        machines = (self._cluster.stores[member.store].machine for member in members)
        return any(not (machine.running and machine.is_linked_with(leader.machine)) for machine in machines)

    def _copying(self, leader: Replica | None) -> Holdup:
        if not leader:
            return CHANGES
        for progress in leader.progress.values():
            if progress.sending and not progress.match:
                return self._narrowest(leader.machine, self._cluster.stores[progress.member.store].machine)
        return CHANGES

    def _narrowest_in_use(self) -> Holdup:
        """It waits for other shards' operators, so it is held up by what they are."""
        led = filter(self._cluster.leading_store, islice(self._prophet.worked_on(), SHARDS_LOOKED_AT))
        found = Counter(self._copying(self._built_leader(id_)) for id_ in led)
        return found.most_common(1)[0][0] if found else CHANGES

    def _narrowest(self, source: Machine, target: Machine) -> Holdup:
        network = self._cluster.simulation.network
        waits = {DISKS: max(source.drive.seconds_left(), target.drive.seconds_left())}
        waits[LINKS], waits[ZONE_LINKS] = network.seconds_left(source, target)
        return max(waits, key=waits.__getitem__)


class Holdups:
    """For the longest stretch in which some shard waited."""

    def __init__(self, cluster: Cluster, causes: Causes, sample: Callable[[], Iterable[int]]) -> None:
        """`sample` gives some of the shards that wait."""
        self._simulation = cluster.simulation
        self._causes = causes
        self._sample = sample
        self._longest: dict[Holdup, float] = {}
        self._stretch: dict[Holdup, float] | None = None
        self._shares: dict[Holdup, float] = {}
        self._began_at = self._looked_at = 0.0

    def begin(self) -> None:
        if self._stretch is None:
            self._stretch, self._shares = {}, {}
            self._began_at = self._looked_at = self._simulation.now
            self._simulation.after(0, self._look, self._stretch)

    def end(self) -> None:
        self._book()
        self._stretch = None

    def tables(self, name: str, title: str) -> list[Table]:
        self._book()
        total = sum(self._longest.values())
        rows: list[list[int | float | str | None]] = [
            [holdup.text, seconds, seconds / total, holdup.key]
            for holdup, seconds in sorted(self._longest.items(), key=lambda item: -item[1])
            if seconds
        ]
        note = "Each moment is shared among what a sample of the remaining shards waited for."
        return [Table(name=name, title=title, note=note, columns=_COLUMNS, rows=rows)] if rows else []

    def _look(self, stretch: dict[Holdup, float]) -> None:
        if stretch is not self._stretch:
            return
        self._book()
        found = Counter(map(self._causes.of, self._sample())) or Counter([CHANGES])
        self._shares = {holdup: count / found.total() for holdup, count in found.items()}
        pause = max(SHORTEST_PAUSE, PAUSE_SHARE * (self._simulation.now - self._began_at))
        self._simulation.after(pause, self._look, stretch)

    def _book(self) -> None:
        if (stretch := self._stretch) is None:
            return
        seconds, self._looked_at = self._simulation.now - self._looked_at, self._simulation.now
        for holdup, share in self._shares.items():
            stretch[holdup] = stretch.get(holdup, 0.0) + share * seconds
        if sum(stretch.values()) > sum(self._longest.values()):
            self._longest = stretch
