"""What a finished run found, with each finding marked by the world that it came from."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TypeVar, get_args

from wireproof_reports.simulation import (
    Chart,
    Figure,
    InvariantResult,
    MessageResult,
    Outcome,
    OutcomeKind,
    StoreHistory,
    Table,
    ViolationResult,
    WorldResult,
)
from wireproof_simulator.kernel.run import Run
from wireproof_simulator.kernel.world import SURVIVES, Invariant, Plot, Violation, World

MAX_VIOLATIONS = 5
"""Kept for each invariant."""
RATE_SECONDS = 4.0
MAX_MESSAGES = 24
"""Kept for the violation that ended a run."""

Finding = TypeVar("Finding", Chart, Figure, InvariantResult, Table)


class Findings:
    def __init__(self, run: Run) -> None:
        self.figures = figures_of(run.worlds)
        self.charts: list[Chart] = []
        self.tables: list[Table] = []
        self.stores: list[StoreHistory] = [each for world in run.worlds.values() for each in world.stores()]
        self.invariants: list[InvariantResult] = []
        self.worlds: list[WorldResult] = []
        self._run = run
        for name, world in run.worlds.items():
            violations = [run.unsafe] if run.unsafe else run.unconverged.get(name, [])
            self.charts += _of(name, [*map(self._chart, world.plots), *world.charts()])
            self.tables += _of(name, world.tables())
            self.invariants += _of(name, [self._judge(each, violations, world) for each in world.invariants])
            outcome = None if run.unsafe else world.outcome(violations)
            self.worlds.append(WorldResult(name=name, title=world.title or name, outcome=outcome))
        if run.unsafe and run.unsafe.invariant == SURVIVES.name:
            self.invariants.append(self._judge(SURVIVES, [run.unsafe], World()))

    @property
    def outcome(self) -> Outcome:
        """The worst of any world."""
        if unsafe := self._run.unsafe:
            losing = {each.name for world in self._run.worlds.values() for each in world.invariants if each.loses_data}
            kind: OutcomeKind = "data-lost" if unsafe.invariant in losing else "unsafe"
            return Outcome(kind=kind, detail=f"{unsafe.subject}: {unsafe.message}")
        outcomes = [world.outcome for world in self.worlds if world.outcome]
        return max(outcomes, key=lambda outcome: get_args(OutcomeKind).index(outcome.kind))

    def _judge(self, invariant: Invariant, violations: Sequence[Violation], world: World) -> InvariantResult:
        simulation = self._run.simulation
        found = [each for each in violations if each.invariant == invariant.name]
        reason = "" if found or self._run.unsafe else world.unjudged().get(invariant.name, "")
        return InvariantResult(
            name=invariant.name,
            text=invariant.text,
            kind=invariant.kind,
            # A run that was cut short has not shown that anything else holds to the end.
            status="failed" if found else "not-run" if self._run.unsafe or reason else "passed",
            note=reason,
            violation_count=len(found),
            violations=[
                ViolationResult(
                    time=simulation.now,
                    subject=each.subject,
                    message=each.message,
                    last_events=simulation.trace.last_events(each.subject, world.sentences),
                    messages=self._messages(each.subject, world) if self._run.unsafe else [],
                )
                for each in found[:MAX_VIOLATIONS]
            ],
        )

    def _messages(self, subject: str, world: World) -> list[MessageResult]:
        arrivals = (each for each in reversed(self._run.simulation.trace.messages) if each[1] == subject)
        described = (
            MessageResult(time=time, sender=str(sender), receiver=str(receiver), text=text)
            for time, _, sender, receiver, message in arrivals
            if (text := world.describe(message))
        )
        return list(islice(described, MAX_MESSAGES))[::-1]

    def _chart(self, plot: Plot) -> Chart:
        times = list(self._run.samples)
        series = {}
        for name, label in plot.series.items():
            values = [sample.get(name, 0.0) for sample in self._run.samples.values()]
            if plot.rate:
                values = _rates(times, values)
            series[label] = values
        return Chart(
            title=plot.title,
            unit=plot.unit,
            times=times[1:] if plot.rate else times,
            series=series,
            shows_action=plot.shows_action,
        )


def _rates(times: Sequence[float], totals: Sequence[float]) -> list[float]:
    """Each over the time since an earlier sample. One that lies too close would show only noise."""
    starts = (max(0, min(end - 1, bisect(times, times[end] - RATE_SECONDS) - 1)) for end in range(1, len(times)))
    return [(totals[end] - totals[start]) / (times[end] - times[start]) for end, start in enumerate(starts, 1)]


def figures_of(worlds: Mapping[str, World]) -> list[Figure]:
    return [figure for name, world in worlds.items() for figure in _of(name, world.figures())]


def _of(world: str, findings: Sequence[Finding]) -> list[Finding]:
    return [finding.model_copy(update={"world": world}) for finding in findings]
