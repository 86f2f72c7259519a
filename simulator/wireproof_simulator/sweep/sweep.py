"""A sweep from its first run to its summary. It can be summed up at any moment."""

import itertools
import shlex
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports.sweep import (
    Cause,
    FailureResult,
    FigureHeading,
    RunResult,
    SweepSummary,
    VariantResult,
)
from wireproof_reports.sweep_files import FAILURES
from wireproof_simulator.scenario.defects import find_defect
from wireproof_simulator.sweep.case import Case
from wireproof_simulator.sweep.distributions import difference, distribution
from wireproof_simulator.sweep.job import Finished, Job
from wireproof_simulator.sweep.shrink import Failing, Shrinker
from wireproof_simulator.sweep.variants import Variant
from wireproof_simulator.sweep.workers import Workers, run_all

STARTS = 5
"""How many failing runs of one cause the shrinker may start from."""


@dataclass(frozen=True)
class Plan:
    source: str
    """The scenario, as the user named it."""
    variants: Sequence[Variant]
    seeds: range
    out: Path
    defect: str | None = None
    exact: bool = False
    shrink_runs: int = 300


class Sweep:
    def __init__(self, plan: Plan) -> None:
        self.planned = len(plan.seeds) * len(plan.variants)
        self._plan = plan
        self._variants = {variant.label: variant for variant in plan.variants}
        self._runs: list[RunResult] = []
        self._figures: dict[str, FigureHeading] = {}
        self._shrinkers: dict[str, Shrinker] = {}
        self._started = time.perf_counter()
        for variant in plan.variants:
            find_defect(self._defect(variant), variant.setup.sections)

    @property
    def finished(self) -> int:
        return len(self._runs)

    def jobs(self) -> Iterator[tuple[str, Job]]:
        """Seed by seed, so that a sweep that is cut short still compares like with like."""
        for seed in self._plan.seeds:
            for variant in self._plan.variants:
                yield variant.label, Job(variant.setup, seed, self._defect(variant), self._plan.exact)

    def run(self, workers: Workers, finished: Callable[[RunResult], object]) -> None:
        for label, report in run_all(workers, self.jobs()):
            self.add(label, report)
            finished(self._runs[-1])

    def add(self, label: str, report: Finished) -> None:
        if report.refusal:
            raise InputError(f"with {label}: {report.refusal}" if label else report.refusal)
        for figure in report.figures:
            self._figures.setdefault(figure.name, FigureHeading.model_validate(figure, from_attributes=True))
        self._runs.append(report.result.model_copy(update={"variant": label}))

    def shrink(self, workers: Workers, progress: Callable[[Shrinker], object]) -> None:
        self._shrinkers = {cause.name: self._shrinker(cause, runs) for cause, runs in self._by_cause()}
        for shrinker in self._shrinkers.values():
            (self._plan.out / FAILURES).mkdir(exist_ok=True)  # Paths in a case start from there.
            shrinker.shrink(workers, progress)

    def summary(self, *, command: str = "", workers_lost: int = 0, stopped: str = "") -> SweepSummary:
        plan, runs = self._plan, self._sorted_runs()
        verdicts = Counter(run.verdict for run in runs)
        by_variant: dict[str, list[RunResult]] = {label: [] for label in self._variants}
        for run in runs:
            by_variant[run.variant].append(run)
        return SweepSummary(
            scenario=plan.variants[0].setup.scenario.name,
            description=plan.variants[0].setup.scenario.description,
            verdict="failed"
            if verdicts["failed"]
            else "passed"
            if verdicts["passed"] == self.planned
            else "incomplete",
            defect=plan.defect,
            exact=plan.exact,
            command=command,
            first_seed=plan.seeds[0],
            seeds=len(plan.seeds),
            stopped=stopped,
            workers_lost=workers_lost,
            wall_seconds=round(time.perf_counter() - self._started, 3),
            figures=list(self._figures.values()),
            variants=[
                self._variant_result(self._variants[label], own, by_variant[plan.variants[0].label])
                for label, own in by_variant.items()
            ],
            failures=list(self._failures()),
            runs=runs,
        )

    def _defect(self, variant: Variant) -> str | None:
        return variant.setup.scenario.defect if self._plan.defect is None else self._plan.defect

    def _sorted_runs(self) -> list[RunResult]:
        positions = {label: position for position, label in enumerate(self._variants)}
        return sorted(self._runs, key=lambda run: (positions[run.variant], run.seed))

    def _by_cause(self) -> list[tuple[Cause, list[RunResult]]]:
        groups: dict[str, tuple[Cause, list[RunResult]]] = {}
        for run in self._sorted_runs():
            for cause in run.causes:
                groups.setdefault(cause.name, (cause, []))[1].append(run)
        return list(groups.values())

    def _shrinker(self, cause: Cause, runs: Sequence[RunResult]) -> Shrinker:
        def faults_before_the_end(run: RunResult) -> int:
            faults = self._variants[run.variant].setup.disturbances_for(run.seed)
            return sum(fault.at <= run.simulated_seconds for fault in faults)

        starts = []
        for run in sorted(runs, key=faults_before_the_end)[:STARTS]:
            variant = self._variants[run.variant]
            starts.append(
                Failing(Case.of(variant, run.seed, self._defect(variant), cause, self._plan.out / FAILURES), run)
            )
        return Shrinker(cause, starts, runs=self._plan.shrink_runs, exact=self._plan.exact)

    def _failures(self) -> Iterator[FailureResult]:
        taken = {self._plan.variants[0].document.path.resolve()}
        for cause, runs in self._by_cause():
            shrinker = self._shrinkers.get(cause.name) or self._shrinker(cause, runs)
            case, run = shrinker.best
            suffixes = (f"-{number}" if number > 1 else "" for number in itertools.count(1))
            files = (case.folder / f"{case.seed}{suffix}.yaml" for suffix in suffixes)
            free = (file for file in files if OutFolder(self._plan.out).may_write(f"{FAILURES}/{file.name}"))
            file = next(file for file in free if file.resolve() not in taken)
            taken.add(file.resolve())
            yield FailureResult(
                cause=next(each for each in run.causes if each.name == cause.name),
                count=len(runs),
                seed=case.seed,
                variant=case.variant.label,
                file=f"{FAILURES}/{file.name}",
                scenario=case.text(),
                faults=len(case.faults),
                faults_before=len(case.variant.setup.disturbances_for(case.seed)),
                shrinking=shrinker.state,
                shrink_runs=shrinker.runs,
                command=shlex.join(["wireproof", "simulate", str(file), *["--exact"] * self._plan.exact]),
            )

    def _variant_result(
        self, variant: Variant, runs: Sequence[RunResult], firsts: Sequence[RunResult]
    ) -> VariantResult:
        words = ["wireproof", "simulate", self._plan.source]
        words += [word for assignment in variant.assignments for word in ("--set", assignment)]
        words += ["--exact"] * self._plan.exact + (["--defect", self._plan.defect] if self._plan.defect else [])
        return VariantResult(
            label=variant.label,
            note=variant.note,
            command=shlex.join(words),
            verdicts=dict(sorted(Counter(run.verdict for run in runs).items())),
            outcomes=dict(Counter(run.outcome for run in runs if run.outcome).most_common()),
            distributions={name: found for name, each in self._figures.items() if (found := distribution(each, runs))},
            differences={
                name: paired
                for name in self._figures
                if runs is not firsts and (paired := difference(name, runs, firsts))
            },
        )
