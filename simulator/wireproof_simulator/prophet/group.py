"""The simulator's view of one shard: it carries its replicas' messages, ticks them, and lets them sleep.

A group sleeps when more ticks would change nothing, and wakes just before anything that could: a command, a
fault on one of its machines, or the moment when a silent member is to be reported as down. Replicas never read it.
"""

import math
from typing import TYPE_CHECKING, Any

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.prophet.keys import contains
from wireproof_simulator.prophet.messages import Append, Canvass, Message
from wireproof_simulator.prophet.raft import ELECTION_TIMEOUT, FIRST_INDEX, TICK, Role
from wireproof_simulator.prophet.replica import Replica
from wireproof_simulator.prophet.shard import LEARNER, Entry, Member, Shard, subject

if TYPE_CHECKING:
    from wireproof_simulator.prophet.cluster import Cluster

QUIET = 5 * ELECTION_TIMEOUT
"""Replicas that could elect a leader would have tried at least twice in this time."""


class Group:
    def __init__(self, cluster: "Cluster", shard: Shard) -> None:
        self.cluster = cluster
        self.id = shard.id
        self.subject = subject(shard.id)
        self.replicas: dict[int, Replica] = {}
        """By store."""
        self.tombstones: dict[int, Replica] = {}
        """By replica id."""
        self.latest = shard
        """As of the highest index that any replica has applied."""
        self.index = FIRST_INDEX
        self.founders = [member.id for member in shard.members]
        self.merged = False
        self.places: list[bytes] = []
        """The hot keys in its range."""
        self.written_at = 0.0
        self.starved_since: float | None = None
        """When it was offered the first writes since it last committed any."""
        self.awake = False
        self._simulation = cluster.simulation
        self._phase = TICK * chance(self._simulation.seed, shard.id)
        self._stirred_at = self._alarm = 0.0
        self._linked: list[tuple[Replica, int]] = []
        """Each leader and follower that would be exchanging heartbeats if it were awake."""
        self._enrol(shard)

    @property
    def is_running(self) -> bool:
        return not self.latest.retired_at and not self.merged

    def leader(self) -> Replica | None:
        """The one that clients would find."""
        found = None
        for replica in self.replicas.values():
            if replica.role is Role.LEADER and replica.machine.running and (not found or replica.term > found.term):
                found = replica
        return found

    def record(self, event: str, *details: Any) -> None:
        self._simulation.record(event, self.subject, *details)

    def assess(self) -> None:
        self.cluster.availability.assess(self)

    def post(self, sender: Replica, to: Member, message: Message) -> None:
        target = self.cluster.stores[to.store].machine
        self._simulation.network.send(sender.machine, target, self.deliver, sender.me, to, message)

    def deliver(self, sender: Member, to: Member, message: Message) -> None:
        if not self.awake:
            self.wake()
        replica = self.replicas.get(to.store)
        if replica is None or replica.me.id != to.id:
            replica = self.tombstones.get(to.id) or (self.create(to) if isinstance(message, Append | Canvass) else None)
        if replica:
            replica.handle(sender, message)

    def create(self, member: Member) -> Replica | None:
        """An empty replica, unless the store has had this one or a later one."""
        old = self.replicas.get(member.store)
        if any(
            each and each.me.store == member.store and each.me.id >= member.id
            for each in (old, *self.tombstones.values())
        ):
            return None
        if old:
            old.delete()  # A store holds one member at most, so the older one has been removed.
        return self.cluster.replica_class(self, self.cluster.stores[member.store], member)

    def bury(self, replica: Replica) -> None:
        self.tombstones[replica.me.id] = self.replicas.pop(replica.store.id)
        self.stir()

    def applied(self, replica: Replica, entry: Entry) -> None:
        self._stirred_at = self._simulation.now
        self.cluster.auditor.applying(replica, entry)
        if replica.commit > self.index:
            self.index = replica.commit
            if entry.written:
                self._simulation.counters["bytes_written"] += entry.written
                self.starved_since = None
            if entry.shard:
                self._changed(entry, entry.shard)

    def _changed(self, entry: Entry, new: Shard) -> None:
        old, self.latest, counters = self.latest, new, self._simulation.counters
        self.cluster.stirred_at = self._simulation.now
        if entry.children:
            self.record("split", *(child.id for child in entry.children))
            counters["splits"] += 1
            for child in entry.children:
                group = self.cluster.add_group(child)
                group.places = [key for key in self.places if contains(child.span, key)]
                group.written_at = self.written_at
            self.places = []
            self.cluster.running_shards += len(entry.children) - 1
        elif entry.absorbs:
            self.record("merged", entry.absorbs[0], new.version)
            counters["merges"] += 1
            source = self.cluster.group(entry.absorbs[0])
            self.written_at = self.written_at if self.places else source.written_at
            self.places, source.places, source.merged = self.places + source.places, [], True
            source.assess()
            self.cluster.running_shards -= 1
        elif new.version != old.version:
            self.record("merge-prepared" if new.merging_into else "merge-abandoned", new.version)
        else:
            self.record("changed", new.describe())
            for member in old.members:
                self.cluster.stores[member.store].expected.discard(self.id)
            self._enrol(new)
            counters["replicas_added"] += max(0, len(new.members) - len(old.members))
            counters["replicas_removed"] += max(0, len(old.members) - len(new.members))
            if new.is_joint != old.is_joint:
                counters["joint_entered" if new.is_joint else "joint_left"] += 1

    def _enrol(self, shard: Shard) -> None:
        for member in shard.members:
            self.cluster.stores[member.store].expected.add(self.id)

    # Ticks and sleep

    def stir(self) -> None:
        self._stirred_at = self._simulation.now

    def wake(self) -> None:
        now = self._stirred_at = self._simulation.now
        if self.awake or not self.replicas:
            return
        self.awake = True
        for replica in self.replicas.values():
            replica.reset_timers()
        for leader, follower in self._linked:
            if progress := leader.progress.get(follower):
                progress.heard_at = now
        self._simulation.at(now + (self._phase - now) % TICK, self._tick)

    def rest_under(self, leader: Replica) -> None:
        """Start asleep, with every follower up to date."""
        self._linked = [(leader, follower) for follower in leader.progress]

    def _tick(self) -> None:
        written = self._take_writes() if self.places else 0
        leader = self.leader()
        if not written and self._fall_asleep(leader):
            return
        for replica in list(self.replicas.values()):
            if replica.machine.running and not replica.deleted:
                replica.tick(written if replica is leader else 0)
        self._simulation.at(self._simulation.now + TICK, self._tick)

    def _take_writes(self) -> int:
        """What clients have sent since the last tick. If no leader takes it, it has failed."""
        until = min(self._simulation.now, self._simulation.duration)
        rate = self.cluster.place_rate * len(self.places)
        written, self.written_at = round(until * rate) - round(self.written_at * rate), until
        if written:
            self.starved_since = until if self.starved_since is None else self.starved_since
            self.cluster.availability.offered(self.id, written, until - self.starved_since)
            self.cluster.stirred_at = until
        return written

    def _fall_asleep(self, leader: Replica | None) -> bool:
        now = self._simulation.now
        running = [replica for replica in self.replicas.values() if replica.machine.running]
        if self.places and now < self._simulation.duration:
            return False
        if any(each.machine.impaired_until >= now or each.has_work() for each in running):
            return False
        followers = self._content_followers(leader) if leader else []
        if followers is None or (len(running) > len(followers) + bool(leader) and now - self._stirred_at < QUIET):
            return False
        self.awake = False
        self._linked = [(leader, follower) for follower in followers] if leader else []
        if leader:
            self._set_alarm(leader, followers)
        return True

    def _content_followers(self, leader: Replica) -> list[int] | None:
        """Those in touch with the leader, if they make a quorum and neither side has anything to tell the other."""
        if leader.commit < leader.last_index or leader.down != leader.silent_members():
            return None
        followers = []
        for id_, progress in leader.progress.items():
            store = self.cluster.stores[progress.member.store]
            if store.machine.running and store.machine.side == leader.machine.side:
                replica = self.replicas.get(store.id)
                in_step = replica and (replica.term, replica.leader) == (leader.term, leader.me.id)
                is_heard = all(member.id != id_ for member, _ in leader.down)
                if not (in_step and is_heard and progress.match == progress.commit == leader.commit):
                    return None
                followers.append(id_)
        return followers if leader.me.role != LEARNER and leader.is_quorum(followers) else None

    def _set_alarm(self, leader: Replica, followers: list[int]) -> None:
        limits = [
            each.heard_at + self.cluster.max_down_time for id_, each in leader.progress.items() if id_ not in followers
        ]
        alarm = min((limit for limit in limits if limit >= self._simulation.now), default=math.inf)
        if self._alarm != alarm < math.inf:
            self._alarm = alarm
            self._simulation.at(alarm, self.wake)
