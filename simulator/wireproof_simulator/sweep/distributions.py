"""How a figure is spread over the seeds."""

import math
import statistics
from collections.abc import Sequence

from wireproof_reports.sweep import Distribution, RunResult


def distribution(name: str, runs: Sequence[RunResult]) -> Distribution | None:
    """None if no run measured it. Percentiles are values that a run really had, by nearest rank."""
    measured = sorted((value, run.seed) for run in runs if (value := run.figure(name)) is not None)
    if not measured:
        return None
    values = [value for value, _ in measured]
    p5, median, p95 = (values[math.ceil(share * len(values)) - 1] for share in (0.05, 0.5, 0.95))
    return Distribution(
        count=len(values),
        min=values[0],
        p5=p5,
        median=median,
        p95=p95,
        max=values[-1],
        mean=statistics.fmean(values),
        min_seed=measured[0][1],
        max_seed=measured[-1][1],
    )
