"""One scenario and one seed, from set-up to summary."""

import contextlib
import gc
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TextIO

from wireproof_reports.simulation import InvariantResult, SimulationSummary
from wireproof_simulator.kernel.findings import Findings, figures_of
from wireproof_simulator.running import Build, Joiner, Running
from wireproof_simulator.scenario.defects import find_defect
from wireproof_simulator.scenario.limits import Limits
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.scenario.setup import Setup


def simulate(
    setup: Setup,
    *,
    seed: int = 0,
    exact: bool = False,
    defect: str | None = None,
    trace_file: TextIO | None = None,
    progress: Callable[[float], object] = float,
    processes: Iterable[Joiner] = (),
    builders: Mapping[str, Build] = {},
) -> SimulationSummary:
    """`progress` is told the simulated time now and then."""
    started, scenario, planted = time.perf_counter(), setup.scenario, find_defect(defect, setup.sections)
    parts = [planted.part] if planted and planted.part else []
    # The shortcuts count on what a sound core does with a repeated request, and would hide some defects.
    exact = exact or bool(planted and planted.service)
    with _rare_collections():
        running = Running(setup, builders, seed=seed, exact=exact, parts=parts, trace_file=trace_file)
        simulation = running.env
        limits = Limits(setup, figures_of(running.worlds) if scenario.limits else ())
        for process in processes:
            simulation.process(process(running))
        running.run.execute(progress)
        findings = Findings(running.run)

    counters = {name: 0 for world in world_kinds().values() for name in world.counters}
    as_expected = scenario.expect in (None, findings.outcome.kind)
    invariants = findings.invariants
    if as_expected and scenario.expect == "not-repaired":
        invariants = [_excused(invariant) for invariant in invariants]
    invariants += limits.judge(findings.figures, simulation.now, cut_short=bool(running.run.unsafe))
    return SimulationSummary(
        scenario=scenario.name,
        description=scenario.description,
        verdict="passed" if as_expected and all(each.status != "failed" for each in invariants) else "failed",
        outcome=findings.outcome,
        expected_outcome=scenario.expect,
        seed=seed,
        exact=exact,
        defect=defect,
        trace_hash=simulation.trace.digest(),
        simulated_seconds=simulation.now,
        wall_seconds=round(time.perf_counter() - started, 3),
        invariants=invariants,
        counters=counters | dict(sorted(simulation.counters.items())),
        notes=list(setup.notes),
        figures=findings.figures,
        faults=running.faults.marks(),
        operations=running.operation_marks(),
        stores=findings.stores,
        charts=findings.charts,
        tables=findings.tables,
        worlds=findings.worlds,
    )


def _excused(invariant: InvariantResult) -> InvariantResult:
    return invariant.model_copy(update={"status": "failed-as-expected"}) if invariant.status == "failed" else invariant


@contextlib.contextmanager
def _rare_collections() -> Iterator[None]:
    """A large world holds millions of objects that never become garbage, and each full collection walks them all."""
    thresholds = gc.get_threshold()
    gc.set_threshold(2_000_000, 10, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
