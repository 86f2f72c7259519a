"""What really runs on the machines, which can differ from the scheduler's books while a fault lasts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from wireproof_protos.nomad.topology import format_ids
from wireproof_reference.nomad.host.runner import Halt, Run
from wireproof_reference.nomad.host.tasks import TaskSpec
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.tasks import Allocation, Task
from wireproof_simulator.worlds.nomad.cores import Grant
from wireproof_simulator.worlds.nomad.invariants import CoreWatch

_CONFIG = {"command": "work"}


@dataclass(eq=False, slots=True)
class Assignment:
    task: Task
    machine: Machine
    grant: Grant
    spec: TaskSpec
    allocation: Allocation | None = None
    """While it runs."""
    exit: Callable[[], None] | None = None
    """Ends its latest process."""


class Assignments:
    """Tells each agent of its tasks by `order`, and hears from the machine when one's process has been spawned."""

    def __init__(
        self,
        simulation: Simulation,
        watch: CoreWatch,
        order: Callable[[Machine, Run | Halt], None],
        on_start: Callable[[Assignment], object],
    ) -> None:
        self.by_task: dict[Task, Assignment] = {}
        self.lost_since: dict[Task, float] = {}
        self.longest_gap = 0.0
        """From the loss of a task to its next start. A pinned one can only wait for its machine, and is left out."""
        self._simulation = simulation
        self._watch = watch
        self._order = order
        self._on_start = on_start
        self._numbers = count()
        self._by_id: dict[str, Assignment] = {}
        self._by_machine: defaultdict[Machine, dict[Task, Assignment]] = defaultdict(dict)

    def assign(self, task: Task, machine: Machine, grant: Grant) -> None:
        self._simulation.counters["tasks_placed"] += 1
        self._simulation.record("placed", str(task), str(machine), format_ids(grant.cores))
        spec = TaskSpec(str(next(self._numbers)), _CONFIG, core_ids=grant.cores, mhz=grant.mhz)
        assignment = Assignment(task, machine, grant, spec)
        self.by_task[task] = self._by_machine[machine][task] = self._by_id[spec.alloc_id] = assignment
        self._order(machine, Run(spec))

    def revoke(self, task: Task, reason: str) -> None:
        """It counts as ended from now on, even if its agent hears of that only later."""
        self._simulation.counters[f"tasks_{reason}"] += 1
        self._lose(assignment := self._forget(task), reason)
        self._order(assignment.machine, Halt(assignment.spec.key))

    def finish(self, task: Task) -> None:
        self._simulation.counters["tasks_finished"] += 1
        self._end(assignment := self._forget(task), "finished")
        assert assignment.exit is not None
        assignment.exit()

    def crashed(self, machine: Machine) -> None:
        for assignment in list(self._by_machine[machine].values()):
            self._lose(assignment, "crashed")

    def wanted_on(self, machine: Machine) -> Iterable[TaskSpec]:
        return [assignment.spec for assignment in self._by_machine[machine].values()]

    def spawned(self, alloc_id: str, cores: Sequence[int], exit_: Callable[[], None]) -> None:
        if (assignment := self._by_id.get(alloc_id)) is None:
            return
        task, machine, grant, now = assignment.task, assignment.machine, assignment.grant, self._simulation.now
        self.longest_gap = max(self.longest_gap, now - self.lost_since.pop(task, now))
        allocation = Allocation(machine, grant.speed, grant.locality, tuple(cores))
        self._simulation.record("started", str(task), str(machine))
        self._watch.started(task, allocation)
        assignment.allocation, assignment.exit = allocation, exit_
        self._on_start(assignment)
        task.started(allocation)

    def _forget(self, task: Task) -> Assignment:
        assignment = self.by_task.pop(task)
        del self._by_machine[assignment.machine][task], self._by_id[assignment.spec.alloc_id]
        return assignment

    def _lose(self, assignment: Assignment, reason: str) -> None:
        if allocation := self._end(assignment, reason):
            self._simulation.counters["tasks_lost"] += 1
            if not assignment.task.pinned:
                self.lost_since[assignment.task] = self._simulation.now
            assignment.task.lost(allocation)

    def _end(self, assignment: Assignment, reason: str) -> Allocation | None:
        allocation, assignment.allocation = assignment.allocation, None
        if allocation:
            allocation.running = False
            self._simulation.record(reason, str(assignment.task), str(assignment.machine))
            self._watch.ended(assignment.task, allocation)
        return allocation
