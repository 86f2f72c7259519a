"""How a world asks for a task with cores on a machine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation


@dataclass(eq=False)
class Allocation:
    """One life of a task."""

    machine: Machine
    speed: float = 1.0
    """Divide work by it. It is 1 on nominal cores that share a NUMA node."""
    locality: float = 1.0
    """The factor in `speed` that is due to NUMA distances."""
    cores: tuple[int, ...] = ()
    running: bool = True
    """An eviction ends a task but not its machine's timers, so what they call must look here."""


def _ignore(_: Allocation) -> None:
    pass


@dataclass(frozen=True, eq=False)
class Task:
    """It is kept running. `started` and `lost` alternate, and neither is called from within `submit`."""

    kind: str
    """Such as `client`, `function` or `store`."""
    number: int
    cores: int
    started: Callable[[Allocation], object] = _ignore
    lost: Callable[[Allocation], object] = _ignore
    pinned: Machine | None = None
    mhz: int = 0
    """For a task that asks for compute and for no cores of its own."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.cores, self.mhz

    def __str__(self) -> str:
        return f"the {self.kind} on {self.pinned}" if self.pinned else f"{self.kind} {self.number}"


class Scheduler(Protocol):
    def submit(self, task: Task) -> None: ...


class RoundRobin:
    """For a scenario without Nomad. Cores never run out, and a task restarts only when its machine does."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._dealt = 0

    def submit(self, task: Task) -> None:
        machines = self._simulation.machines
        machine = task.pinned or machines[self._dealt % len(machines)]
        self._dealt += not task.pinned
        live: list[Allocation] = []

        def start() -> None:
            live.append(Allocation(machine))
            task.started(live[0])

        def lose() -> None:
            if live:
                live[0].running = False
                task.lost(live.pop())

        machine.on_crash.append(lose)
        machine.on_restart.append(start)
        if machine.up:
            machine.after(0, start)
