"""One scenario and one seed, from set-up to summary."""

import contextlib
import gc
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TextIO

from wireproof_reports.simulation import InvariantResult, SimulationSummary
from wireproof_simulator.findings import Findings, figures_of
from wireproof_simulator.kernel.chaos import draw_faults
from wireproof_simulator.kernel.faults import Fault
from wireproof_simulator.kernel.network import Links
from wireproof_simulator.kernel.run import Run
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.limits import Limits
from wireproof_simulator.scenario.places import Places
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.worlds import build_worlds, services_of

if TYPE_CHECKING:
    from wireproof_simulator.prophet.service import Prophet

COUNTERS = (
    "heartbeats_delivered",
    "heartbeats_elided",
    "elections",
    "splits",
    "replicas_added",
    "joint_entered",
    "joint_left",
    "fl_rounds",
    "tasks_placed",
    "reconciles",
)
"""Every summary has these, so that a script can read them whatever the scenario holds."""


def simulate(
    setup: Setup,
    *,
    seed: int = 0,
    exact: bool = False,
    defect: str | None = None,
    trace_file: TextIO | None = None,
    progress: Callable[[float], object] = float,
    prophet: "Callable[[Simulation], Prophet] | None" = None,
) -> SimulationSummary:
    """`progress` is told the simulated time now and then. `prophet` builds what replaces the hosted reference."""
    started = time.perf_counter()
    scenario, latency = setup.scenario, setup.scenario.network.latency
    links = Links(latency.rack, latency.zone, latency.cross_zone, scenario.network.bandwidth)
    simulation = Simulation(
        setup.sites, links, duration=scenario.duration, seed=seed, exact=exact, trace_file=trace_file
    )
    with _rare_collections():
        worlds = build_worlds(simulation, setup, defect, prophet(simulation) if prophet else None)
        limits = Limits(setup, figures_of(worlds) if scenario.limits else ())
        run = Run(simulation, list(worlds.values()), faults_of(setup, seed), scenario.settle)
        run.execute(progress)
        findings = Findings(run, worlds)

    as_expected = scenario.expect in (None, findings.outcome.kind)
    invariants = findings.invariants
    if as_expected and scenario.expect == "not-repaired":
        invariants = [_excused(invariant) for invariant in invariants]
    invariants += limits.judge(findings.figures, simulation.now, cut_short=findings.cut_short)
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
        counters=dict.fromkeys(COUNTERS, 0) | dict(sorted(simulation.counters.items())),
        notes=list(setup.notes),
        figures=findings.figures,
        faults=run.fault_marks(),
        charts=findings.charts,
        tables=findings.tables,
        worlds=findings.worlds,
    )


def faults_of(setup: Setup, seed: int) -> list[Fault]:
    """Those of the file and those that chaos draws, in order of time."""
    faults = list(setup.faults)
    if chaos := setup.scenario.chaos:
        faults += draw_faults(
            seed,
            setup.sites,
            services_of(setup.scenario),
            duration=setup.scenario.duration,
            per_hour=chaos.faults_per_hour,
            kinds=chaos.kinds,
            longest=chaos.longest,
        )
    places = Places(setup.sites)
    named = (replace(each, names=tuple(places.text(each.scope, target) for target in each.targets)) for each in faults)
    return sorted(named, key=lambda fault: fault.at)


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
