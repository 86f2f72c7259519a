"""Faults, and what they do to machines while they last. They may overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from wireproof_simulator.kernel.machines import Impairment, Machine
from wireproof_simulator.kernel.network import Network

Kind = Literal["crash", "partition", "pause", "disk_full", "slow", "clock_skew", "loss"]
Scope = Literal["machine", "rack", "zone", "service"]
Resource = Literal["processor", "network", "disk", "clock"]

ACTS_ON: dict[Kind, Resource] = {
    "crash": "processor",
    "partition": "processor",
    "pause": "processor",
    "disk_full": "disk",
    "slow": "network",
    "clock_skew": "clock",
    "loss": "network",
}


@dataclass(frozen=True)
class Fault:
    at: float
    kind: Kind
    scope: Scope
    targets: tuple[int | str, ...]
    """Numbers of machines, racks or zones, or names of services."""
    lasts: float = math.inf
    seconds: float = 0.0
    """The delay that `slow` adds, or the offset of `clock_skew`."""
    factor: float = 1.0
    """By which `slow` multiplies latency and divides bandwidth."""
    rate: float = 0.0
    """Of `loss`."""
    names: tuple[int | str, ...] = field(default=(), compare=False)
    """The targets as the user knows them."""

    @property
    def is_idle(self) -> bool:
        """It has no strength."""
        return self.kind in ("slow", "clock_skew") and not self.seconds and self.factor == 1

    @property
    def end(self) -> float:
        return self.at + self.lasts

    def __str__(self) -> str:
        return f"{self.kind} {self.scope} {', '.join(map(str, self.names or self.targets))}"


@dataclass(frozen=True)
class Change:
    """A fault begins or heals."""

    fault: Fault
    machines: Sequence[Machine]
    healed: bool


class ActiveFaults:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._by_machine: dict[int, dict[int, Fault]] = {}

    def apply(self, number: int, change: Change) -> None:
        """`number` tells the fault apart from all others of the run."""
        fault = change.fault
        was_up = [machine.up for machine in change.machines]
        for machine in change.machines:
            active = self._by_machine.setdefault(machine.index, {})
            if change.healed:
                del active[number]
            else:
                active[number] = fault
                if fault.kind in ("slow", "loss"):
                    impairment = Impairment(fault.at, fault.end, fault.seconds, fault.factor, fault.rate)
                    self._network.impair(machine, impairment)
            _set_flags(machine, active)
            if fault.kind == "clock_skew":
                skew = sum(each.seconds for each in active.values() if each.kind == "clock_skew")
                machine.set_skew(skew, healed=change.healed)
            elif fault.kind in ("slow", "loss"):
                self._network.throttle(machine, math.prod(each.factor / (1 - each.rate) for each in active.values()))
        self._network.break_unreachable()
        for machine, up in zip(change.machines, was_up, strict=True):
            if up and not machine.up:
                for crashed in machine.on_crash:
                    crashed()
            elif machine.up and not up:
                for restarted in machine.on_restart:
                    machine.run(machine.life, restarted, ())
            machine.catch_up()


def _set_flags(machine: Machine, active: dict[int, Fault]) -> None:
    kinds = {fault.kind for fault in active.values()}
    machine.set_state(up="crash" not in kinds, paused="pause" in kinds)
    machine.disk_full = "disk_full" in kinds
    machine.side = sum(1 << number for number, fault in active.items() if fault.kind == "partition")
