"""A simulation's summary in words, and on the terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import (
    InvariantResult,
    Outcome,
    OutcomeKind,
    SimulationSummary,
    ViolationResult,
    WorldResult,
)
from wireproof_reports.summary import one_line

OUTCOMES: dict[OutcomeKind, str] = {
    "repaired": "Repaired",
    "unavailable": "Unavailable for a time",
    "not-repaired": "Safe but not repaired",
    "unsafe": "Unsafe",
    "data-lost": "Data lost",
}
HOLDUP_TABLES = ("drain", "repair")
"""Their rows hold a cause, its seconds, its share and the key that would change it."""
_EVENTS_SHOWN = 8
_LEAST_SHARE_SHOWN = 0.05


def heading(summary: SimulationSummary) -> str:
    parts = (
        summary.scenario,
        f"seed {summary.seed}",
        summary.exact and "exact",
        summary.target and f"against {summary.target}",
    )
    return ", ".join(part for part in (*parts, summary.defect and f"defect {summary.defect}") if part)


def speed(summary: SimulationSummary) -> str:
    simulated, wall = summary.simulated_seconds, max(summary.wall_seconds, 0.001)
    times = format_quantity(simulated / wall, "ratio")
    return f"{format_quantity(simulated, 'seconds')} in {format_quantity(wall, 'seconds')}, {times} times real time"


def unmet_expectation(summary: SimulationSummary) -> str:
    if summary.expected_outcome in (None, summary.outcome.kind):
        return ""
    return f"The scenario expects the outcome {summary.expected_outcome}, and it was {summary.outcome.kind}."


def describe(violation: ViolationResult) -> str:
    return f"at {violation.time:.3f} s, {violation.subject}: {violation.message}"


def describe_outcome(outcome: Outcome, world: str = "") -> str:
    of_operations = "Finished" if outcome.kind == "repaired" else "Not finished"
    return (of_operations if world == "operations" else OUTCOMES[outcome.kind]) + (
        outcome.detail and f": {outcome.detail}"
    )


def why_not_run(invariant: InvariantResult) -> str:
    return invariant.note or "another invariant ended the run"


def held(results: Sequence[InvariantResult]) -> str:
    counts = Counter(result.status for result in results)
    return f"{counts['passed']} of {len(results)} held" + f", {counts['not-run']} not judged" * bool(counts["not-run"])


def faults_without_effect(summary: SimulationSummary) -> list[str]:
    """A sentence for each reason."""
    by_note = Counter(fault.note for fault in summary.faults if fault.note)
    firsts = (next(fault for fault in summary.faults if fault.note == note) for note in by_note)
    return [
        f"{fault.text} at {format_quantity(fault.start, 'seconds')}"
        + f" (and {by_note[fault.note] - 1:,} more)" * (by_note[fault.note] > 1)
        + f": {fault.note}"
        for fault in firsts
    ]


def worlds_in(summary: SimulationSummary) -> list[WorldResult]:
    """A summary that names no worlds counts as one."""
    return summary.worlds or [WorldResult(name="", title="Results")]


def print_simulation(summary: SimulationSummary, console: Console) -> None:
    """Details first and the verdict last, where the eye lands."""
    width = max((len(figure.label) for figure in summary.figures), default=0)
    worlds = worlds_in(summary)

    def row(label: str, text: str, width: int = 12) -> None:
        console.print(Text(f"  {label:<{width}}  ", "dim") + one_line(text), soft_wrap=True)

    for world in worlds:
        if len(worlds) > 1:
            console.print(Text(world.title, "bold"))
        for figure in (each for each in summary.figures if each.world == world.name):
            row(figure.label, format_quantity(figure.value, figure.unit) + (figure.note and f" ({figure.note})"), width)
    for table in (each for each in summary.tables if each.name in HOLDUP_TABLES):
        console.print(Text(f"\n{table.title}", "bold"))
        for cause, seconds, share, key in table.rows:
            if float(share or 0) >= _LEAST_SHARE_SHOWN:
                row(format_quantity(float(seconds or 0), "seconds"), f"{cause}" + f" ({key})" * bool(key))
    for invariant in summary.invariants:
        if invariant.violations:
            first = invariant.violations[0]
            status = Text(f"\n{invariant.status.upper()}", "bold red" if invariant.status == "failed" else "bold")
            console.print(status + f" {invariant.name}: {invariant.text}", soft_wrap=True)
            others = f" (and {invariant.violation_count - 1:,} more)" if invariant.violation_count > 1 else ""
            row("violation", first.message if invariant.kind == "limit" else describe(first) + others)
            for position, event in enumerate(first.last_events[-_EVENTS_SHOWN:]):
                row("" if position else "last events", event)

    verdict = Text(f"\n{summary.verdict.upper()}", "bold green" if summary.verdict == "passed" else "bold red")
    console.print(verdict + f"  {one_line(heading(summary))}", soft_wrap=True)
    apart = [world for world in worlds if world.outcome and len(worlds) > 1]
    row("outcome", OUTCOMES[summary.outcome.kind] if apart else describe_outcome(summary.outcome))
    for world in apart:
        row(f"  {world.name}", describe_outcome(world.outcome or summary.outcome, world.name))
    if unmet := unmet_expectation(summary):
        row("expected", unmet)
    for label, limits in (("invariants", False), ("limits", True)):
        if results := [each for each in summary.invariants if (each.kind == "limit") == limits]:
            row(label, held(results))
    for invariant in summary.invariants:
        if invariant.status == "not-run" and invariant.note:
            row("not judged", f"{invariant.name}: {invariant.note}")
    for text in faults_without_effect(summary):
        row("no effect", text)
    for note in summary.notes:
        row("note", note)
    row("simulated", speed(summary))
    row("trace hash", summary.trace_hash)
    if summary.verdict == "failed":
        row("repeat", summary.command)
