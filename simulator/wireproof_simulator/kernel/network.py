"""Datagrams, ordered connections and bulk transfers between machines.

When a message arrives, and whether it is lost, depend only on the seed, the link and the time at which it was sent.
A message sent later on a link never arrives earlier, so connections keep their order without any state.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.clock import Callback, Clock
from wireproof_simulator.kernel.machines import OUTSIDE, Impairment, Machine
from wireproof_simulator.kernel.transfers import Booking, Lane

LOSS_SLOT = 0.25
"""Loss comes in bursts of this many seconds: about TCP's least time to send again, and exact as a float."""

JITTER = 0.2
"""Each link is slower than the stated latency by a fixed share of at most this."""

_LINK_BITS = 20
_FLOW_BITS = 64
_MESSAGE_ORDER = 1 << 2 * _LINK_BITS + _FLOW_BITS


def order_of(source: Machine, target: Machine, flow: int = 0) -> int:
    """At one instant messages come after timers, in the order of their links, and on one link by their flows."""
    return _MESSAGE_ORDER | (source.index << _LINK_BITS | target.index) << _FLOW_BITS | flow


@dataclass(frozen=True)
class Links:
    """One-way latencies in seconds, and each machine's bytes a second in each direction."""

    rack: float
    zone: float
    cross_zone: float
    bandwidth: float
    zone_bandwidth: float | None = None
    """From each zone to each other one."""


