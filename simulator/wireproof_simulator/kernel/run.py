"""Drives worlds through load, faults and settling, and judges them."""

import math
from collections.abc import Callable, Generator, Sequence
from itertools import islice, pairwise
from typing import get_args

import simpy

from wireproof_reports.simulation import Chart, FaultMark, InvariantResult, Outcome, OutcomeKind, ViolationResult
from wireproof_simulator.kernel.faults import ACTS_ON, ActiveFaults, Change, Fault
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation, Violated
from wireproof_simulator.kernel.world import Invariant, Plot, Violation, World

SAMPLES = 240
"""Over the scenario's duration."""
CONVERGENCE_INTERVAL = 5.0
MAX_VIOLATIONS = 5
"""Kept for each invariant."""

_UNUSED = {
    "processor": "nothing that is simulated runs there",
    "network": "nothing that is simulated there depends on the speed of its links",
    "disk": "only Prophet's stores take disk space in the model, and none is there",
    "clock": "only the simulated Prophet goes by its clock, and no node of it is there",
}

Process = Generator[simpy.Event, None, None]


class Run:
    def __init__(self, simulation: Simulation, worlds: Sequence[World], faults: Sequence[Fault], settle: float) -> None:
        self._simulation = simulation
        self._worlds = worlds
        self._faults = faults
        self._settle = settle
        self._active = ActiveFaults(simulation.network)
        self._invariants = {each.name: each for world in worlds for each in world.invariants}
        self._samples: dict[float, dict[str, float]] = {}
        self._hit: dict[int, Sequence[Machine]] = {}
        self._notes: dict[int, str] = {}
        self._unsafe: Violation | None = None
        self._unconverged: list[Violation] = []

    def execute(self, progress: Callable[[float], object]) -> None:
        """`progress` is told the simulated time now and then."""
        simulation = self._simulation
        for number, fault in enumerate(self._faults):
            simulation.process(self._inflict(number, fault))
        simulation.process(self._watch(progress))
        try:
            simulation.run(simulation.process(self._converge()))
        except Violated as stop:
            self._unsafe = stop.violation
        self._sample()

    def invariants(self) -> list[InvariantResult]:
        return [self._judge(invariant) for invariant in self._invariants.values()]

    def outcome(self) -> Outcome:
        if unsafe := self._unsafe:
            kind: OutcomeKind = "data-lost" if self._invariants[unsafe.invariant].loses_data else "unsafe"
            return Outcome(kind=kind, detail=f"{unsafe.subject}: {unsafe.message}")
        failed = {violation.invariant for violation in self._unconverged}
        outcomes = [world.outcome(failed.isdisjoint(each.name for each in world.invariants)) for world in self._worlds]
        return max(outcomes, key=lambda outcome: get_args(OutcomeKind).index(outcome.kind))

    def charts(self) -> list[Chart]:
        return [self._chart(plot) for world in self._worlds for plot in world.plots]

    def fault_marks(self) -> list[FaultMark]:
        return [
            FaultMark(
                kind=fault.kind,
                text=str(fault),
                start=fault.at,
                end=fault.end if fault.end < math.inf else None,
                note=self._notes[number] if number in self._notes else self._why_no_effect(fault, self._hit[number]),
            )
            for number, fault in enumerate(self._faults)
            if number in self._hit
        ]

    def _why_no_effect(self, fault: Fault, machines: Sequence[Machine]) -> str:
        simulation, resource = self._simulation, ACTS_ON[fault.kind]
        if fault.is_idle:
            return "it has no strength"
        if not machines:
            return "the service ran on no machine at that time"
        if fault.kind == "partition" and len(machines) == len(simulation.machines) + len(simulation.service_machines):
            return "it leaves all machines on one side"
        if not any(resource in world.uses(machine) for world in self._worlds for machine in machines):
            return _UNUSED[resource]
        return ""

    def _inflict(self, number: int, fault: Fault) -> Process:
        yield self._simulation.timeout(fault.at)
        machines = self._hit[number] = self._select(fault)
        if fault.is_idle:
            return
        self._change(number, Change(fault, machines, healed=False))
        if fault.lasts < math.inf:
            yield self._simulation.timeout(fault.lasts)
            self._change(number, Change(fault, machines, healed=True))
            self._notes[number] = self._why_no_effect(fault, machines)

    def _select(self, fault: Fault) -> list[Machine]:
        simulation = self._simulation
        if fault.scope == "service":
            owned = ((world, name) for world in self._worlds for name in world.services if name in fault.targets)
            return list(dict.fromkeys(machine for world, name in owned for machine in world.machines_of(name)))
        if fault.scope == "machine":
            return [machine for machine in simulation.machines if machine.index in fault.targets]
        everywhere = (*simulation.machines, *simulation.service_machines)
        return [machine for machine in everywhere if getattr(machine.site, fault.scope) in fault.targets]

    def _change(self, number: int, change: Change) -> None:
        for world in self._worlds:
            world.before_fault(change)
        self._simulation.record("heal" if change.healed else "fault", "faults", str(change.fault))
        self._active.apply(number, change)
        for world in self._worlds:
            world.after_fault(change)

    def _watch(self, progress: Callable[[float], object]) -> Process:
        simulation = self._simulation
        while True:
            self._sample()
            progress(simulation.now)
            yield simulation.timeout(max(1, round(max(simulation.duration, simulation.now) / SAMPLES)))

    def _sample(self) -> None:
        gauges = {name: value for world in self._worlds for name, value in world.gauges().items()}
        self._samples[self._simulation.now] = {**self._simulation.counters, **gauges}

    def _converge(self) -> Process:
        simulation = self._simulation
        last_changes = [fault.end if fault.end < math.inf else fault.at for fault in self._faults]
        yield simulation.timeout(max([simulation.duration, *last_changes]))
        yield simulation.timeout(0)  # Lets a fault that begins or heals at this very instant go first.
        deadline = simulation.deadline = simulation.now + self._settle
        while True:
            if not any(True for world in self._worlds for _ in world.unconverged()):
                if all(world.quiet_at() <= simulation.now for world in self._worlds):
                    return
            elif simulation.now >= deadline:
                self._unconverged = [violation for world in self._worlds for violation in world.unconverged()]
                return
            left = deadline - simulation.now
            yield simulation.timeout(left if 0 < left < CONVERGENCE_INTERVAL else CONVERGENCE_INTERVAL)

    def _judge(self, invariant: Invariant) -> InvariantResult:
        found = [each for each in (self._unsafe, *self._unconverged) if each and each.invariant == invariant.name]
        return InvariantResult(
            name=invariant.name,
            text=invariant.text,
            kind=invariant.kind,
            # A run that was cut short has not shown that anything else holds to the end.
            status="failed" if found else "not-run" if self._unsafe else "passed",
            violation_count=len(found),
            violations=[
                ViolationResult(
                    time=self._simulation.now,
                    subject=each.subject,
                    message=each.message,
                    last_events=self._simulation.trace.last_events(each.subject),
                )
                for each in islice(found, MAX_VIOLATIONS)
            ],
        )

    def _chart(self, plot: Plot) -> Chart:
        times = list(self._samples)
        series = {}
        for name, label in plot.series.items():
            values = [sample.get(name, 0.0) for sample in self._samples.values()]
            if plot.rate:
                values = [(b - a) / (end - start) for (start, a), (end, b) in pairwise(zip(times, values, strict=True))]
            series[label] = values
        return Chart(title=plot.title, unit=plot.unit, times=times[1:] if plot.rate else times, series=series)
