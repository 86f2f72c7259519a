"""Where the replicas were: before and after, and on each store over time."""

from collections.abc import Callable, Sequence
from itertools import accumulate, groupby, pairwise
from typing import TypeVar

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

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
from wireproof_reports.simulation import StoreHistory
from wireproof_reports.time_axis import TimeAxis

MOST_NAMED = 40
"""More stores than this get no names, and a shade in place of a curve."""
REPLICA_COLOUR, LEADER_COLOUR, LOSS_COLOUR = "#7fb2ec", "#1f5fae", LINE_COLOURS[3]
STATE_COLOURS = {"down": FAULT_COLOUR, "draining": OPERATION_COLOUR, "gone": "#888888"}

_SHADES = [(0, LOSS_COLOUR), (0.5, f"{LOSS_COLOUR}00"), (0.5, f"{LEADER_COLOUR}00"), (1, LEADER_COLOUR)]
_COLUMNS = 480
_MOST_RACK_NAMES = 24

Item = TypeVar("Item")


def placement_svg(stores: Sequence[StoreHistory]) -> Markup:
    """A bar for each store, by zone and rack, at the start and at the end."""
    stores, named = _in_order(stores), len(stores) <= MOST_NAMED
    with drawing("placement"):
        figure = Figure(figsize=(11, 4.2 if named else 3.7))
        figure.subplots_adjust(left=0.07, right=0.99, top=0.93, bottom=0.24 if named else 0.1, hspace=0.42)
        before, after = figure.subplots(2, sharex=True, sharey=True)
        _draw_placement(before, stores, 0, "at the start")
        _draw_placement(after, stores, -1, "at the end")
        racks = _runs(stores, lambda store: (store.zone, store.rack))
        if named:
            names = [shortened(store.name, 22) for store in stores]
            after.set_xticks(np.arange(len(stores)) + 0.5, names, rotation=35, ha="right", rotation_mode="anchor")
        else:
            shown = racks if len(racks) <= _MOST_RACK_NAMES else []
            after.set_xticks(
                [(start + stop) / 2 for start, stop in shown], [shortened(stores[n].rack, 8) for n, _ in shown]
            )
            after.set_xlabel(f"{len(stores):,} stores in {len(racks):,} racks")
        return as_svg(figure)


def rows_svg(stores: Sequence[StoreHistory], axis: TimeAxis) -> Markup:
    stores, named = _in_order(stores), len(stores) <= MOST_NAMED
    times = axis.time_at((np.arange(_COLUMNS) + 0.5) / _COLUMNS)
    counts = np.array([_replicas_at(store, times) for store in stores])
    with drawing("stores"):
        figure, axes = time_axes(11, 0.6 + (0.24 * len(stores) if named else 5), axis)
        figure.subplots_adjust(left=WIDE_MARGIN)
        (_draw_curves if named else _draw_shades)(axes, stores, counts)
        for state, colour in STATE_COLOURS.items():
            for row, store in enumerate(stores):
                ends = [*store.times[1:], axis.end]
                spans = [(store.times[a], ends[b - 1]) for a, b in _runs(store.states, str) if store.states[a] == state]
                if spans:  # Its edge keeps a row visible that is thinner than a pixel.
                    bars, edge = [bar(axis, *span) for span in spans], 0 if named else 0.6
                    axes.broken_barh(
                        bars, (row, 1), color=colour, alpha=0.4 if named else 0.8, linewidth=edge, zorder=2
                    )
        for start, _ in _runs(stores, lambda store: store.zone)[1:]:
            axes.axhline(start, color=INK, linewidth=0.6, alpha=0.6)
        axes.set_xlim(0, 1)
        axes.set_ylim(len(stores), 0)
        axes.tick_params(axis="y", length=0)
        return as_svg(figure)


