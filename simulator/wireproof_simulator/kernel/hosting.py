"""Hosts a reference core on a simulated machine, as a network driver does on a real one."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from google.protobuf.message import Message

from wireproof_reference.calls import Call, Reply
from wireproof_reference.core import (
    Close,
    Compute,
    Computed,
    Core,
    Event,
    Peer,
    Persist,
    Received,
    Send,
    SetTimer,
    Started,
    TimerFired,
)
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation

Disk = dict[str, dict[bytes, bytes]]


class Host:
    """One life of a core, with its timers and jobs. It ends with `stop` or a crash, and only the disk outlasts it."""

    def __init__(
        self,
        simulation: Simulation,
        machine: Machine,
        core: Core,
        route: Callable[[Send | Close], object],
        *,
        disk: Disk | None = None,
        compute_seconds: Callable[[float], float] = float,
    ) -> None:
        """`route` gets what the core sends or closes, and must not answer before it returns. `compute_seconds` times
        a job from its `work`."""
        self._machine = machine
        self._life = machine.life
        self._exact = simulation.exact
        self._core = core
        self._route = route
        self._disk: Disk = {} if disk is None else disk
        self._compute_seconds = compute_seconds
        self._timers: dict[Hashable, SetTimer] = {}

    @property
    def alive(self) -> bool:
        return self._life == self._machine.life

    def start(self) -> None:
        self.deliver(Started(self._disk))

    def stop(self) -> None:
        self._life = -1

    def receive(self, peer: Peer, message: Any) -> None:
        self.deliver(Received(peer, through_the_wire(message) if self._exact else message))

    def deliver(self, event: Event) -> None:
        if self._life != self._machine.life:
            return
        for effect in self._core.handle(event, self._machine.time()):
            if isinstance(effect, Send):
                self._route(Send(effect.peer, through_the_wire(effect.message)) if self._exact else effect)
            elif isinstance(effect, Persist):
                self._persist(effect)
            elif isinstance(effect, SetTimer):
                self._set_timer(effect)
            elif isinstance(effect, Compute):
                self._machine.spawn(self._compute(effect))
            else:
                self._route(effect)

    def _persist(self, persist: Persist) -> None:
        for write in persist.writes:
            table = self._disk.setdefault(write.table, {})
            if write.value is None:
                table.pop(write.key, None)
            else:
                table[write.key] = write.value

    def _set_timer(self, timer: SetTimer) -> None:
        if timer.seconds is None:
            self._timers.pop(timer.key, None)
        else:
            self._timers[timer.key] = timer
            self._machine.after(timer.seconds, self._fire, timer)

    def _fire(self, timer: SetTimer) -> None:
        if self._timers.get(timer.key) is timer:
            del self._timers[timer.key]
            self.deliver(TimerFired(timer.key))

    def _compute(self, compute: Compute) -> Process:
        yield self._machine.work(self._compute_seconds(compute.work))
        try:
            computed = Computed(compute.key, compute.job())
        except Exception as error:
            computed = Computed(compute.key, error=error)
        self.deliver(computed)


def through_the_wire(message: Any) -> Any:
    if isinstance(message, Call | Reply):
        return replace(message, body=through_the_wire(message.body))
    return type(message).FromString(message.SerializeToString()) if isinstance(message, Message) else message
