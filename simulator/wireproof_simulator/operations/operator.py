"""Carries out the operations of a run, and reports on them as a world does."""

from collections.abc import Collection, Iterator, Sequence

from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import FaultMark, Figure, Outcome
from wireproof_simulator.faults.active import ActiveFaults
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.run import Run
from wireproof_simulator.kernel.world import Invariant, Resource, Violation, World, figure
from wireproof_simulator.operations.kind import Job, Operation
from wireproof_simulator.operations.kinds import OPERATION_KINDS

FINISHED = Invariant("operations-finish", "Every operation comes to its end.", "convergence")
JOBS_NAMED = 3


class Operator(World):
    title = "Operations"
    invariants = (FINISHED,)
    sentences = {"operation-begun": "It began.", "operation-finished": "It finished."}  # noqa: RUF012

    def __init__(self, run: Run, faults: ActiveFaults, kinds: Collection[str]) -> None:
        """`kinds` are those that the scenario can have, on any seed."""
        self._kinds = [kind for name, kind in OPERATION_KINDS.items() if name in kinds]
        self._run = run
        self._faults = faults
        self._jobs: list[Job] = []

    def carry_out(self, operation: Operation) -> Process:
        simulation = self._run.simulation
        yield simulation.timeout(operation.at - simulation.now)
        self._jobs.append(job := Job(operation, self._run, self._faults))
        self._run.look_closely()
        simulation.record("operation-begun", job.text)
        yield from operation.kind.carry_out(job)
        job.finished_at = job.active_until = simulation.now
        simulation.record("operation-finished", job.text)

    def marks(self) -> list[FaultMark]:
        return [
            FaultMark(kind=job.operation.kind.name, text=job.text, start=job.operation.at, end=job.finished_at)
            for job in self._jobs
        ]

    def uses(self, machine: Machine) -> list[Resource]:
        return []

    def active_until(self) -> float:
        return max((job.active_until for job in self._jobs), default=0.0)

    def unconverged(self) -> Iterator[Violation]:
        for job in self._jobs:
            if job.finished_at is None:
                yield Violation(FINISHED.name, job.text, job.obstacle() or "it is about to finish")

    def figures(self) -> Sequence[Figure]:
        return [self._figure(kind.name, *kind.figure) for kind in self._kinds if kind.figure]

    def outcome(self, unconverged: Sequence[Violation]) -> Outcome:
        if unconverged:
            return super().outcome(unconverged)
        timed = [job for job in self._jobs if job.operation.kind.figure]
        parts = [f"{job.text} took {format_quantity(_seconds(job), 'seconds')}" for job in timed[:JOBS_NAMED]]
        more = f" (and {len(timed) - JOBS_NAMED:,} more)" if timed[JOBS_NAMED:] else ""
        return Outcome(kind="repaired", detail="; ".join(parts) + more)

    def _figure(self, kind: str, name: str, label: str) -> Figure:
        jobs = [job for job in self._jobs if job.operation.kind.name == kind]
        if stuck := next((job for job in jobs if job.finished_at is None), None):
            return figure(name, label, None, "seconds", f"{stuck.text} did not finish")
        if not jobs:
            return figure(name, label, None, "seconds", f"there was no {kind}", applies=False)
        longest = max(jobs, key=_seconds)
        return figure(name, label, _seconds(longest), "seconds", longest.text)


def _seconds(job: Job) -> float:
    assert job.finished_at is not None
    return job.finished_at - job.operation.at
