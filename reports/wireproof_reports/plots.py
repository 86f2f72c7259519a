"""Charts as inline SVG, in colours that suit a light and a dark page."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from wireproof_reports.quantities import byte_unit
from wireproof_reports.simulation import Chart, FaultMark

LINE_COLOURS = ("#2f7ed8", "#e08214", "#2ca25f", "#9467bd", "#17a2b8", "#8c6d5a")
FAULT_COLOUR = "#d64545"
_INK = "#010203"  # Stands for the page's text colour until the SVG is written.
_MAX_TIMELINE_ROWS = 8
_MAX_MARKED_POINTS = 50
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 8.5,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK),
}


def chart_svg(chart: Chart, faults: Sequence[FaultMark], end: float) -> Markup:
    """Each fault is a band for as long as it lasts, or a dashed line if it never heals."""
    top = max((value for values in chart.series.values() for value in values), default=0)
    scale, unit = _scale(chart, top)
    with matplotlib.rc_context({**_STYLE, "svg.hashsalt": chart.title}):
        figure, axes, tick = _time_axes(5.4, 2.1, end)
        shade = 0.11 if len(faults) < 10 else 0.05
        bands = [(fault.start / tick, (fault.end - fault.start) / tick) for fault in faults if fault.end is not None]
        across = axes.get_xaxis_transform()
        axes.broken_barh(bands, (0, 1), transform=across, color=FAULT_COLOUR, alpha=shade, linewidth=0)
        lasting = [fault.start / tick for fault in faults if fault.end is None]
        axes.vlines(lasting, 0, 1, transform=across, color=FAULT_COLOUR, linestyle="--", linewidth=1)
        times = [time / tick for time in chart.times]
        axes.set_prop_cycle(color=LINE_COLOURS)
        for values in chart.series.values():
            axes.plot(
                times,
                [value / scale for value in values],
                linewidth=1.4,
                marker="." * (len(times) <= _MAX_MARKED_POINTS),
                markersize=4,
            )
        highest = max(top, 1) if chart.unit in ("share", "count") else top or 1
        axes.set_ylim(-0.02 * highest / scale, 1.06 * highest / scale)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=chart.unit == "count"))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.8g}"))
        axes.set_ylabel(unit)
        axes.grid(axis="y", color=_INK, alpha=0.1)
        return _svg(figure)


def timeline_svg(faults: Sequence[FaultMark], end: float) -> Markup:
    """A row for each fault, or for each kind if there are many."""
    few = len({fault.text for fault in faults}) <= _MAX_TIMELINE_ROWS
    rows: dict[str, list[FaultMark]] = {}
    for fault in faults:
        rows.setdefault(fault.text if few else fault.kind, []).append(fault)
    with matplotlib.rc_context({**_STYLE, "svg.hashsalt": "faults"}):
        figure, axes, tick = _time_axes(11, 0.55 + 0.22 * len(rows), end)
        figure.subplots_adjust(left=0.16)
        for row, marks in enumerate(rows.values()):
            bars = [(mark.start / tick, ((mark.end or end) - mark.start) / tick) for mark in marks]
            axes.broken_barh(bars, (row - 0.3, 0.6), color=FAULT_COLOUR, alpha=0.6, linewidth=0.5)
        axes.set_yticks(range(len(rows)), [text if len(text) <= 26 else f"{text[:25]}…" for text in rows])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        return _svg(figure)


def _scale(chart: Chart, top: float) -> tuple[float, str]:
    if chart.unit in ("bytes", "bytes-per-second"):
        size, name = byte_unit(top)
        return size, name if chart.unit == "bytes" else f"{name}/s"
    return {"share": (0.01, "%"), "seconds": (1, "seconds"), "per-second": (1, "a second")}.get(chart.unit, (1, ""))


def _time_axes(width: float, height: float, end: float) -> tuple[Figure, Axes, int]:
    tick, name = (1, "seconds") if end <= 180 else (60, "minutes") if end <= 4 * 3600 else (3600, "hours")
    figure = Figure(figsize=(width, height))
    figure.subplots_adjust(left=0.13, right=0.97, top=0.97, bottom=0.42 / height)
    axes = figure.add_subplot()
    axes.set_xlim(0, (end or 1) / tick)
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
    axes.set_xlabel(name, labelpad=1)
    return figure, axes, tick


def _svg(figure: Figure) -> Markup:
    text = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph")
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :].replace(_INK, "currentColor"))
