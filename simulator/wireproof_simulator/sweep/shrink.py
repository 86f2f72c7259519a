"""Searches for a small case that fails for the same cause.

Candidates run in parallel, and the first in order that fails is taken. So the result is the same on any workers.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, get_args

from wireproof_protos.errors import InputError
from wireproof_reports.simulation import OutcomeKind
from wireproof_reports.sweep import Cause, RunResult, Shrinking
from wireproof_simulator.sweep import simpler
from wireproof_simulator.sweep.case import Case
from wireproof_simulator.sweep.job import Job
from wireproof_simulator.sweep.workers import Workers, run_all

FEW_FAULTS = 3
"""Faults can depend on one another's timing. If more than these are left, another failing run may do better."""

Way = Callable[[Case, RunResult], Iterator[Case]]


class Failing(NamedTuple):
    case: Case
    run: RunResult


class _OutOfRunsError(Exception):
    pass


class Shrinker:
    """`best` fails at every moment, so it can be saved whenever the search is cut short."""

    def __init__(self, cause: Cause, starts: Sequence[Failing], *, runs: int, exact: bool) -> None:
        self.cause = cause
        self.best = starts[0]
        self.state: Shrinking = "stopped"
        self.runs = 0
        self._starts = starts
        self._most_runs = runs
        self._exact = exact
        self._tried: set[str] = set()

    def shrink(self, workers: Workers, progress: Callable[["Shrinker"], object]) -> None:
        self._workers, self._progress = workers, progress
        try:
            self.state = self._search()
        except _OutOfRunsError:
            self.state = "out-of-runs"

    def _search(self) -> Shrinking:
        bold, fine = self._ways()
        reproduced = False
        for start in self._starts:
            if again := self._first_failing([start.case]):
                if not reproduced:  # The first start may be one that did not fail again.
                    self.best, reproduced = again, True
                self._descend(again, bold)
                if len(self.best.case.faults) <= FEW_FAULTS:
                    break
        if not reproduced:
            return "not-reproduced"
        self._descend(self.best, [*bold, *fine])
        return "finished"

    def _ways(self) -> tuple[list[Way], list[Way]]:
        """Only those that cannot bring the cause about by themselves, as less time would with a slow repair."""
        run, expected = self.best.run, self.best.case.variant.setup.scenario.expect
        faults: list[Way] = [simpler.narrower_faults, simpler.rounder_times]
        match self.cause.kind:
            case "safety":
                bold: list[Way] = [simpler.ended_at_the_violation, simpler.fewer_worlds, simpler.fewer_faults]
                return bold, [simpler.less_load, simpler.earlier_faults, *faults]
            case "convergence" | "error":
                return [simpler.fewer_worlds, simpler.fewer_faults], [simpler.less_load, *faults]
            case "outcome" if get_args(OutcomeKind).index(run.outcome) < get_args(OutcomeKind).index(expected):
                return [], []  # It went too well, and with fewer faults it always would.
            case _:
                return [simpler.fewer_faults], faults

    def _descend(self, current: Failing, ways: Sequence[Way]) -> None:
        before = None
        while current is not before:
            before = self._consider(current)
            for way in ways:
                while found := self._first_failing(way(*current)):
                    current = self._consider(found)

    def _consider(self, found: Failing) -> Failing:
        if len(found.case.faults) <= len(self.best.case.faults):
            self.best = found
        return found

    def _first_failing(self, cases: Iterable[Case]) -> Failing | None:
        candidates = self._untried(cases)
        while batch := list(islice(candidates, max(1, self._workers.capacity()))):
            allowed = batch[: self._most_runs - self.runs]
            results = dict(run_all(self._workers, enumerate(job for _, _, job in allowed)))
            for position, (text, case, _) in enumerate(allowed):
                self.runs += 1
                self._tried.add(text)
                self._progress(self)
                if any(cause.name == self.cause.name for cause in results[position].result.causes):
                    return Failing(case, results[position].result)
            if len(allowed) < len(batch):
                raise _OutOfRunsError
        return None

    def _untried(self, cases: Iterable[Case]) -> Iterator[tuple[str, Case, Job]]:
        offered = set()
        for case in cases:
            if (text := case.text()) not in self._tried and text not in offered:
                offered.add(text)
                try:
                    yield text, case, case.job(exact=self._exact)
                except InputError:  # Such as a fault on the service of a world that was left out.
                    self._tried.add(text)
