"""The simulator's view of one shard: it carries its replicas' messages, ticks them, and lets them sleep.

A group sleeps while it is at rest, and wakes just before anything that could end that: a message, a command, a fault
on one of its machines, or the moment when a silent member is to be reported as down. Replicas cannot tell.
"""

import math
from collections.abc import Callable
from typing import Any

from wireproof_simulator.worlds.prophet.raft.messages import Append, Canvass, Message
from wireproof_simulator.worlds.prophet.raft.node import FIRST_INDEX, LEADER, TICK, tick_phase
from wireproof_simulator.worlds.prophet.raft.shard import Entry, Member, Shard, subject
from wireproof_simulator.worlds.prophet.store.replica import Ground, Replica
from wireproof_simulator.worlds.prophet.store.sleep import Sleep, sleep_of


class Group:
    def __init__(self, ground: Ground, shard: Shard, on_change: Callable[["Group", Shard, Entry], object]) -> None:
        """`on_change` is told what the shard was, and what changed it."""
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
        self.reason = ""
        """Why Prophet sent its last command."""
        self.places: dict[bytes, float] = {}
        """The hot keys in its range, each with the bytes a second that it is written."""
        self.written_at = 0.0
        self.starved_since: float | None = None
        """When it was offered the first writes since it last committed any."""
        self.born_at = ground.simulation.now
        self._simulation = ground.simulation
        self._note = ground.simulation.trace.messages.append
        self._on_change = on_change
        self._phase = tick_phase(self._simulation.seed, shard.id)
        self._sleep: Sleep | None = Sleep(None, ())
        self._ticks = self._ticks_so_far()
        """The number of the next tick, or of the first that was left out."""
        self._alarm = math.inf

    @property
    def is_running(self) -> bool:
        return not self.latest.retired_at and not self.merged

    def leader(self) -> Replica | None:
        """The one that clients would find."""
        found = None
        for replica in self.replicas.values():
            if replica.role is LEADER and replica.machine.running and (not found or replica.term > found.term):
                found = replica
        return found

    def record(self, event: str, *details: Any) -> None:
        self._simulation.record(event, self.subject, *details)

    def command(self, text: str) -> None:
        """Its leader carries one out."""
        self.ground.note_command(self.id, text, self.reason, moves_leader=False)

    def post(self, sender: Replica, to: Member, message: Message) -> None:
        target = self.ground.stores[to.store].machine
        simulation = self._simulation
        simulation.network.post(simulation.now, sender.machine, target, self.id, self.deliver, (sender.me, to, message))

    def deliver(self, sender: Member, to: Member, message: Message) -> None:
        if self._sleep:
            self.wake()
        replica = self.replicas.get(to.store)
        if replica is None or replica.me.id != to.id:
            replica = self.tombstones.get(to.id) or (self.create(to) if isinstance(message, Append | Canvass) else None)
        if replica:
            self._note((self._simulation.now, self.subject, self.ground.stores[sender.store], replica.store, message))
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

    def applied(self, replica: Replica, entry: Entry) -> bool:
        """Whether it is the first to."""
        self.ground.witness.applying(self.id, replica, entry)
        if replica.commit <= self.index:
            return False
        self.index = replica.commit
        if entry.written:
            self._simulation.counters["bytes_written"] += entry.written
            self.starved_since = None
        if entry.shard:
            old, self.latest = self.latest, entry.shard
            self._on_change(self, old, entry)
        return True

    # Ticks and sleep

    def rest_under(self, leader: Replica) -> None:
        """It has been asleep from the start."""
        self.born_at = self._ticks = 0
        self._sleep = Sleep(leader, [each for each in self.replicas.values() if each is not leader])

    def wake(self) -> None:
        if sleep := self._sleep:
            first, self._sleep, self._ticks = self._ticks, None, self._ticks_so_far()
            if first < self._ticks:
                sleep.end([self._phase + number * TICK for number in range(max(first, self._ticks - 2), self._ticks)])
            self._simulation.at(self._phase + self._ticks * TICK, self._tick)

    def _ticks_so_far(self) -> int:
        now = self._simulation.now
        number = math.floor((now - self._phase) / TICK)
        while self._phase + number * TICK <= now:
            number += 1
        return number

    def _tick(self) -> None:
        is_written = self.places and self.written_at < self._simulation.duration
        written, leader = self._take_writes() if is_written else 0, self.leader()
        if not is_written and (self.ground.may_sleep or not self.replicas):
            self._sleep = sleep_of(self.replicas.values(), leader)
        if self._sleep:
            if self._alarm != (alarm := self._sleep.alarm()) < math.inf:
                self._alarm = alarm
                self._simulation.at(max(alarm, self._simulation.now), self.wake)
            return
        for replica in [*self.replicas.values()]:
            if replica.machine.running and not replica.deleted:
                replica.tick(written if replica is leader else 0)
        self._ticks += 1
        self._simulation.push(self._phase + self._ticks * TICK, 0, self._tick, ())

    def _take_writes(self) -> int:
        """What clients have sent since the last tick. If no leader takes it, it has failed."""
        until = min(self._simulation.now, self._simulation.duration)
        rate = sum(self.places.values())
        written, self.written_at = round(until * rate) - round(self.written_at * rate), until
        if written:
            self.starved_since = until if self.starved_since is None else self.starved_since
            self.ground.meter.offered(self.id, written, until - self.starved_since)
        return written
