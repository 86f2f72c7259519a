"""The tasks of the `nomad` section, which do nothing but take room and, if they have work, finish it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.tasks import Allocation, Task
from wireproof_simulator.worlds.nomad.section import TaskGroup

_ORDER, _WORK = 7001, 7002


class Load:
    def __init__(self, simulation: Simulation, submit: Callable[[Task], None], finish: Callable[[Task], None]) -> None:
        self._simulation = simulation
        self._submit = submit
        self._finish = finish
        self._numbers = count()

    def add(self, groups: Sequence[TaskGroup]) -> None:
        """Tasks of different groups arrive mixed."""
        wanted = [group for group in groups for _ in range(group.count)]
        for position in sorted(range(len(wanted)), key=partial(chance, self._simulation.seed, _ORDER)):
            self._add_one(wanted[position])

    def _add_one(self, group: TaskGroup) -> None:
        def started(allocation: Allocation) -> None:
            if group.work:
                allocation.machine.spawn(self._work(task, allocation, group, group.work))

        task = Task("task", next(self._numbers), group.cores or 0, started, mhz=group.cpu or 0)
        self._submit(task)

    def _work(self, task: Task, allocation: Allocation, group: TaskGroup, mean: float) -> Process:
        work = mean * (0.5 + chance(self._simulation.seed, _WORK, task.number))
        yield allocation.machine.work(work / allocation.speed)
        if allocation.running:
            self._finish(task)
            if self._simulation.now < self._simulation.duration:
                self._add_one(group)
