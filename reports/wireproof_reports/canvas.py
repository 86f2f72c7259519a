"""What the pictures of a simulation are drawn on: inline SVG, in colours that suit a light and a dark page."""

import io
import warnings
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wireproof_reports.summary import one_line
from wireproof_reports.time_axis import TimeAxis

LINE_COLOURS = ("#2f7ed8", "#e08214", "#2ca25f", "#9467bd", "#17a2b8", "#8c6d5a")
FAULT_COLOUR = "#d64545"
OPERATION_COLOUR = "#c99a06"
INK = "#010203"
"""Stands for the page's text colour until the SVG is written."""
WIDE_MARGIN = 0.19
"""For the names of rows, in a picture as wide as the page."""

_LONGEST_LABEL = 32
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 8.5,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
}


def drawing(name: str) -> AbstractContextManager[None]:
    """`name` keeps the ids within one picture apart from those of the page's others."""
    return matplotlib.rc_context({**_STYLE, "svg.hashsalt": name})


def time_axes(width: float, height: float, axis: TimeAxis) -> tuple[Figure, Axes]:
    """Its x runs from 0 to 1, as `TimeAxis.place` gives it."""
    shown = sum(stop - start for start, stop in axis.stretches)
    tick, name = (1, "seconds") if axis.end <= 180 else (60, "minutes") if shown <= 4 * 3600 else (3600, "hours")
    figure = Figure(figsize=(width, height))
    figure.subplots_adjust(left=0.13, right=0.97, top=0.97, bottom=0.42 / height)
    axes = figure.add_subplot()
    times: list[float] = []
    for start, stop in axis.stretches:
        locator = MaxNLocator(max(1, round(8 * (stop - start) / shown)), steps=[1, 2, 5, 10], min_n_ticks=1)
        times += [each for each in locator.tick_values(start / tick, stop / tick) if start <= each * tick <= stop]
    if axis.lulls and axis.lulls[-1][1] == axis.end:
        times.append(int(axis.end / tick))
    axes.set_xticks(axis.place([each * tick for each in times]), [f"{round(each, 6):,g}" for each in times])
    across, lulls = axes.get_xaxis_transform(), [bar(axis, *lull) for lull in axis.lulls]
    axes.broken_barh(lulls, (0, 1), transform=across, facecolor="#8884", linewidth=0, zorder=3)
    axes.set_xlim(0, 1)
    axes.set_xlabel(name + " (grey: squeezed, since nothing much happens)" * bool(lulls), labelpad=1)
    return figure, axes


def bar(axis: TimeAxis, start: float, end: float) -> tuple[float, float]:
    """Its left edge and its width."""
    left, right = axis.place([start, end])
    return left, right - left


def shortened(text: str, length: int = _LONGEST_LABEL) -> str:
    text = one_line(text)
    return text if len(text) <= length else f"{text[: length - 1]}…"


def as_svg(figure: Figure) -> Markup:
    text = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph")
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :].replace(INK, "currentColor"))