def _draw_placement(axes: Axes, stores: Sequence[StoreHistory], point: int, title: str) -> None:
    present = [bool(point) or not store.times[0] for store in stores]
    replicas = np.array([store.replicas[point] for store in stores]) * present
    leaders = np.array([store.leaders[point] for store in stores]) * present
    states = np.array([store.states[point] for store in stores])
    edges, few = np.arange(len(stores) + 1), len(stores) <= 4 * MOST_NAMED
    for heights, colour in ((replicas, REPLICA_COLOUR), (leaders, LEADER_COLOUR)):
        if few:
            axes.bar(edges[:-1] + 0.5, heights, 0.8, color=colour, linewidth=0)
        else:
            axes.stairs(heights, edges, fill=True, color=colour, linewidth=0)
    across = axes.get_xaxis_transform()
    for state, colour in STATE_COLOURS.items():
        bars = [(start, stop - start) for start, stop in _runs(list(states), str) if states[start] == state]
        axes.broken_barh(bars, (0, 1), transform=across, color=colour, alpha=0.3, linewidth=0 if few else 0.8)
    racks = _runs(stores, lambda store: (store.zone, store.rack))
    axes.vlines([start for start, _ in racks[1:]], 0, 1, transform=across, color=INK, alpha=0.15, linewidth=0.5)
    if len(racks) <= _MOST_RACK_NAMES // 2 and len(stores) <= MOST_NAMED:
        for start, stop in racks:
            name = shortened(stores[start].rack, 12)
            axes.text((start + stop) / 2, 0.99, name, transform=across, ha="center", va="top", alpha=0.6, size=7.5)
    zones, in_service = _runs(stores, lambda store: store.zone), replicas * (states != "down")
    for start, stop in zones if len(zones) <= _MOST_RACK_NAMES // 2 else ():
        axes.axvline(start, color=INK, linewidth=0.8)
        label = f"{shortened(stores[start].zone, 14)}: {in_service[start:stop].sum():,}"
        axes.text((start + stop) / 2, 1.03, label, transform=across, ha="center")
    axes.set_xlim(0, len(stores))
    axes.set_ylim(0, 1.2 * max(1, *(max(store.replicas[0], store.replicas[-1]) for store in stores)))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    axes.set_ylabel(title)
    axes.tick_params(axis="x", length=0)


def _draw_curves(axes: Axes, stores: Sequence[StoreHistory], counts: NDArray[np.int_]) -> None:
    edges, top = np.linspace(0, 1, _COLUMNS + 1), max(1, counts.max())
    for row, own in enumerate(counts):
        kept = np.flatnonzero(np.diff(own, prepend=-1))
        heights = row + 1 - 0.9 * own[kept] / top
        axes.stairs(heights, [*edges[kept], 1], baseline=row + 1, fill=True, color=REPLICA_COLOUR, linewidth=0)
        axes.text(1.005, row + 0.6, f"{stores[row].replicas[-1]:,}", va="center", size=7.5)
    names = [f"{shortened(each.zone, 10)} / {shortened(each.name, 21)}" for each in stores]
    axes.set_yticks(np.arange(len(stores)) + 0.55, names)
    axes.figure.subplots_adjust(right=0.96)


def _draw_shades(axes: Axes, stores: Sequence[StoreHistory], counts: NDArray[np.int_]) -> None:
    gains = counts - np.array([[0 if store.times[0] else store.replicas[0]] for store in stores])
    # A few stores that lose everything would leave no contrast for all the others.
    most = max(1.0, np.quantile(np.abs(gains).max(axis=1), 0.9))
    shades = LinearSegmentedColormap.from_list("", _SHADES)
    image = axes.imshow(gains, shades, vmin=-most, vmax=most, extent=(0, 1, len(stores), 0), aspect="auto")
    legend = axes.figure.colorbar(
        image, axes.inset_axes((-0.21, 0.25, 0.015, 0.5)), extend="both", ticks=MaxNLocator(4, integer=True)
    )
    legend.ax.set_title("replicas gained\nor lost", size=7.5, loc="left", pad=14)
    zones = _runs(stores, lambda store: store.zone)
    zones = zones if len(zones) <= _MOST_RACK_NAMES else []
    axes.set_yticks([(start + stop) / 2 for start, stop in zones], [shortened(stores[n].zone, 14) for n, _ in zones])


def _replicas_at(store: StoreHistory, times: NDArray[np.float64]) -> NDArray[np.int_]:
    return np.array([0, *store.replicas])[np.searchsorted(store.times, times, side="right")]


def _in_order(stores: Sequence[StoreHistory]) -> list[StoreHistory]:
    """By zone, rack and machine, each in the order of its first store."""
    zones = {name: n for n, name in enumerate(dict.fromkeys(store.zone for store in stores))}
    racks = {name: n for n, name in enumerate(dict.fromkeys((store.zone, store.rack) for store in stores))}
    machines = {name: n for n, name in enumerate(dict.fromkeys(store.machine for store in stores))}
    return sorted(stores, key=lambda each: (zones[each.zone], racks[each.zone, each.rack], machines[each.machine]))


def _runs(items: Sequence[Item], key: Callable[[Item], object]) -> list[tuple[int, int]]:
    """Where each run of items with one key starts and stops."""
    lengths = [len(list(run)) for _, run in groupby(items, key)]
    return list(pairwise(accumulate(lengths, initial=0)))
