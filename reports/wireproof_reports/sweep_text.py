"""A sweep's summary in words, and on the terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation_text import OUTCOMES
from wireproof_reports.summary import counted, one_line
from wireproof_reports.sweep import Distribution, FailureResult, FigureHeading, SweepSummary, VariantResult

_COLUMNS = 4
_TRIED_SHOWN = 6
_STYLES = {"passed": "bold green", "failed": "bold red", "incomplete": "bold yellow"}
_VERDICTS = {"passed": "passed", "failed": "failed", "error": "broke the simulator", "lost": "lost their workers"}


def heading(sweep: SweepSummary) -> str:
    last = sweep.first_seed + sweep.seeds - 1
    parts = (
        sweep.scenario,
        f"seeds {sweep.first_seed} to {last}" if sweep.seeds > 1 else f"seed {last}",
        len(sweep.variants) > 1 and f"{len(sweep.variants):,} settings",
        sweep.exact and "exact",
        sweep.defect and f"defect {sweep.defect}",
    )
    return ", ".join(part for part in parts if part)


def tally(sweep: SweepSummary) -> str:
    verdicts = Counter[str](run.verdict for run in sweep.runs)
    parts = [f"{verdicts[verdict]:,} {words}" for verdict, words in _VERDICTS.items() if verdicts[verdict]]
    if missing := sweep.planned - len(sweep.runs):
        parts.append(f"{missing:,} not run")
    return ", ".join(parts)


def passed(sweep: SweepSummary, variant: VariantResult) -> str:
    return f"{variant.verdicts.get('passed', 0):,} of {sweep.seeds:,}"


def outcomes(variants: Iterable[VariantResult]) -> str:
    counts = sum((Counter(variant.outcomes) for variant in variants), Counter())
    return ", ".join(f"{counts[kind]:,} {words.lower()}" for kind, words in OUTCOMES.items() if counts[kind])


def notes(sweep: SweepSummary) -> list[str]:
    lost = [run for run in sweep.runs if run.verdict == "lost"]
    found = [variant.note for variant in sweep.variants]
    found += [sweep.stopped and f"It ended early: {sweep.stopped}"]
    if sweep.workers_lost:
        found.append(f"It lost {counted(sweep.workers_lost, 'worker')}, and started the runs there again.")
    if lost:
        found.append(f"Every worker that took seed {lost[0].seed} died. Check that a run fits in memory.")
    return list(filter(None, dict.fromkeys(found)))


def shrunk(failure: FailureResult) -> str:
    origin = f"Seed {failure.seed}" + (f" ({failure.variant})" if failure.variant else "")
    faults = counted(failure.faults, "fault")
    if failure.shrinking == "not-reproduced":
        return f"{origin}, with its {faults}. It did not fail again, so something in the scenario is not repeatable."
    if not failure.shrink_runs:
        return f"{origin}, with its {faults}, not shrunk."
    ending = {"out-of-runs": " More --shrink-runs may go further.", "stopped": " The search was cut short."}
    search = f"from {failure.faults_before:,} in {counted(failure.shrink_runs, 'run')}"
    return f"{origin}, shrunk to {faults} {search}.{ending.get(failure.shrinking, '')}"


def median(variant: VariantResult, figure: FigureHeading) -> str:
    found = variant.distributions.get(figure.name)
    return percentile(found.median, figure) + _if_in_part(variant, found) if found else "none"


def spread(variant: VariantResult, figure: FigureHeading) -> str:
    """The median, with the least and the most."""
    found = variant.distributions.get(figure.name)
    ends = [percentile(value, figure) for value in (found.min, found.max)] if found else [""] * 2
    return median(variant, figure) + f"\n{ends[0]} to {ends[1]}" * (ends[0] != ends[1])


def beside_the_first(variant: VariantResult, figure: FigureHeading) -> str:
    """Seed by seed, which tells a real difference from luck better than two medians do."""
    if not (found := variant.differences.get(figure.name)):
        return ""
    seeds = found.lower + found.same + found.higher
    counts = [f"{word} on {count:,}" for word, count in (("lower", found.lower), ("higher", found.higher)) if count]
    return f"{' and '.join(counts)} of {counted(seeds, 'seed')}" if counts else ""


def answer(sweep: SweepSummary) -> str:
    if not (found := sweep.found):
        return ""
    if found.value is not None:
        text = f"{found.key}={found.value} is the value nearest to {found.low} at which every seed passes."
    elif sweep.verdict == "failed":
        text = f"No value of {found.key} from {found.low} to {found.high} passes on every seed."
    else:
        return f"The search for {found.key} did not finish."
    assumed = f" This assumes that {counted(found.untried, 'value')} between failing ones would fail too."
    return text + assumed * bool(found.untried)


def percentile(value: float | None, figure: FigureHeading) -> str:
    return "never" if value is None and figure.unit == "seconds" else format_quantity(value, figure.unit)


def _if_in_part(variant: VariantResult, found: Distribution) -> str:
    runs = sum(variant.verdicts.values())
    return f" ({found.count:,} of {runs:,} runs have a value)" if found.count < runs else ""


def measured(sweep: SweepSummary) -> list[FigureHeading]:
    return [figure for figure in sweep.figures if any(figure.name in each.distributions for each in sweep.variants)]


def has_value_in_all(sweep: SweepSummary, figure: FigureHeading) -> bool:
    return all(run.figure(figure.name) is not None for run in sweep.runs if run.is_comparable)


def print_sweep(sweep: SweepSummary, console: Console) -> None:
    """Details first and the verdict last, where the eye lands."""

    def row(label: str, text: str) -> None:
        console.print(Text(f"  {label:<10}  ", "dim") + one_line(text), soft_wrap=True)

    if figures := measured(sweep):
        console.print(_spread(sweep, figures) if len(sweep.variants) == 1 else _comparison(sweep, figures))
    if sweep.found:
        console.print(Text(f"\nValues of {one_line(sweep.found.key)} that were tried last", "bold"))
        for tried in sweep.found.tried[-_TRIED_SHOWN:]:
            row(str(tried.value), tried.why or "every seed passes")
    for failure in sweep.failures:
        cause = failure.cause
        title = Text("\nERROR " if cause.kind == "error" else "\nFAILED ", "bold red")
        console.print(
            title + one_line(f"{cause.name}, in {counted(failure.count, 'run')}: {cause.text}"), soft_wrap=True
        )
        row("violation", cause.detail)
        row("saved", shrunk(failure))
        row("repeat", failure.command)

    verdict = Text(f"\n{sweep.verdict.upper()}", _STYLES[sweep.verdict])
    console.print(verdict + f"  {one_line(heading(sweep))}", soft_wrap=True)
    if sweep.found:
        row("answer", answer(sweep))
    row("runs", f"{tally(sweep)}, in {format_quantity(sweep.wall_seconds, 'seconds')}")
    if text := outcomes(sweep.variants):
        row("outcomes", text)
    for note in notes(sweep):
        row("note", note)


def _spread(sweep: SweepSummary, figures: Sequence[FigureHeading]) -> Table:
    rows = [["", "least", "median", "95%", "most", "seeds of least, most"]]
    for figure in figures:
        found = sweep.variants[0].distributions[figure.name]
        values = (percentile(value, figure) for value in (found.min, found.median, found.p95, found.max))
        label = figure.label + _if_in_part(sweep.variants[0], found)
        rows.append([label, *values, f"{found.min_seed}, {found.max_seed}" if found.max != found.min else ""])
    return _table(rows)


def _comparison(sweep: SweepSummary, figures: Sequence[FigureHeading]) -> Table:
    """Many settings go down the side, with the first figures of each world that tell them apart."""
    many = len(sweep.variants) > _COLUMNS
    if many:
        differing = [each for each in figures if len({median(variant, each) for variant in sweep.variants}) > 1]
        rank = {
            each.name: sum(other.world == each.world for other in differing[:n]) for n, each in enumerate(differing)
        }
        figures = sorted(differing, key=lambda each: rank[each.name])[:_COLUMNS]
    rows = [["median, least to most", "Passed", *(figure.label for figure in figures)]]
    for variant in sweep.variants:
        cells = (f"{spread(variant, each)}\n{'' if many else beside_the_first(variant, each)}" for each in figures)
        rows.append([variant.label, passed(sweep, variant), *(cell.strip() for cell in cells)])
    return _table(rows if many else list(zip(*rows, strict=True)))


def _table(rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=None, header_style="dim")
    for position, title in enumerate(rows[0]):
        table.add_column(Text(one_line(title)), justify="right" if position else "left", overflow="fold")
    for cells in rows[1:]:
        first, *others = cells
        table.add_row(Text(one_line(first)), *map(_cell, others))
    return table


def _cell(text: str) -> Text:
    value, *details = text.split("\n")
    return Text.assemble(value, *((f"\n{line}", "dim") for line in details))
