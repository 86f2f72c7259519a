"""The scheduler's books for one machine."""

from collections.abc import Sequence

from wireproof_protos.nomad.topology import Core, Topology
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.tasks import Task
from wireproof_simulator.worlds.nomad.cores import Grant, Placement, grant_of
from wireproof_simulator.worlds.nomad.section import Nomad


class Node:
    def __init__(self, machine: Machine, topology: Topology, nomad: Nomad, placement: Placement) -> None:
        self.machine = machine
        self.topology = topology
        self.bookings: dict[Task, Grant] = {}
        self.held: set[int] = set()
        self.charged = 0
        self.placement = placement
        self._memory_bound = nomad.memory_bound
        self._offers: dict[tuple[int, int], Grant | None] = {}

    def cores(self) -> Sequence[Core]:
        return self.topology.usable_cores

    def capacity(self) -> int:
        return self.topology.schedulable_compute

    def offer(self, task: Task) -> Grant | None:
        """What the task would get here, if it fits."""
        if task.shape not in self._offers:
            grant = self._grant(task)
            self._offers[task.shape] = grant if grant and self.charged + grant.mhz <= self.capacity() else None
        return self._offers[task.shape]

    def fill_with(self, grant: Grant) -> float:
        """Nomad's bin-packing score rises with this, as long as memory plays no part."""
        return (self.charged + grant.mhz) / max(self.capacity(), 1)

    def book(self, task: Task, grant: Grant) -> None:
        self.bookings[task] = grant
        self.held.update(grant.cores)
        self.charged += grant.mhz
        self._offers.clear()

    def release(self, task: Task) -> None:
        grant = self.bookings.pop(task)
        self.held.difference_update(grant.cores)
        self.charged -= grant.mhz
        self._offers.clear()

    def _grant(self, task: Task) -> Grant | None:
        if not task.cores:
            return Grant((), task.mhz)
        free = [core for core in self.cores() if core.id not in self.held]
        if len(free) < task.cores:
            return None
        return grant_of(self.topology, self.placement.choose(self.topology, free, task.cores), self._memory_bound)