class Network:
    def __init__(self, clock: Clock, links: Links, seed: int) -> None:
        self.links = links
        self.longest_round_trip = 2 * (1 + JITTER) * max(links.rack, links.zone, links.cross_zone)
        """While no fault impairs a link."""
        self._clock = clock
        self._seed = seed
        self._latencies: dict[int, float] = {}
        self._lanes: dict[Machine, tuple[Lane, Lane]] = {}
        self._zone_lanes: dict[tuple[int, int], Lane] = {}
        self._open: dict[Connection | Transfer, None] = {}

    @staticmethod
    def reachable(source: Machine, target: Machine) -> bool:
        """Both are up, though perhaps paused, and no partition lies between them in either direction."""
        return source.up and target.up and source.is_linked_with(target)

    @staticmethod
    def carries(source: Machine, target: Machine) -> bool:
        """The same, for this direction only."""
        return source.up and target.up and not source.mute & target.deaf

    def latency(self, source: Machine, target: Machine) -> float:
        """Of the link while no fault impairs it."""
        link = source.index << _LINK_BITS | target.index
        latency = self._latencies.get(link)
        if latency is None:
            here, there = source.site, target.site
            if here.zone != there.zone or here.zone == OUTSIDE:
                stated = self.links.cross_zone
            else:
                stated = self.links.rack if here.rack == there.rack != OUTSIDE else self.links.zone
            latency = self._latencies[link] = stated * (1 + JITTER * chance(self._seed, link))
        return latency

    def is_steady(self, source: Machine, target: Machine) -> bool:
        """Until the next fault, what is sent is handled after just the link's latency, and queues behind nothing."""
        return target.running and source.impaired_until < self._clock.now > target.impaired_until

    def impair(self, machine: Machine, impairment: Impairment) -> None:
        slowest = max(self.links.rack, self.links.zone, self.links.cross_zone) * (1 + JITTER)
        machine.impairments.append(impairment)
        until = impairment.end + slowest * impairment.factor + impairment.delay
        machine.impaired_until = max(machine.impaired_until, until)
        for each in self._open:
            if isinstance(each, UrgentTransfer):
                each.expect()

    def throttle(self, machine: Machine, slowdown: float) -> None:
        """From now on its link moves bulk data this many times slower than it could."""
        for lane in self._lanes_of(machine):
            lane.set_rate(self.links.bandwidth / slowdown)

    def lost(self, source: Machine, target: Machine, sent: float) -> bool:
        return self._lost_until(source, target, sent) > sent

    def arrival(self, source: Machine, target: Machine, sent: float) -> float:
        """When a message arrives that is sent again for as long as it is lost."""
        latency = self._latencies.get(source.index << _LINK_BITS | target.index) or self.latency(source, target)
        if source.impaired_until < sent > target.impaired_until:
            return sent + latency
        while (retry := self._lost_until(source, target, sent)) > sent:
            sent = retry
        arrival = sent + latency
        for each in (*source.impairments, *target.impairments):
            if sent >= each.start:
                # What is sent after the fault has healed still queues behind what was sent during it.
                arrival = max(arrival, min(sent, each.end) + latency * each.factor + each.delay)
        return arrival

    def send(self, source: Machine, target: Machine, callback: Callback, *arguments: Any) -> None:
        """A datagram: `callback` runs on the target, unless loss, a partition or the target's crash drops it."""
        self.post(self._clock.now, source, target, 0, callback, arguments)

    def post(
        self, sent: float, source: Machine, target: Machine, flow: int, callback: Callback, arguments: tuple[Any, ...]
    ) -> None:
        """A datagram of a numbered flow. Whether a fault drops it is decided now and when it arrives.

        It may leave later. A past `sent` restores one that was left out, and that would still be on its way.
        """
        if source.mute & target.deaf or not (source.up and target.up):
            return
        link = source.index << _LINK_BITS | target.index
        if source.impaired_until < sent > target.impaired_until:
            arrival = sent + (self._latencies.get(link) or self.latency(source, target))
        elif self.lost(source, target, sent):
            return
        else:
            arrival = self.arrival(source, target, sent)
        order = _MESSAGE_ORDER | link << _FLOW_BITS | flow
        self._clock.push(arrival, order, _land, (source, target, target.life, callback, arguments))

    def connect(self, client: Machine, server: Machine) -> "Connection | None":
        """The client's end of a new connection, or None if the server cannot be reached."""
        if not self.reachable(client, server):
            return None
        near, far = Connection(self, client, server), Connection(self, server, client)
        near.other, far.other = far, near
        self._open[near] = None
        return near

    def transfer(
        self,
        source: Machine,
        target: Machine,
        size: float,
        ended: Callable[[bool], object],
        *,
        drives: Sequence[Lane] = (),
        urgent: bool = False,
    ) -> "Transfer":
        """Move bytes over both machines' links, that between their zones, and `drives`. The slowest decides.

        `ended` is told whether they arrived. It is always called, later, and on neither machine.
        """
        lanes = [self._lanes_of(source)[0], self._lanes_of(target)[1], *drives]
        zones = source.site.zone, target.site.zone
        if self.links.zone_bandwidth and zones[0] != zones[1] and OUTSIDE not in zones:
            if zones not in self._zone_lanes:
                self._zone_lanes[zones] = Lane(self._clock, self.links.zone_bandwidth)
            lanes.append(self._zone_lanes[zones])
        transfer = (UrgentTransfer if urgent else Transfer)(self, source, target, lanes, ended)
        self._open[transfer] = None
        transfer.begin(size)
        if source.mute & target.deaf or not (source.up and target.up):
            transfer.cut()
        return transfer

    def seconds_left(self, source: Machine, target: Machine) -> tuple[float, float]:
        """Of the transfers that wait for the slower of their links, and of those for the link between their zones."""
        own = max(self._lanes_of(source)[0].seconds_left(), self._lanes_of(target)[1].seconds_left())
        between = self._zone_lanes.get((source.site.zone, target.site.zone))
        return own, between.seconds_left() if between else 0.0

    def break_unreachable(self) -> None:
        """End the connections and transfers that a crash or a partition has just cut."""
        for each in list(self._open):
            if not (self.carries if isinstance(each, Transfer) else self.reachable)(each.local, each.remote):
                each.cut()

    def _lanes_of(self, machine: Machine) -> tuple[Lane, Lane]:
        """Out and in."""
        if machine not in self._lanes:
            self._lanes[machine] = Lane(self._clock, self.links.bandwidth), Lane(self._clock, self.links.bandwidth)
        return self._lanes[machine]

    def _lost_until(self, source: Machine, target: Machine, sent: float) -> float:
        slot = math.floor(sent / LOSS_SLOT)
        for each in (*source.impairments, *target.impairments):
            is_lossy = each.loss and each.start <= sent < each.end
            if is_lossy and each.loss > chance(self._seed, source.index, target.index, slot):
                return min((slot + 1) * LOSS_SLOT, each.end)
        return sent


