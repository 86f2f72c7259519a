"""Each figure of each scenario, simulated and set beside the real runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from interop.calibration.family import Family, Values
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate

SEEDS = (1, 2, 3)
TOLERANCE = 0.2


class Unmeasured(Exception):
    """A scenario has no real runs as it now stands."""


@dataclass(frozen=True)
class Row:
    """A time that never ended is infinite."""

    family: Family
    scenario: str
    figure: str
    real: Sequence[float]
    simulated: float

    @property
    def label(self) -> str:
        return self.family.labels[self.figure]

    @property
    def ratio(self) -> float:
        """Simulated over real."""
        real = median(self.real)
        return 1.0 if real == self.simulated else self.simulated / real if real else math.inf

    @property
    def is_close(self) -> bool:
        return abs(self.ratio - 1) <= TOLERANCE

    @property
    def agrees(self) -> bool:
        return self.is_close or min(self.real) <= self.simulated <= max(self.real)

    @property
    def reason(self) -> str | None:
        return self.family.misses.get((self.scenario, self.figure))


def rows_of(family: Family, scenario: str) -> list[Row]:
    measured = family.measured().get(scenario)
    if not measured or measured.scenario != family.as_run(scenario):
        raise Unmeasured(f"{scenario} has no real runs as it stands. Run `python -m interop.calibration {scenario}`.")
    simulated, rows = list(_simulations(family, scenario)), []
    for figure in family.labels:
        if all(figure in run.values for run in measured.runs):
            real = sorted(_finite_or_not(run.values[figure]) for run in measured.runs)
            row = Row(family, scenario, figure, real, median(_finite_or_not(each.get(figure, 0)) for each in simulated))
            rows += [row] * (max(median(real), row.simulated) >= family.least)
    return rows


def _simulations(family: Family, scenario: str) -> Iterator[Values]:
    setup = load_scenario(family.scenarios[scenario])
    for seed in SEEDS:
        summary = simulate(setup, seed=seed)
        yield {**summary.counters, **{figure.name: figure.value for figure in summary.figures}}


def _finite_or_not(value: float | None) -> float:
    return math.inf if value is None else value
