"""The time axis that all pictures of a simulation share. It squeezes the stretches in which nothing happens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wireproof_reports.simulation import Chart, SimulationSummary

IDLE_SHARE, SHORTEST_LULL = 0.3, 120.0
"""Of the time that is left without the longer lulls, and seconds. A shorter lull is drawn as it is."""
SQUEEZED_SHARE = 0.07
"""Of the time that is not idle: the width that a lull gets."""
FAINT_SHARE = 0.05
"""Of a series' usual pace while it is busy. A slower change is no action."""

Span = tuple[float, float]


@dataclass(frozen=True)
class TimeAxis:
    end: float
    lulls: Sequence[Span] = ()

    @classmethod
    def of(cls, run: SimulationSummary) -> Self:
        end = run.simulated_seconds
        charts = [chart for chart in run.charts if chart.shows_action]
        busy = [span for chart in charts for span in _changes(chart)]
        busy += [(time, time) for mark in run.faults for time in (mark.start, mark.end) if time is not None]
        busy += [(mark.start, mark.start if mark.end is None else mark.end) for mark in run.operations]
        busy += [(each.time, each.time) for one in run.invariants if one.kind == "safety" for each in one.violations]
        # Of a world without such a chart, nothing tells when it is idle.
        if not busy or {chart.world for chart in run.charts} != {chart.world for chart in charts}:
            return cls(end)
        busy = sorted([(0.0, 0.0), *(span for span in busy if span[0] <= end), (end, end)])
        reached = accumulate((stop for _, stop in busy), max)
        gaps = [(last, start) for last, (start, _) in zip(reached, busy[1:], strict=False)]
        lulls, shown = [], end
        for start, stop in sorted(gaps, key=lambda gap: gap[0] - gap[1]):
            if stop - start > max(IDLE_SHARE * shown, SHORTEST_LULL):
                lulls.append((start, stop))
                shown -= stop - start
        margin = max(0.05 * shown, 10.0)
        return cls(end, [(start + margin * (start > 0), stop - margin * (stop < end)) for start, stop in sorted(lulls)])

    @property
    def stretches(self) -> list[Span]:
        """Those that are drawn at full scale."""
        edges = [0.0, *(time for lull in self.lulls for time in lull), self.end]
        return [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if stop > start]

    def place(self, times: ArrayLike) -> NDArray[np.float64]:
        """From 0 at the left to 1 at the right."""
        edges, places = self._knots()
        return np.asarray(np.interp(np.asarray(times, float), edges, places))

    def time_at(self, places: ArrayLike) -> NDArray[np.float64]:
        edges, known = self._knots()
        return np.asarray(np.interp(np.asarray(places, float), known, edges))

    def _knots(self) -> tuple[list[float], list[float]]:
        edges = [0.0, *(time for lull in self.lulls for time in lull), self.end or 1.0]
        squeezed = SQUEEZED_SHARE * sum(stop - start for start, stop in self.stretches)
        widths = [
            min(stop - start, squeezed) if n % 2 else stop - start for n, (start, stop) in enumerate(pairwise(edges))
        ]
        return edges, [place / sum(widths) for place in accumulate(widths, initial=0.0)]


def _changes(chart: Chart) -> Iterator[Span]:
    for values in chart.series.values():
        levels = np.asarray(values)
        paces = levels[1:] if chart.unit.endswith("per-second") else np.abs(np.diff(levels)) / np.diff(chart.times)
        if paces.any():
            usual = np.quantile(paces[paces > 0], 0.75)
            yield from ((chart.times[n], chart.times[n + 1]) for n in np.flatnonzero(paces > FAINT_SHARE * usual))
