"""The rows as the manual's table and plot, and as the tally that a simulation's page shows."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from interop.calibration.families import FAMILIES
from interop.calibration.rows import TOLERANCE, Row
from interop.checking import ROOT
from interop.commands import with_block
from wireproof_protos.plumbing.atomic import write_atomically
from wireproof_reports.calibration import TALLY_FILE

PAGE = ROOT / "docs/calibration.md"
PLOT = ROOT / "docs/calibration.svg"
PLOTTED_FACTOR = 4


def texts(rows: Sequence[Row]) -> dict[Path, str]:
    """What each file should hold."""
    page = with_block(PAGE.read_text(), "calibration", _table(rows))
    return {PAGE: with_block(page, "misses", _misses(rows)), TALLY_FILE: _tally(rows)}


def publish(rows: Sequence[Row]) -> None:
    for path, text in texts(rows).items():
        write_atomically(path, text)
    _plot(rows)


def line(row: Row) -> str:
    verdict = "within 20%" if row.is_close else "inside the spread" if row.agrees else "**miss**"
    difference = f"{round(100 * (row.ratio - 1)):+}%" if math.isfinite(row.ratio) else ""
    real = ", ".join(map(_number, row.real))
    return f"| {row.scenario} | {row.label} | {real} | {_number(row.simulated)} | {difference} | {verdict} |"


def _number(value: float) -> str:
    return "never" if math.isinf(value) else f"{value:.0f}" if value >= 100 or value % 1 == 0 else f"{value:.1f}"


def _table(rows: Sequence[Row]) -> str:
    runs = [run for family in FAMILIES for measured in family.measured().values() for run in measured.runs]
    loads, cores = [run.load for run in runs], " or ".join(sorted({str(run.cores) for run in runs}))
    return "\n".join(
        [
            f"{sum(row.agrees for row in rows)} of {len(rows)} figures agree. The {len(runs)} real runs had {cores} "
            f"cores, at load averages from {min(loads):.0f} to {max(loads):.0f}.",
            "",
            "| Scenario | Figure | Real runs | Simulated | Difference | Verdict |",
            "|---|---|---|---|---|---|",
            *map(line, rows),
        ]
    )


def _misses(rows: Sequence[Row]) -> str:
    by_reason: dict[str, list[str]] = {}
    for row in rows:
        if not row.agrees:
            by_reason.setdefault(row.reason or "Unexplained.", []).append(f"{row.scenario}, {row.label.lower()}")
    return "\n".join(f"- **{'; '.join(names)}.** {reason}" for reason, names in by_reason.items()) or "There is none."


def _tally(rows: Sequence[Row]) -> str:
    worlds: dict[str, dict[str, dict[str, int]]] = {}
    for row in rows:
        counts = worlds.setdefault(row.family.world, {}).setdefault(row.figure, {"scenarios": 0, "agreeing": 0})
        counts["scenarios"] += 1
        counts["agreeing"] += row.agrees
    return json.dumps(worlds, indent=2, sort_keys=True) + "\n"


def _plot(rows: Sequence[Row]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    def on_the_axis(ratio: float) -> float:
        return min(max(ratio, 1 / PLOTTED_FACTOR), PLOTTED_FACTOR)

    with matplotlib.rc_context({"svg.hashsalt": "calibration", "svg.fonttype": "none", "font.size": 9}):
        figure = Figure(figsize=(8, 1.2 + 0.21 * len(rows)), layout="constrained")
        axes = figure.subplots()
        axes.axvspan(1 - TOLERANCE, 1 + TOLERANCE, color="#e3f1e6", label="within 20%")
        for position, row in enumerate(rows):
            middle = median(row.real)
            real = [on_the_axis(each / middle) if 0 < middle < math.inf else 1 for each in row.real]
            axes.plot(real, [position] * len(real), "|-", color="#6b7280", label="real runs" * (position == 0))
        for agrees, style, colour, label in ((True, "o", "#1d6fb8", "simulated"), (False, "D", "#c2410c", "a miss")):
            points = [(on_the_axis(row.ratio), position) for position, row in enumerate(rows) if row.agrees == agrees]
            axes.plot([x for x, _ in points], [y for _, y in points], style, color=colour, markersize=5, label=label)
        axes.set_xscale("log")
        axes.set_xlim(0.9 / PLOTTED_FACTOR, 1.1 * PLOTTED_FACTOR)
        axes.set_xticks([0.25, 0.5, 0.8, 1, 1.2, 2, 4], ["¼ or less", "½", "0.8", "1", "1.2", "2", "4 or more"])
        axes.minorticks_off()
        axes.set_xlabel("As a multiple of the real runs' median")
        axes.set_yticks(range(len(rows)), [f"{row.scenario}: {row.label.lower()}" for row in rows])
        axes.set_ylim(len(rows) - 0.4, -0.6)
        figure.legend(loc="outside upper right", ncols=4, frameon=False)
        figure.savefig(PLOT, metadata={"Date": None, "Creator": None})
