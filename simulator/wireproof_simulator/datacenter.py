"""What the worlds of one run share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.prophet.section import Prophet
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.tasks import Allocation, Scheduler, Task

if TYPE_CHECKING:
    from wireproof_simulator.prophet.service import Prophet as ProphetService

STORE_CORES = 2


class Stores:
    """Prophet's stores as tasks. Store *i* is pinned to machine *i*."""

    def __init__(
        self, simulation: Simulation, scheduler: Scheduler, prophet: Prophet, add_store: Callable[[Machine], object]
    ) -> None:
        self._machines = simulation.machines
        self._scheduler = scheduler
        self._add_store = add_store
        self._asked = set(range(prophet.stores))
        self._started = set(self._asked)
        for number in range(prophet.stores):
            self._submit(number)
        # The Prophet world brings up those of `join` by itself, so they only need their cores.
        first = prophet.stores
        for join in sorted(prophet.join, key=lambda join: join.at):
            for number in range(first, first + join.stores):
                self._started.add(number)
                simulation.at(join.at, self.add, number)
            first += join.stores

    def add(self, number: int) -> None:
        """An empty store joins Prophet once its task has started. Asking again changes nothing."""
        if number not in self._asked:
            self._asked.add(number)
            self._submit(number)

    def has_started(self, number: int) -> bool:
        return number in self._started

    def _submit(self, number: int) -> None:
        self._scheduler.submit(
            Task("store", number, STORE_CORES, partial(self._start, number), pinned=self._machines[number])
        )

    def _start(self, number: int, allocation: Allocation) -> None:
        if number not in self._started:
            self._started.add(number)
            self._add_store(allocation.machine)


@dataclass
class Datacenter:
    simulation: Simulation
    setup: Setup
    scheduler: Scheduler
    outside_prophet: "ProphetService | None" = None
    """In place of the hosted reference."""
    stores: Stores | None = None
    """If the scenario has a `prophet` section."""
