"""Machines: where they stand, and what faults have done to them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import simpy

from wireproof_simulator.kernel.clock import Callback, Clock, Process
from wireproof_simulator.kernel.disks import DiskSpeed, Drive

OUTSIDE = -1
"""The zone or rack of a machine that stands in none."""

EPOCH = 1_700_000_000.0
"""The Unix time at which every run starts."""


@dataclass(frozen=True)
class Site:
    """A machine as the scenario describes it. Racks and zones are numbered across the cluster."""

    name: str
    zone: int = OUTSIDE
    rack: int = OUTSIDE
    zone_name: str = ""
    rack_name: str = ""
    disk: int = 0
    used: int | None = None
    """Bytes in use at the start, if an inventory or a snapshot says so."""
    hardware: str = "cloud-vm"


@dataclass(frozen=True)
class Impairment:
    """What a fault does to a machine's links from `start` until `end`."""

    start: float
    end: float
    delay: float = 0.0
    factor: float = 1.0
    loss: float = 0.0


class Machine:
    def __init__(self, clock: Clock, index: int, site: Site, disk_speed: DiskSpeed | None = None) -> None:
        self.index = index
        self.site = site
        self.drive = Drive(clock, disk_speed or DiskSpeed())
        self.up = True
        self.paused = False
        self.running = True
        """Up and not paused."""
        self.life = 0
        """Rises with each crash."""
        self.mute = self.deaf = 0
        """A bit for each direction of a partition. A message is dropped if its sender is mute where it is deaf."""
        self.disk_full = False
        self.impairments: list[Impairment] = []
        self.impaired_until = -1.0
        """After this, no message to or from it is delayed or lost, or queues behind one that was."""
        self.on_crash: list[Callable[[], object]] = []
        self.on_restart: list[Callable[[], object]] = []
        self.on_disk_loss: list[Callable[[], object]] = []
        """Called while it is down, after `on_crash`."""
        self._clock = clock
        self._held: list[tuple[Callback, tuple[Any, ...]]] = []
        self._skew = 0.0
        self._latest_time = self._lead = 0.0
        self._paused_at = self._time_paused = 0.0

    def __repr__(self) -> str:
        return self.site.name

    def is_linked_with(self, other: "Machine") -> bool:
        """No partition lies between them, in either direction."""
        return not (self.mute & other.deaf or other.mute & self.deaf)

    def time(self) -> float:
        """Its own idea of Unix time. Rather than go back, it stands still."""
        return self.time_at(self._clock.now)

    def time_at(self, moment: float) -> float:
        """What that was at a moment since the last fault."""
        time = EPOCH + moment + self._skew + self._lead
        return time if time > self._latest_time else self._latest_time

    def at(self, time: float, callback: Callback, *arguments: Any) -> None:
        """A timer that is lost in a crash and held up by a pause."""
        self._clock.push(time, 0, self.run, (self.life, callback, arguments))

    def after(self, delay: float, callback: Callback, *arguments: Any) -> None:
        self._clock.push(self._clock.now + delay, 0, self.run, (self.life, callback, arguments))

    def wait(self, seconds: float) -> simpy.Event:
        """Such a timer as an event, for a process."""
        event = simpy.Event(self._clock)
        self.after(seconds, event.succeed)
        return event

    def after_work(self, seconds: float, callback: Callback, *arguments: Any) -> None:
        """As `after`, for time on the processor, which gets no further during a pause."""
        self.after(seconds, self._worked, self._clock.now + seconds, self._time_paused, callback, arguments)

    def work(self, seconds: float) -> simpy.Event:
        event = simpy.Event(self._clock)
        self.after_work(seconds, event.succeed)
        return event

    def _worked(self, due: float, paused_before: float, callback: Callback, arguments: tuple[Any, ...]) -> None:
        if (left := due + (self._time_paused - paused_before) - self._clock.now) > 0:
            self.after_work(left, callback, *arguments)
        else:
            callback(*arguments)

    def spawn(self, steps: Process) -> None:
        """Start a simpy process that ends if the machine crashes. It runs up to its first `yield` at once."""

        def follow(event: simpy.Event, life: int) -> Process:
            try:
                while True:
                    value = yield event
                    if life != self.life:
                        return
                    event = steps.send(value)
            except StopIteration:
                return

        if first := next(steps, None):
            simpy.Process(self._clock, follow(first, self.life))

    def run(self, life: int, callback: Callback, arguments: tuple[Any, ...]) -> None:
        if life == self.life:
            if self.running:
                callback(*arguments)
            elif self.up:
                self._held.append((callback, arguments))

    def set_state(self, *, up: bool, paused: bool) -> None:
        """Only changes the flags, so that a fault takes hold of all its machines before any of them reacts."""
        if self.up and not up:
            self.life += 1
            self._held.clear()
        if self.paused:
            self._time_paused += self._clock.now - self._paused_at
        self._paused_at = self._clock.now
        self.up, self.paused, self.running = up, paused, up and not paused

    def react(self, *, was_up: bool) -> None:
        """Tell those who run on it of a crash or a restart, and run what a pause held up."""
        if was_up and not self.up:
            for crashed in self.on_crash:
                crashed()
        elif self.up and not was_up:
            for restarted in self.on_restart:
                self.run(self.life, restarted, ())
        held, self._held = self._held, []
        for callback, arguments in held:
            self.run(self.life, callback, arguments)

    def set_skew(self, seconds: float, *, healed: bool) -> None:
        """A healed clock runs on from where it stands, since waiting for true time would let the fault live on."""
        self._latest_time = self.time()
        self._skew = seconds
        if healed:
            self._lead = max(0.0, self._latest_time - (EPOCH + self._clock.now + seconds))
