"""What a finished run found, with each finding marked by the world that it came from."""

from collections.abc import Mapping
from typing import TypeVar

from wireproof_reports.simulation import Chart, Figure, InvariantResult, Table, WorldResult
from wireproof_simulator.details import DetailedWorld
from wireproof_simulator.kernel.run import Run
from wireproof_simulator.kernel.world import World
from wireproof_simulator.worlds import WORLDS

Finding = TypeVar("Finding", Chart, Figure, InvariantResult, Table)


class Findings:
    def __init__(self, run: Run, worlds: Mapping[str, World]) -> None:
        self.outcome = run.outcome()
        self.cut_short = self.outcome.kind in ("unsafe", "data-lost")
        self.figures = figures_of(worlds)
        owners = [name for name, world in worlds.items() for _ in world.plots]
        self.charts = [_of(name, chart) for name, chart in zip(owners, run.charts(), strict=True)]
        self.invariants: list[InvariantResult] = []
        self.tables: list[Table] = []
        self.worlds: list[WorldResult] = []
        judged = {result.name: result for result in run.invariants()}
        for name, world in worlds.items():
            self._add(name, world, [judged[invariant.name] for invariant in world.invariants])

    def _add(self, name: str, world: World, results: list[InvariantResult]) -> None:
        outcome = None if self.cut_short else world.outcome(all(each.status != "failed" for each in results))
        self.worlds.append(WorldResult(name=name, title=WORLDS[name].title, outcome=outcome))
        if isinstance(world, DetailedWorld):
            self.charts += [_of(name, chart) for chart in world.charts()]
            self.tables += [_of(name, table) for table in world.tables()]
            reasons = world.unjudged()
            results = [_unjudged(each, reasons.get(each.name)) for each in results]
        self.invariants += [_of(name, result) for result in results]


def figures_of(worlds: Mapping[str, World]) -> list[Figure]:
    return [_of(name, figure) for name, world in worlds.items() for figure in world.figures()]


def _of(world: str, finding: Finding) -> Finding:
    return finding.model_copy(update={"world": world})


def _unjudged(result: InvariantResult, reason: str | None) -> InvariantResult:
    if reason and result.status == "passed":
        return result.model_copy(update={"status": "not-run", "note": reason})
    return result
