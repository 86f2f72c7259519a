"""A process that costs no event of its own.

`Machine.spawn` takes an event to start, one to end, and one each time that a callback wakes the process. At one instant
processes run before callbacks, so a callback that has nothing more to do can as well run the process itself.
"""

from collections.abc import Generator, Hashable
from typing import Any, TypeVar

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation

Returned = TypeVar("Returned")
Steps = Generator[Hashable, Any, Returned]
"""They yield a name for what they wait for, and go on when they are woken with that name."""


class Course:
    __slots__ = ("_life", "_machine", "_simulation", "_steps", "awaited")

    def __init__(self, simulation: Simulation, machine: Machine) -> None:
        self.awaited: Hashable = None
        self._simulation = simulation
        self._machine = machine
        self._life = machine.life
        self._steps: Steps[None]

    def start(self, steps: Steps[None]) -> None:
        """It runs up to its first `yield` at once."""
        self._steps = steps
        self.awaited = next(steps)

    def wake(self, awaited: Hashable, value: object = None) -> None:
        """As the last thing that a timer or a message on its machine does."""
        # What a pause has held up is run in one go, by the fault's process.
        if self._simulation.exact or self._simulation.active_process:
            self.wake_soon(awaited, value)
        else:
            self._go_on(awaited, value)

    def wake_soon(self, awaited: Hashable, value: object = None) -> None:
        """Once the caller is done, as a process would be."""
        self._simulation.event().succeed().callbacks.append(lambda _: self._go_on(awaited, value))

    def _go_on(self, awaited: Hashable, value: object) -> None:
        if awaited == self.awaited and self._life == self._machine.life:
            try:
                self.awaited = self._steps.send(value)
            except StopIteration:
                self.awaited = None
                del self._steps
