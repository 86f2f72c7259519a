"""What the worlds of one run share."""

from dataclasses import dataclass
from typing import Protocol

from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.tasks import Scheduler
from wireproof_simulator.scenario.setup import Setup


class Stores(Protocol):
    """Those of one world, for another to add to. Store *i* is on machine *i*."""

    at_first: int

    def add(self, number: int) -> None:
        """Asking again changes nothing."""

    def has_started(self, number: int) -> bool: ...


@dataclass
class Datacenter:
    simulation: Simulation
    setup: Setup
    scheduler: Scheduler
    """A world may put its own here, for those that come after it."""
    stores: Stores | None = None
