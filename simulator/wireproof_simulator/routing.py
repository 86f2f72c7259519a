"""Hosts a core that calls out, or that can be ended while its machine lives on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from wireproof_reference.calls import Call, Reply
from wireproof_reference.core import Close, Core, Effect, Event, Peer, Received, Send
from wireproof_simulator.kernel.hosting import Disk, HostedCore
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation


class RoutedCore:
    """The kernel keeps the core's timers, jobs and disk. What it sends or closes goes to `route`, which must not
    answer before it returns. Until it is stopped, the core restarts with its machine."""

    def __init__(
        self,
        simulation: Simulation,
        machine: Machine,
        build: Callable[[], Core],
        route: Callable[[Send | Close], object],
        *,
        disk: Disk | None = None,
        compute_seconds: Callable[[float], float] = float,
    ) -> None:
        self.machine = machine
        self._exact = simulation.exact
        self._build: Callable[[], Core] | None = build
        self._route = route
        self._core: Core | None = None
        self._host = HostedCore(simulation, machine, self._boot, disk=disk, compute_seconds=compute_seconds)

    @property
    def alive(self) -> bool:
        return bool(self._core and self._host.core)

    def start(self) -> None:
        self._host.start()

    def stop(self) -> None:
        self._build = self._core = None

    def receive(self, peer: Peer, message: Any) -> None:
        if self.alive:
            self._host.deliver(Received(peer, _through_the_wire(message) if self._exact else message))

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        kept: list[Effect] = []
        for effect in self._core.handle(event, now) if self._core else ():
            if isinstance(effect, Send | Close):
                self._route(effect)
            else:
                kept.append(effect)
        return kept

    def _boot(self) -> Core:
        self._core = self._build() if self._build else None
        return self


def _through_the_wire(message: Any) -> Any:
    if isinstance(message, Call | Reply) and message.body is not None:
        return replace(message, body=type(message.body).FromString(message.body.SerializeToString()))
    return message
