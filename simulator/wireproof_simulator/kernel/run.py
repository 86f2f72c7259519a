"""Drives worlds through load, faults and settling."""

from collections.abc import Callable, Mapping
from functools import partial

import simpy

from wireproof_reference.panics import panics_go_to
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.simulation import Simulation, Violated
from wireproof_simulator.kernel.world import SURVIVES, Violation, World

SAMPLES = 240
"""Over the scenario's duration."""
CLOSE_SAMPLES = 240
"""At most, that follow faults and operations."""
CLOSEST, CLOSE_SHARE = 4.0, 0.06
"""Between two of those: seconds, and the share of the time since the fault."""
MOMENT = 0.001
CONVERGENCE_INTERVAL = 5.0


class Run:
    def __init__(self, simulation: Simulation, worlds: Mapping[str, World], settle: float) -> None:
        self.simulation = simulation
        self.worlds = worlds
        self.awaited: list[simpy.Event] = []
        """Settling begins once load has stopped and these have happened. The run also waits for any added later."""
        self.samples: dict[float, dict[str, float]] = {}
        self.unsafe: Violation | None = None
        self.unconverged: dict[str, list[Violation]] = {}
        """By world, if the time to settle ran out."""
        self._settle = settle
        self._close_samples_left = CLOSE_SAMPLES
        self._stirred_at: float | None = None

    def execute(self, progress: Callable[[float], object] = float) -> None:
        """`progress` is told the simulated time now and then."""
        simulation = self.simulation
        simulation.process(self._watch(progress))
        try:
            with panics_go_to(partial(simulation.violate, SURVIVES.name, "a service")):
                simulation.run(simulation.process(self._converge()))
        except Violated as stop:
            self.unsafe = stop.violation
        self.samples[simulation.now] = self.gauges()

    def gauges(self) -> dict[str, float]:
        """With the counters."""
        gauges = {name: value for world in self.worlds.values() for name, value in world.gauges().items()}
        return {**self.simulation.counters, **gauges}

    def look_closely(self) -> None:
        """Something is about to happen, of which the usual samples of a long run would show little."""
        before = self.simulation.now - MOMENT
        if self._close_samples_left > 1 and before > next(reversed(self.samples), before) + 2 * CLOSEST:
            self._close_samples_left -= 1
            self.samples[before] = self.gauges()  # Or a chart's line would start to rise before the cause.
        if self._stirred_at is None:
            self.simulation.process(self._watch_closely())
        self._stirred_at = self.simulation.now

    def _watch_closely(self) -> Process:
        simulation, usual = self.simulation, self.simulation.duration / SAMPLES
        while self._close_samples_left and self._stirred_at is not None:
            if (pause := max(CLOSEST, round(CLOSE_SHARE * (simulation.now - self._stirred_at)))) >= usual - 1:
                break
            self.samples[simulation.now] = self.gauges()
            self._close_samples_left -= 1
            yield simulation.timeout(pause)
        self._stirred_at = None

    def _watch(self, progress: Callable[[float], object]) -> Process:
        simulation = self.simulation
        while True:
            self.samples[simulation.now] = self.gauges()
            progress(simulation.now)
            yield simulation.timeout(max(1, round(max(simulation.duration, simulation.now) / SAMPLES)))

    def _converge(self) -> Process:
        simulation, worlds = self.simulation, self.worlds.values()
        yield simulation.timeout(simulation.duration)
        yield simulation.all_of(self.awaited)
        began = simulation.now
        while True:
            simulation.deadline = max(began, *(world.active_until() for world in worlds)) + self._settle
            left = simulation.deadline - simulation.now
            is_quiet = all(world.quiet_at() <= simulation.now for world in worlds)
            if left <= 0 or (is_quiet and all(event.triggered for event in self.awaited)):
                if not any(True for world in worlds for _ in world.unconverged()):
                    if is_quiet:
                        return
                elif left <= 0:
                    self.unconverged = {name: list(world.unconverged()) for name, world in self.worlds.items()}
                    return
            yield simulation.timeout(left if 0 < left < CONVERGENCE_INTERVAL else CONVERGENCE_INTERVAL)
