"""How a figure is spread over the seeds."""

import math
import statistics
from collections.abc import Sequence

from wireproof_reports.sweep import Difference, Distribution, FigureHeading, RunResult


def distribution(figure: FigureHeading, runs: Sequence[RunResult]) -> Distribution | None:
    """None if no run has a value. Percentiles are values that a run really had, by nearest rank.

    A run without a value counts too: last for a time, which never came, and else first.
    """
    missing = math.inf if figure.unit == "seconds" else -math.inf
    found = ((run.figures[figure.name], run.seed) for run in runs if run.has(figure.name))
    ranked = sorted((missing if value is None else value, seed) for value, seed in found)
    measured = [value for value, _ in ranked if value != missing]
    if not measured:
        return None

    def at(share: float) -> float | None:
        value, _ = ranked[max(0, math.ceil(share * len(ranked)) - 1)]
        return None if value == missing else value

    return Distribution(
        count=len(measured),
        without_value=len(ranked) - len(measured),
        min=at(0),
        p5=at(0.05),
        median=at(0.5),
        p95=at(0.95),
        max=at(1),
        mean=statistics.fmean(measured) if len(measured) == len(ranked) else None,
        min_seed=ranked[0][1],
        max_seed=ranked[-1][1],
    )


def difference(name: str, runs: Sequence[RunResult], firsts: Sequence[RunResult]) -> Difference | None:
    """Seed by seed, over those for which both settings have a value."""
    theirs = {run.seed: run.figure(name) for run in firsts}
    pairs = ((run.figure(name), theirs.get(run.seed)) for run in runs)
    gaps = sorted(own - other for own, other in pairs if own is not None and other is not None)
    if not gaps:
        return None
    return Difference(
        lower=sum(gap < 0 for gap in gaps),
        same=gaps.count(0),
        higher=sum(gap > 0 for gap in gaps),
        min=gaps[0],
        median=statistics.median_low(gaps),
        max=gaps[-1],
    )
