"""`sweep --find`: the value nearest to the start of a range at which every seed passes.

A value that fails mostly shows that in its first run, and one that passes needs them all. So values are tried from
the start on, which also finds the right one where a larger value can do worse than a smaller.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from wireproof_protos.errors import InputError
from wireproof_reports.sweep import Found, RunResult, SweepSummary, Tried
from wireproof_simulator.sweep.job import Finished, Job
from wireproof_simulator.sweep.ranges import Range
from wireproof_simulator.sweep.sweep import Plan, Sweep
from wireproof_simulator.sweep.variants import Variant
from wireproof_simulator.sweep.workers import Workers, run_all

MOST_IN_A_ROW = 64
"""A longer range is first gone through in so many even steps, and then between the two around the answer."""


@dataclass
class _Trial:
    """One value."""

    variants: Sequence[Variant] = ()
    refusal: str = ""
    reports: list[tuple[str, Finished]] = field(default_factory=list)
    jobs: Iterator[tuple[str, Job]] = field(default_factory=lambda: iter(()))
    is_complete: bool = False

    @property
    def first_failure(self) -> RunResult | None:
        order = {variant.label: position for position, variant in enumerate(self.variants)}
        failed = [(each.result.seed, order[label], each.result) for label, each in self.reports if each.result.causes]
        return min(failed, key=lambda each: each[:2])[2] if failed else None


class Search:
    def __init__(self, plan: Plan, values: Range, load: Callable[[str], Sequence[Variant]]) -> None:
        """`load` gives the variants for an assignment, and raises InputError if it cannot be."""
        self._plan = plan
        self._values = values
        self._load = load
        self._trials: dict[int, _Trial] = {}
        self._answer: int | None = None
        self._is_over = False
        self._started = time.perf_counter()

    @property
    def finished(self) -> int:
        return sum(len(trial.reports) for trial in self._trials.values())

    @property
    def planned(self) -> int:
        """So far. At least one value has yet to run every seed."""
        return self.finished + (0 if self._is_over else len(self._plan.seeds) * len(self._plan.variants))

    def run(self, workers: Workers, finished: Callable[[RunResult], object]) -> None:
        first, last = 0, self._values.count - 1
        while first <= last:
            stride = math.ceil((last - first + 1) / MOST_IN_A_ROW)
            for position in dict.fromkeys([*range(first, last + 1, stride), last]):
                if self._passes(position, workers, finished):
                    self._answer, last = position, position - 1
                    break
                first = position + 1
        if (other := self._other_side()) is not None:
            self._run(self._trials[other], workers, finished, until_it_fails=False)
        self._is_over = True

    def shrink(self, workers: Workers, progress: object) -> None:
        """The failures on the way are what was asked for."""

    def summary(self, *, command: str = "", workers_lost: int = 0, stopped: str = "") -> SweepSummary:
        shown = [self._trials[each] for each in (self._other_side(), self._answer) if each is not None]
        variants = [variant for trial in shown for variant in trial.variants] or self._plan.variants
        sweep = Sweep(replace(self._plan, variants=variants))
        for label, report in (each for trial in shown for each in trial.reports):
            sweep.add(label, report)
        answer, values = self._answer if self._is_over else None, self._values
        found = Found(
            key=values.key,
            value=None if answer is None else values.value(answer),
            low=values.value(0),
            high=values.value(values.count - 1),
            untried=self._untried(answer),
            variants=[variant.label for variant in self._trials[answer].variants] if answer is not None else [],
            tried=[self._tried(position) for position in sorted(self._trials) if self._is_decided(position)],
        )
        return sweep.summary(command=command, workers_lost=workers_lost, stopped=stopped).model_copy(
            update={
                "verdict": "incomplete" if not self._is_over else "failed" if answer is None else "passed",
                "found": found,
                "failures": [],
                "wall_seconds": round(time.perf_counter() - self._started, 3),
            }
        )

    def _passes(self, position: int, workers: Workers, finished: Callable[[RunResult], object]) -> bool:
        trial = self._trials[position] = _Trial()
        assignment = f"{self._values.key}={self._values.text(position)}"
        try:
            trial.variants = self._load(assignment)
        except InputError as error:
            trial.refusal = str(error)
            return False
        trial.jobs = Sweep(replace(self._plan, variants=trial.variants)).jobs()
        self._run(trial, workers, finished, until_it_fails=True)
        return not trial.first_failure

    def _run(
        self, trial: _Trial, workers: Workers, finished: Callable[[RunResult], object], *, until_it_fails: bool
    ) -> None:
        while not (until_it_fails and trial.first_failure):
            # Batches grow, so that a value that passes keeps the workers busy and one that fails wastes little.
            if not (batch := list(islice(trial.jobs, max(1, workers.capacity(), len(trial.reports))))):
                trial.is_complete = True
                return
            for label, report in run_all(workers, batch):
                if report.result.verdict in ("error", "lost"):
                    problem = report.refusal or "".join(f"{each.name}, {each.detail}" for each in report.result.causes)
                    raise InputError(f"with {label}: {problem or 'every worker that took a run died.'}")
                trial.reports.append((label, report))
                finished(report.result)

    def _other_side(self) -> int | None:
        """The last value before the answer, or of all, that could be run."""
        end = math.inf if self._answer is None else self._answer
        return max(
            (position for position, trial in self._trials.items() if position < end and trial.reports), default=None
        )

    def _untried(self, answer: int | None) -> int:
        end = self._values.count if answer is None else answer
        return end - sum(position < end for position in self._trials)

    def _is_decided(self, position: int) -> bool:
        trial = self._trials[position]
        return bool(trial.is_complete or trial.refusal or trial.first_failure)

    def _tried(self, position: int) -> Tried:
        trial, value = self._trials[position], self._values.value(position)
        if failure := trial.first_failure:
            cause = failure.causes[0]
            detail = cause.detail.partition(f"{cause.name}: ")[2] if cause.kind == "limit" else cause.detail
            return Tried(value=value, passed=False, why=f"seed {failure.seed} fails {cause.name}: {detail}")
        return Tried(value=value, passed=not trial.refusal, why=trial.refusal)


def first_variants(values: Range, load: Callable[[str], Sequence[Variant]]) -> Sequence[Variant]:
    """Of some value. If neither end nor the middle can be loaded, the mistake is more than one value's."""
    for position in (values.count - 1, values.count // 2, 0):
        assignment = f"{values.key}={values.text(position)}"
        try:
            return load(assignment)
        except InputError as error:
            problem = str(error).replace(f"--set {values.key}", f"--find {values.key}", 1)
    raise InputError(problem)
