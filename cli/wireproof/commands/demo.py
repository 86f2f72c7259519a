"""`wireproof demo`."""

import contextlib
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from wireproof.commands.background import Background
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts
from wireproof_protos.plumbing.out_folder import OutFolder, write_own
from wireproof_reference.services import SERVICES, load_service
from wireproof_reports.files import load_report
from wireproof_reports.model import Status
from wireproof_reports.pages import Link, render_index
from wireproof_reports.simulation import SimulationSummary
from wireproof_reports.simulation_text import OUTCOMES, print_simulation, speed
from wireproof_reports.summary import counted, tally
from wireproof_reports.terminal import print_report

SHOWN_DEFECT = ("crossplane", "prunes-empty-values")
SHOWN_SCENARIO = "datacenter"
LEAST_AT_ONCE = 4
"""Even on one core, since the checks spend much of their time waiting."""


@dataclass(frozen=True)
class Sight:
    link: Link
    as_expected: bool


@dataclass(frozen=True)
class Stop:
    command: Sequence[str]
    result: Path
    """Within the demo's folder."""
    show: Callable[[Path, Console], Sight]
    left_out: Sequence[str] = ()

    def folder(self, out: Path) -> OutFolder:
        return OutFolder(out / self.result.parent)

    def arguments(self, out: Path) -> list[str]:
        skips = [word for each in self.left_out for word in ("--skip", each)]
        return [*self.command, *skips, f"--out={out / self.result.parent}"]


def run_demo(out: Path) -> int:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    stops = [*map(_reference_stop, SERVICES), _defect_stop(*SHOWN_DEFECT), _simulation_stop(SHOWN_SCENARIO)]
    OutFolder(out).clear("index.html")
    OutFolder(out).reserve("index.html")
    for stop in stops:
        stop.folder(out).clear(stop.result.name)

    sights = []
    with contextlib.closing(Background(max(LEAST_AT_ONCE, os.cpu_count() or 1))) as background:
        # The simulation is shown last and takes longest.
        running = {stop.result: background.start(stop.arguments(out)) for stop in (stops[-1], *stops[:-1])}
        for stop in stops:
            command = shlex.join(["wireproof", *stop.command])
            console.print(f"$ {command}", style="bold")
            with console.status("running"):
                complaints = interrupts.wait(running[stop.result])
            if not stop.folder(out).is_ours(stop.result.name):
                cause = complaints.strip().rpartition("\n")[2].removeprefix("wireproof: ")
                raise InputError(f"`{command}` could not run: {cause or 'it ended without a word'}")
            sights.append(stop.show(out / stop.result, console))

    introduction = "Each reference was checked over a real socket, one was broken on purpose, and all were simulated."
    write_own(out / "index.html", render_index("wireproof demo", introduction, [each.link for each in sights]))
    for sight in sights:
        if not sight.as_expected:
            console.print(f"Not as expected: {sight.link.title}.", style="red")
    console.print(f"\nOpen {out / 'index.html'}", style="bold")
    return 0 if all(sight.as_expected for sight in sights) else 1


def _reference_stop(name: str) -> Stop:
    suite = load_suite(name)
    slow = [requirement.id for requirement in suite.catalogue if requirement.slow]

    def show(result: Path, console: Console) -> Sight:
        report = load_report(result)
        left_out = f" The demo leaves out {counted(len(slow), 'slow check')}." if slow else ""
        detail = f"{report.coverage} ({tally(report)}).{left_out}"
        console.print(f"{report.verdict}: {detail}")
        for each in report.having(Status.FAILED, Status.INCONCLUSIVE):
            console.print(f"  {each.id} {each.status}: {each.message}")
        link = Link(f"{suite.title}: the reference", f"{name}/report.html", report.verdict, detail)
        return Sight(link, report.gate.passed and report.judged_any and not report.having(Status.FAILED))

    return Stop(["check", name, "--reference"], Path(name, "report.json"), show, slow)


def _defect_stop(name: str, defect_name: str) -> Stop:
    def show(result: Path, console: Console) -> Sight:
        report, defect = load_report(result), load_service(name).defects()[defect_name]
        print_report(report, console)
        console.print()
        failed = [each.id for each in report.having(Status.FAILED)]
        detail = f"{defect.summary} Caught by {', '.join(failed) or 'nothing'}."
        link = Link(f"{load_suite(name).title}: broken on purpose", "defect/report.html", report.verdict, detail)
        return Sight(link, set(defect.breaks) <= set(failed))

    return Stop(["check", name, "--reference", "--defect", defect_name], Path("defect", "report.json"), show)


def _simulation_stop(scenario: str) -> Stop:
    def show(result: Path, console: Console) -> Sight:
        summary = SimulationSummary.model_validate_json(result.read_bytes())
        print_simulation(summary, console)
        detail = f"{summary.description} {OUTCOMES[summary.outcome.kind]}; simulated {speed(summary)}."
        link = Link(f"Simulation: {scenario}", "simulation/report.html", summary.verdict, detail)
        return Sight(link, summary.verdict == "passed")

    return Stop(["simulate", scenario], Path("simulation", "summary.json"), show)
