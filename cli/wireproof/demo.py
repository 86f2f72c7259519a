"""`wireproof demo`."""

from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from wireproof.check import check_with_progress
from wireproof.simulate import run_simulation
from wireproof_conformance.engine.suite import load_suite
from wireproof_reference.services import SERVICES, load_service
from wireproof_reports.files import write_atomically
from wireproof_reports.model import Report, Status
from wireproof_reports.pages import Link, render_index
from wireproof_reports.simulation_text import OUTCOMES, print_simulation, speed
from wireproof_reports.summary import tally
from wireproof_reports.terminal import print_report

SHOWN_DEFECT = ("crossplane", "prunes-empty-values")
SHOWN_SCENARIO = "prophet-failover"


@dataclass(frozen=True)
class Stop:
    link: Link
    as_expected: bool


def run_demo(out: Path) -> int:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    if (out / "index.html").is_file():
        (out / "index.html").unlink()
    stops = [_check_reference(name, out, console) for name in SERVICES]
    stops.append(_catch_defect(*SHOWN_DEFECT, out, console))
    stops.append(_simulate(SHOWN_SCENARIO, out, console))

    introduction = "Each reference was checked over a real socket, one was broken on purpose, and one was simulated."
    write_atomically(out / "index.html", render_index("wireproof demo", introduction, [s.link for s in stops]))
    for stop in stops:
        if not stop.as_expected:
            console.print(f"Not as expected: {stop.link.title}.", style="red")
    console.print(f"\nOpen {out / 'index.html'}", style="bold")
    return 0 if all(stop.as_expected for stop in stops) else 1


def _check_reference(name: str, out: Path, console: Console) -> Stop:
    suite = load_suite(name)
    slow = [requirement.id for requirement in suite.catalogue if requirement.slow]
    console.print(f"$ wireproof check {name} --reference", style="bold")
    report = _finished(check_with_progress(suite, suite.options(reference=True, skip=slow or None, out=out / name)))
    detail = f"{report.coverage} ({tally(report)})." + (
        f" The demo leaves out {len(slow)} slow checks." if slow else ""
    )
    console.print(f"{report.verdict}: {detail}")
    for result in report.having(Status.FAILED, Status.INCONCLUSIVE):
        console.print(f"  {result.id} {result.status}: {result.message}")
    link = Link(f"{suite.title}: the reference", f"{name}/report.html", report.verdict, detail)
    return Stop(link, report.gate.passed and not report.having(Status.FAILED))


def _catch_defect(name: str, defect_name: str, out: Path, console: Console) -> Stop:
    suite, defect = load_suite(name), load_service(name).defects()[defect_name]
    console.print(f"\n$ wireproof check {name} --reference --defect {defect_name}", style="bold")
    options = suite.options(reference=True, defect=defect_name, out=out / "defect")
    report = _finished(check_with_progress(suite, options))
    print_report(report, console)
    failed = [result.id for result in report.having(Status.FAILED)]
    detail = f"{defect.summary} Caught by {', '.join(failed) or 'nothing'}."
    link = Link(f"{suite.title}: broken on purpose", "defect/report.html", report.verdict, detail)
    return Stop(link, set(defect.breaks) <= set(failed))


def _simulate(scenario: str, out: Path, console: Console) -> Stop:
    console.print(f"\n$ wireproof simulate {scenario}", style="bold")
    summary = run_simulation(scenario, out / "simulation")
    print_simulation(summary, console)
    detail = f"{summary.description} {OUTCOMES[summary.outcome.kind]}; simulated {speed(summary)}."
    link = Link(f"Simulation: {scenario}", "simulation/report.html", summary.verdict, detail)
    return Stop(link, summary.verdict == "passed")


def _finished(report: Report) -> Report:
    if report.interrupted:
        raise KeyboardInterrupt
    return report
