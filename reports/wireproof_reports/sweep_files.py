"""A sweep's summary as JSON, as a page and as JUnit XML, and the scenario file of each failure."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree as Xml

from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports import sweep_text
from wireproof_reports.junit import junit_document
from wireproof_reports.pages import render_page
from wireproof_reports.quantities import format_quantity
from wireproof_reports.summary import one_line, printable
from wireproof_reports.sweep import FailureResult, FigureHeading, RunResult, SweepSummary

FAILURES = "failures"
BINS = 32
_MARK = "# Saved by wireproof sweep."


@dataclass(frozen=True)
class Histograms:
    """Of one figure: a row of bins for each variant, all on one axis."""

    figure: FigureHeading
    low: float
    high: float
    rows: dict[str, Counter[int]]

    def position(self, value: float) -> float:
        """In bins from the left. The ends of the axis are in the middle of the outer bins."""
        return 0.5 + (BINS - 1) * (value - self.low) / (self.high - self.low or 1)


def render_json(sweep: SweepSummary) -> str:
    return sweep.model_dump_json(by_alias=True, indent=2) + "\n"


def render_html(sweep: SweepSummary) -> str:
    runs = _by_variant(sweep)
    return render_page(
        "sweep.html",
        sweep=sweep,
        runs=runs,
        histograms=[_histograms(figure, runs) for figure in sweep_text.measured(sweep)],
        bins=BINS,
        text=sweep_text,
        quantity=format_quantity,
    )


def render_junit(sweep: SweepSummary) -> str:
    name = one_line(f"wireproof.sweep.{sweep.scenario}")
    suite = Xml.Element("testsuite", name=name, time=f"{sweep.wall_seconds:.3f}")
    shrunk = {failure.cause.name: failure.command for failure in sweep.failures}
    runs = _by_variant(sweep)
    found = sweep.found
    if found:
        case = Xml.SubElement(suite, "testcase", classname=name, name=one_line(f"some {found.key} passes"))
        if found.value is None:
            tag = "failure" if sweep.verdict == "failed" else "error"
            Xml.SubElement(case, tag, message=one_line(sweep_text.answer(sweep)))
    # The runs that fail before the answer are no failure of the search.
    for variant in (each for each in sweep.variants if not found or each.label in found.variants):
        group = one_line(f"{name}.{variant.label}") if variant.label else name
        for run in runs[variant.label]:
            case = Xml.SubElement(
                suite, "testcase", classname=group, name=f"seed {run.seed}", time=f"{run.wall_seconds}"
            )
            if run.verdict != "passed":
                message = "; ".join(f"{cause.name}: {cause.detail}" for cause in run.causes) or "its workers died"
                result = Xml.SubElement(
                    case, "failure" if run.verdict == "failed" else "error", message=one_line(message)
                )
                lines = [f"{variant.command} --seed {run.seed}", *(shrunk[cause.name] for cause in run.causes)]
                result.text = printable("\n".join(lines))
    if missing := sweep.planned - len(sweep.runs):
        case = Xml.SubElement(suite, "testcase", classname=name, name="every seed ran")
        Xml.SubElement(case, "error", message=one_line(f"{missing:,} not run: {sweep.stopped}"))
    return junit_document(suite)


RENDERERS: dict[str, Callable[[SweepSummary], str]] = {
    "sweep.json": render_json,
    "junit.xml": render_junit,
    "report.html": render_html,
}


def write_sweep(sweep: SweepSummary, folder: Path, scenario: Path) -> None:
    """The failures of an earlier sweep go, so that they cannot pass for this one's, but for the swept `scenario`."""
    out = OutFolder(folder)
    out.clear(f"{FAILURES}/*.yaml", spare=scenario)
    failures = {failure.file: _scenario_file(failure) for failure in sweep.failures}
    out.write(failures | {name: render(sweep) for name, render in RENDERERS.items()})


def _scenario_file(failure: FailureResult) -> str:
    comments = (sweep_text.shrunk(failure), f"Fails with {failure.cause.name} {failure.cause.detail}")
    first, second = (one_line(comment).encode("ascii", "backslashreplace").decode() for comment in comments)
    return f"{_MARK} {first}\n# {second}\n{failure.scenario}"


def _by_variant(sweep: SweepSummary) -> dict[str, list[RunResult]]:
    runs = defaultdict(list)
    for run in sweep.runs:
        runs[run.variant].append(run)
    return {variant.label: runs[variant.label] for variant in sweep.variants}


def _histograms(figure: FigureHeading, runs: dict[str, list[RunResult]]) -> Histograms:
    values = {
        label: [value for run in own if (value := run.figure(figure.name)) is not None] for label, own in runs.items()
    }
    everything = [value for own in values.values() for value in own]
    found = Histograms(figure, min(everything), max(everything), {})
    found.rows.update({label: Counter(int(found.position(value)) for value in own) for label, own in values.items()})
    return found
