"""What really runs on the machines, which can differ from the scheduler's books while a fault lasts."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from wireproof_protos.nomad.topology import format_ids
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.tasks import Allocation, Task
from wireproof_simulator.worlds.nomad.cores import Grant
from wireproof_simulator.worlds.nomad.invariants import CoreWatch

START_SECONDS = 0.5


@dataclass(eq=False, slots=True)
class Assignment:
    task: Task
    machine: Machine
    grant: Grant
    allocation: Allocation | None = None
    """While it runs."""


class TaskRunner:
    def __init__(self, simulation: Simulation, watch: CoreWatch, on_start: Callable[[Assignment], object]) -> None:
        self.assignments: dict[Task, Assignment] = {}
        self.lost_since: dict[Task, float] = {}
        self.longest_gap = 0.0
        """From the loss of a task to its next start. A pinned one can only wait for its machine, and is left out."""
        self._simulation = simulation
        self._watch = watch
        self._on_start = on_start
        self._by_machine: defaultdict[Machine, dict[Task, Assignment]] = defaultdict(dict)

    def assign(self, task: Task, machine: Machine, grant: Grant) -> None:
        self._simulation.counters["tasks_placed"] += 1
        self._simulation.record("placed", str(task), str(machine), format_ids(grant.cores))
        assignment = self.assignments[task] = self._by_machine[machine][task] = Assignment(task, machine, grant)
        machine.after(START_SECONDS, self._start, assignment)

    def revoke(self, task: Task, reason: str) -> None:
        self._simulation.counters[f"tasks_{reason}"] += 1
        self._lose(self._forget(task), reason)

    def finish(self, task: Task) -> None:
        self._simulation.counters["tasks_finished"] += 1
        self._end(self._forget(task), "finished")

    def crashed(self, machine: Machine) -> None:
        for assignment in list(self._by_machine[machine].values()):
            self._lose(assignment, "crashed")

    def restore(self, machine: Machine) -> None:
        """The agent is back, and starts the tasks that are still its own."""
        for assignment in self._by_machine[machine].values():
            machine.after(START_SECONDS, self._start, assignment)

    def _start(self, assignment: Assignment) -> None:
        task, machine, grant = assignment.task, assignment.machine, assignment.grant
        if self.assignments.get(task) is assignment and not assignment.allocation:
            now = self._simulation.now
            self.longest_gap = max(self.longest_gap, now - self.lost_since.pop(task, now))
            allocation = assignment.allocation = Allocation(machine, grant.speed, grant.locality, grant.cores)
            self._simulation.record("started", str(task), str(machine))
            self._watch.started(task, allocation)
            self._on_start(assignment)
            task.started(allocation)

    def _forget(self, task: Task) -> Assignment:
        assignment = self.assignments.pop(task)
        del self._by_machine[assignment.machine][task]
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
