"""The simulator's view of one shard: it carries its replicas' messages, ticks them, and lets them sleep.

A group sleeps when more ticks would change nothing, and wakes just before anything that could: a command, a
fault on one of its machines, or the moment when a silent member is to be reported as down. Replicas never read it.
"""

import math
from collections.abc import Callable
from typing import Any

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.worlds.prophet.raft.messages import Append, Canvass, Message
from wireproof_simulator.worlds.prophet.raft.node import ELECTION_TIMEOUT, FIRST_INDEX, TICK, Role
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER, Entry, Member, Shard, subject
from wireproof_simulator.worlds.prophet.store.replica import Ground, Replica

QUIET = 5 * ELECTION_TIMEOUT
"""Replicas that could elect a leader would have tried at least twice in this time."""


class Group:
    def __init__(
        self, ground: Ground, shard: Shard, key_rate: float, on_change: Callable[["Group", Shard, Entry], object]
    ) -> None:
        """Each hot key is written at `key_rate`. `on_change` is told what the shard was, and what changed it."""
        self.ground = ground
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
        self._simulation = ground.simulation
        self._key_rate = key_rate
        self._on_change = on_change
        self._phase = TICK * chance(self._simulation.seed, shard.id)
        self._stirred_at = self._alarm = 0.0
        self._linked: list[tuple[Replica, int]] = []
        """Each leader and follower that would be exchanging heartbeats if it were awake."""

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

    def post(self, sender: Replica, to: Member, message: Message) -> None:
        target = self.ground.stores[to.store].machine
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
        if (old or self.tombstones) and any(
            each and each.me.store == member.store and each.me.id >= member.id
            for each in (old, *self.tombstones.values())
        ):
            return None
        if old:
            old.delete()  # A store holds one member at most, so the older one has been removed.
        replica = self.replicas[member.store] = self._simulation.part(Replica)(self, member)
        return replica

    def bury(self, replica: Replica) -> None:
        self.tombstones[replica.me.id] = self.replicas.pop(replica.store.id)
        self.stir()

    def applied(self, replica: Replica, entry: Entry) -> None:
        self._stirred_at = self._simulation.now
        self.ground.witness.applying(self.id, replica, entry)
        if replica.commit > self.index:
            self.index = replica.commit
            if entry.written:
                self._simulation.counters["bytes_written"] += entry.written
                self.starved_since = None
            if entry.shard:
                old, self.latest = self.latest, entry.shard
                self._on_change(self, old, entry)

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
        rate = self._key_rate * len(self.places)
        written, self.written_at = round(until * rate) - round(self.written_at * rate), until
        if written:
            self.starved_since = until if self.starved_since is None else self.starved_since
            self.ground.meter.offered(self.id, written, until - self.starved_since)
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
            store = self.ground.stores[progress.member.store]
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
            each.heard_at + self.ground.max_down_time for id_, each in leader.progress.items() if id_ not in followers
        ]
        alarm = min((limit for limit in limits if limit >= self._simulation.now), default=math.inf)
        if self._alarm != alarm < math.inf:
            self._alarm = alarm
            self._simulation.at(alarm, self.wake)
