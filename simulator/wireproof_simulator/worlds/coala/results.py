"""A federation's rounds as figures and tables."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Chart, Column, Figure, Table
from wireproof_simulator.kernel.world import figure
from wireproof_simulator.worlds.coala.rounds import RoundRecord
from wireproof_simulator.worlds.coala.section import Coala

PARTS = {
    "training_seconds": "Training on the slowest client, were its cores on one NUMA node",
    "numa_seconds": "Waiting for clients whose cores span NUMA nodes",
    "lagging_seconds": "Straggling, or holding the upload back",
    "transfer_seconds": "Moving models, and pauses",
    "waiting_seconds": "Waiting for clients that did not upload in time",
}
"""In the order of `RoundRecord.parts`."""

SENTENCES = {
    "began": "It began.",
    "accepted": "The server accepted the upload that {0} made for round {1}.",
    "refused": "The server refused the upload that {0} made for round {1}.",
    "ended": "It ended, with {0} uploads and {1} clients asked.",
    "undone": "The server's crash undid it.",
    "dropout": "It dropped out of round {0}.",
    "late": "It held back its upload for round {0}.",
    "duplicate": "It sent its upload for round {0} twice.",
}

_ROUND_COLUMNS = [
    Column(name="round", label="Round", unit="count"),
    Column(name="task_id", label="Run"),
    Column(name="began", label="Began", unit="seconds"),
    Column(name="seconds", label="Took", unit="seconds"),
    Column(name="selected", label="Selected", unit="count"),
    Column(name="counted", label="Counted", unit="count"),
    Column(name="refused", label="Refused", unit="count"),
    Column(name="samples", label="Samples", unit="count"),
    Column(name="accuracy", label="Accuracy", unit="share"),
    Column(name="loss", label="Loss", unit="ratio"),
    Column(name="slowest_client", label="Slowest"),
    *(Column(name=name, label=name.removesuffix("_seconds").replace("numa", "NUMA"), unit="seconds") for name in PARTS),
]


def figures_of(rounds: Sequence[RoundRecord], coala: Coala) -> list[Figure]:
    full = [each for each in rounds if each.counted]
    selected, none = sum(each.selected for each in rounds), "" if rounds else "no round ended"
    numa = sum(each.numa_seconds for each in rounds) / max(len(rounds), 1)
    wanted = f"of {coala.rounds:,} wanted" if coala.rounds else "as many as began within `duration`"
    figures = [
        figure(
            "fl_round_time",
            "Mean round time",
            fmean(each.seconds for each in rounds) if rounds else None,
            "seconds",
            f"{_seconds(numa)} of it due to NUMA distances" if numa else none,
        ),
        figure(
            "fl_accuracy",
            "Accuracy in the end",
            full[-1].accuracy if full else None,
            "share",
            f"at {_seconds(full[-1].ended)}{'; training diverged' * (full[-1].loss is None)}"
            if full
            else "no round had an upload",
        ),
        figure("fl_rounds", "Rounds with an aggregate", len(full), note=wanted),
        figure(
            "fl_participation",
            "Selected clients that counted",
            sum(each.counted for each in rounds) / selected if selected else None,
            "share",
            none,
        ),
    ]
    if (target := coala.target_accuracy) is not None:
        reached = next((each.ended for each in full if (each.accuracy or 0) >= target), None)
        label, note = f"Time to {format_quantity(target, 'share')} accuracy", "" if reached else "never reached"
        figures.append(figure("fl_time_to_accuracy", label, reached, "seconds", note))
    return figures


def charts_of(rounds: Sequence[RoundRecord], untrained: Mapping[str, float]) -> list[Chart]:
    """A point for each round, at its end."""
    tested = [each for each in rounds if each.accuracy is not None]
    tested_at, ends = [0.0, *(each.ended for each in tested)], [each.ended for each in rounds]
    accuracy = [untrained["accuracy"] / 100, *(each.accuracy or 0.0 for each in tested)]
    loss = {0.0: untrained["loss"]} | {each.ended: each.loss for each in rounds if each.loss is not None}
    seconds = {"whole round": [each.seconds for each in rounds]}
    if any(numa := [each.numa_seconds for each in rounds]):
        seconds["due to NUMA distances"] = numa
    clients = {
        "selected": [float(each.selected) for each in rounds],
        "counted": [float(each.counted) for each in rounds],
        "uploads refused": [float(each.refused) for each in rounds],
    }
    return [
        Chart(
            title="Accuracy on held-out samples",
            unit="share",
            times=tested_at,
            series={"accuracy": accuracy},
            shows_action=True,
        ),
        Chart(title="Round time", unit="seconds", times=ends, series=seconds),
        Chart(
            title="Loss on held-out samples",
            unit="ratio",
            times=list(loss),
            series={"cross-entropy": list(loss.values())},
        ),
        Chart(title="Clients in each round", unit="count", times=ends, series=clients),
    ]


def tables_of(rounds: Sequence[RoundRecord]) -> list[Table]:
    means = [fmean(column) for column in zip(*(each.parts() for each in rounds), strict=True)]
    breakdown = Table(
        name="round-time",
        title="Where a round's time goes",
        note="A round lasts as long as its slowest client, so this follows the slowest that counted in each.",
        columns=[
            Column(name="part", label="Part"),
            Column(name="seconds", label="Mean", unit="seconds"),
            Column(name="share", label="Share", unit="share", bar=True),
        ],
        rows=[[label, mean, mean / (sum(means) or 1)] for label, mean in zip(PARTS.values(), means, strict=False)],
    )
    rows = [[number, *_row(each)] for number, each in enumerate(rounds, 1)]
    return [breakdown, Table(name="rounds", title="Every round", columns=_ROUND_COLUMNS, rows=rows)]


def _row(each: RoundRecord) -> list[int | float | str | None]:
    counts = each.selected, each.counted, each.refused, each.samples
    return [each.task_id, each.began, each.seconds, *counts, each.accuracy, each.loss, each.slowest, *each.parts()]


def _seconds(value: float) -> str:
    return format_quantity(value, "seconds")
