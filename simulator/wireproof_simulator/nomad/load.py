"""The tasks of the `nomad` section, which do nothing but take room and, if they have work, finish it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.nomad.section import TaskGroup
from wireproof_simulator.tasks import Allocation, Task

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
                work = group.work * (0.5 + chance(self._simulation.seed, _WORK, task.number))
                allocation.machine.work(work / allocation.speed, done, allocation)

        def done(allocation: Allocation) -> None:
            if allocation.running:
                self._finish(task)
                if self._simulation.now < self._simulation.duration:
                    self._add_one(group)

        task = Task("task", next(self._numbers), group.cores or 0, started, mhz=group.cpu or 0)
        self._submit(task)
