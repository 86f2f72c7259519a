"""A simulation's charts and its timeline."""

from collections.abc import Sequence

from markupsafe import Markup
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from wireproof_reports.canvas import (
    FAULT_COLOUR,
    INK,
    LINE_COLOURS,
    OPERATION_COLOUR,
    WIDE_MARGIN,
    as_svg,
    bar,
    drawing,
    shortened,
    time_axes,
)
from wireproof_reports.quantities import byte_unit
from wireproof_reports.simulation import Chart, FaultMark
from wireproof_reports.time_axis import TimeAxis

_MAX_TIMELINE_ROWS = 8
_MAX_MARKED_POINTS = 50


def chart_svg(
    chart: Chart, faults: Sequence[FaultMark], axis: TimeAxis, operations: Sequence[FaultMark] = ()
) -> Markup:
    """Each fault and operation is a band for as long as it lasts, or a dashed line if it has no end or no length."""
    top = max((value for values in chart.series.values() for value in values), default=0)
    scale, unit = _scale(chart, top)
    with drawing(chart.title):
        figure, axes = time_axes(5.4, 2.1, axis)
        for marks, colour in ((operations, OPERATION_COLOUR), (faults, FAULT_COLOUR)):
            shade, across = 0.11 if len(marks) < 10 else 0.05, axes.get_xaxis_transform()
            bands = [bar(axis, mark.start, mark.end) for mark in marks if mark.end is not None]
            axes.broken_barh(bands, (0, 1), transform=across, color=colour, alpha=shade, linewidth=0)
            lasting = axis.place([mark.start for mark in marks if mark.end in (None, mark.start)])
            axes.vlines(lasting, 0, 1, transform=across, color=colour, linestyle="--", linewidth=1)
        times = axis.place(chart.times)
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
        axes.grid(axis="y", color=INK, alpha=0.1)
        return as_svg(figure)


def timeline_svg(faults: Sequence[FaultMark], operations: Sequence[FaultMark], axis: TimeAxis) -> Markup:
    """A row for each fault and operation, or for each kind if there are many."""
    few = len({mark.text for mark in (*faults, *operations)}) <= _MAX_TIMELINE_ROWS
    rows: dict[tuple[str, str], list[FaultMark]] = {}
    for marks, colour in ((operations, OPERATION_COLOUR), (faults, FAULT_COLOUR)):
        for mark in marks:
            rows.setdefault((mark.text if few else mark.kind, colour), []).append(mark)
    with drawing("faults"):
        figure, axes = time_axes(11, 0.55 + 0.22 * len(rows), axis)
        figure.subplots_adjust(left=WIDE_MARGIN)
        for row, ((_, colour), marks) in enumerate(rows.items()):
            bars = [bar(axis, mark.start, axis.end if mark.end is None else mark.end) for mark in marks]
            axes.broken_barh(bars, (row - 0.3, 0.6), color=colour, alpha=0.6, linewidth=1)
        axes.set_yticks(range(len(rows)), [shortened(text) for text, _ in rows])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        return as_svg(figure)


def _scale(chart: Chart, top: float) -> tuple[float, str]:
    if chart.unit in ("bytes", "bytes-per-second"):
        size, name = byte_unit(top)
        return size, name if chart.unit == "bytes" else f"{name}/s"
    return {"share": (0.01, "%"), "seconds": (1, "seconds"), "per-second": (1, "a second")}.get(chart.unit, (1, ""))
