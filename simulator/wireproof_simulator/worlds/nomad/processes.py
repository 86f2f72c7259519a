"""Plays the operating system for a machine's reference driver. A task's process outlives the driver's."""

import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from wireproof_reference.core import Peer
from wireproof_reference.nomad.host.tasks import allocation_of
from wireproof_reference.nomad.plugin import system
from wireproof_simulator.kernel.machines import Machine

START_SECONDS = 0.5


class Witness(Protocol):
    def spawned(self, alloc_id: str, cores: Sequence[int], exit_: Callable[[], None]) -> None:
        """A process of this allocation runs. `exit_` ends it with success."""


@dataclass(eq=False, slots=True)
class _Process:
    driver: Peer
    """Who hears of its end."""
    status: int | None = None


class Processes:
    def __init__(self, machine: Machine, witness: Witness, tell: Callable[[Peer, object], None]) -> None:
        self._machine = machine
        self._witness = witness
        self._tell = tell
        self._running: dict[str, _Process] = {}
        self._starting: dict[str, Peer] = {}

    def take(self, driver: Peer, order: object) -> None:
        match order:
            case system.Spawn(task_id):
                # The request of a driver that has died since is taken over by that of its successor.
                if task_id not in self._starting:
                    self._machine.after(0 if task_id in self._running else START_SECONDS, self._spawn, order)
                self._starting[task_id] = driver
            case system.Adopt(task_id):
                self._adopt(driver, task_id)
            case system.Signal(task_id, number):
                self._end(task_id, -number)
            case system.Release(task_id):
                self._end(task_id, -signal.SIGKILL)
                self._running.pop(task_id, None)
                self._tell(driver, system.Released(task_id))

    def crashed(self) -> None:
        self._running.clear()
        self._starting.clear()

    def _spawn(self, order: system.Spawn) -> None:
        task_id, driver = order.task_id, self._starting.pop(order.task_id)
        if task_id not in self._running:
            self._running[task_id] = _Process(driver)
            self._witness.spawned(allocation_of(task_id), order.command.cores, lambda: self._end(task_id, 0))
        self._adopt(driver, task_id)

    def _adopt(self, driver: Peer, task_id: str) -> None:
        if (process := self._running.get(task_id)) is None:
            self._tell(driver, system.NotSpawned(task_id, "nothing is left of the task"))
            return
        process.driver, status = driver, process.status
        self._tell(driver, system.Spawned(task_id, b""))
        if status is not None:
            self._tell(driver, system.Ended(task_id, status))

    def _end(self, task_id: str, status: int) -> None:
        if (process := self._running.get(task_id)) and process.status is None:
            process.status = status
            self._tell(process.driver, system.Ended(task_id, status))