def _land(source: Machine, target: Machine, life: int, callback: Callback, arguments: tuple[Any, ...]) -> None:
    if not source.mute & target.deaf:
        if target.running and life == target.life:  # What `run` does, without a call for each message.
            callback(*arguments)
        else:
            target.run(life, callback, arguments)


def _ignore(*_: object) -> None:
    pass


class Connection:
    """One end of an ordered connection. Loss delays its messages; a crash or a partition breaks it at once."""

    other: "Connection"

    def __init__(self, network: Network, local: Machine, remote: Machine) -> None:
        self.local = local
        self.remote = remote
        self.open = True
        self.on_message: Callable[[Any], object] = _ignore
        self.on_close: Callable[[], object] = _ignore
        """Called once, unless this end closed first or its machine crashed."""
        self._network = network
        self._clock = network._clock
        self._life = local.life
        self._order = order_of(local, remote)

    def send(self, message: Any, sent: float | None = None) -> None:
        """A past `sent` restores a message that was left out, and that would still be on its way."""
        if self.open:
            arrival = self._network.arrival(self.local, self.remote, self._clock.now if sent is None else sent)
            self._clock.push(arrival, self._order, self.other._arrive, (message,))

    def close(self) -> None:
        """What was sent before still arrives."""
        if self.open:
            self.open = False
            arrival = self._network.arrival(self.local, self.remote, self._clock.now)
            self._clock.at(arrival, self.other.cut, order=self._order)

    def cut(self) -> None:
        for end in (self, self.other):
            self._network._open.pop(end, None)
            if end.open:
                end.open = False
                self._clock.at(self._clock.now, end.local.run, end._life, end.on_close, (), order=end.other._order)

    def _arrive(self, message: Any) -> None:
        if self.open:
            self.local.run(self._life, self.on_message, (message,))


class Transfer:
    def __init__(
        self, network: Network, local: Machine, remote: Machine, lanes: Sequence[Lane], ended: Callable[[bool], object]
    ) -> None:
        self.local = local
        self.remote = remote
        self._network = network
        self._ended = ended
        self._lanes = lanes

    def begin(self, size: float) -> None:
        self._lanes_left = len(self._lanes)
        for lane in self._lanes:
            lane.add(size, self._passed)

    def cut(self) -> None:
        """Frees its lanes for what waits behind it. Once it has ended, this does nothing."""
        if self in self._network._open:
            del self._network._open[self]
            self._leave_lanes()
            self._network._clock.after(0, self._ended, False)

    def _leave_lanes(self) -> None:
        for lane in self._lanes:
            lane.drop(self._passed)

    def _passed(self) -> None:
        self._lanes_left -= 1
        if not self._lanes_left:
            network = self._network
            network._clock.at(network.arrival(self.local, self.remote, network._clock.now), self._arrive)

    def _arrive(self) -> None:
        if self in self._network._open:
            del self._network._open[self]
            self._ended(True)


class UrgentTransfer(Transfer):
    _due = -1.0

    def begin(self, size: float) -> None:
        self._bookings: list[Booking] = []
        expect = self.expect
        for lane in self._lanes:
            self._bookings.append(lane.book(size, expect))
        expect()

    def expect(self) -> None:
        """Works out when it arrives, at first and whenever a fault may have changed that."""
        network, passed = self._network, 0.0
        for booking in self._bookings:
            if booking.end > passed:
                passed = booking.end
        if (due := network.arrival(self.local, self.remote, passed)) != self._due:
            self._due = due
            network._clock.push(due, 0, self._arrive_if_due, ())

    def _leave_lanes(self) -> None:
        for lane, booking in zip(self._lanes, self._bookings, strict=True):
            lane.cancel(booking)

    def _arrive_if_due(self) -> None:
        if self._due == self._network._clock.now and self._network._open.pop(self, True) is None:
            self._bookings.clear()  # They refer back to it, and the collector seldom runs.
            self._ended(True)
