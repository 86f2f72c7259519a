"""`wireproof demo`."""

import contextlib
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console

from wireproof.commands.background import Background
from wireproof.commands.defects import defects_of
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts
from wireproof_protos.plumbing.out_folder import OutFolder, write_own
from wireproof_reference.services import SERVICES
from wireproof_reports import excerpts
from wireproof_reports.files import load_report
from wireproof_reports.model import Status
from wireproof_reports.pages import Link, render_index
from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import SimulationSummary
from wireproof_reports.simulation_text import speed
from wireproof_reports.summary import counted, tally
from wireproof_reports.sweep import SweepSummary
from wireproof_reports.sweep_text import print_sweep
from wireproof_reports.terminal import print_report

SHOWN_DEFECT = "only-while-the-id-is-there"
INTRODUCTION = "Each card opens a full report. The commands behind them are in your terminal."
_SMALL_DRAIN = ("--set", "prophet.shards=60", "--set", "duration=4m")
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
    is_long: bool = False

    def folder(self, out: Path) -> OutFolder:
        return OutFolder(out / self.result.parent)

    def arguments(self, out: Path) -> list[str]:
        skips = [word for each in self.left_out for word in ("--skip", each)]
        return [*self.command, *skips, f"--out={out / self.result.parent}"]


def run_demo(out: Path) -> int:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    stops = _stops()
    OutFolder(out).clear("index.html")
    OutFolder(out).reserve("index.html")
    for stop in stops:
        stop.folder(out).clear(stop.result.name)

    sights = []
    with contextlib.closing(Background(max(LEAST_AT_ONCE, os.cpu_count() or 1))) as background:
        longest_first = sorted(stops, key=lambda stop: not stop.is_long)
        running = {stop.result: background.start(stop.arguments(out)) for stop in longest_first}
        for stop in stops:
            command = shlex.join(["wireproof", *stop.command])
            console.print(f"$ {command}", style="bold")
            with console.status("running"):
                complaints = interrupts.wait(running[stop.result])
            if not stop.folder(out).is_ours(stop.result.name):
                cause = complaints.strip().rpartition("\n")[2].removeprefix("wireproof: ")
                raise InputError(f"`{command}` could not run: {cause or 'it ended without a word'}")
            sights.append(stop.show(out / stop.result, console))

    write_own(out / "index.html", render_index("wireproof demo", INTRODUCTION, [each.link for each in sights]))
    for sight in sights:
        if not sight.as_expected:
            console.print(f"Not as expected: {sight.link.title}.", style="red")
    console.print(f"\nOpen {out / 'index.html'}", style="bold")
    return 0 if all(sight.as_expected for sight in sights) else 1


def _stops() -> list[Stop]:
    return [
        _defect_stop(),
        _simulation_stop("drain", "How long does a drain take?", excerpts.stores, "drain-rack", *_SMALL_DRAIN),
        _simulation_stop("clients", "What do clients see of an upgrade?", _what_clients_see, "rolling-upgrade"),
        _comparison_stop(),
        replace(
            _simulation_stop("simulation", "What if a rack fails under all four protocols?", _rounds, "datacenter"),
            is_long=True,
        ),
        *map(_reference_stop, [*SERVICES, "composition"]),
    ]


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
        link = Link(suite.title, f"{name}/report.html", report.verdict, detail, "Each suite against its own reference")
        return Sight(link, report.gate.passed and report.judged_any and not report.having(Status.FAILED))

    return Stop(["check", name, "--reference"], Path(name, "report.json"), show, slow, name in ("prophet", "nomad"))


def _defect_stop() -> Stop:
    def show(result: Path, console: Console) -> Sight:
        report, defect = load_report(result), defects_of("composition")[SHOWN_DEFECT]
        print_report(report, console)
        console.print()
        failed, href = [each.id for each in report.having(Status.FAILED)], "defect/report.html"
        detail = f"{defect.summary} Caught by {', '.join(failed) or 'nothing'}."
        heading, picture = "Would this Composition delete anything?", excerpts.timelines(report, href)
        link = Link("A Composition with a planted mistake", href, report.verdict, detail, heading, picture)
        return Sight(link, set(defect.breaks) <= set(failed))

    return Stop(["check", "composition", "--reference", "--defect", SHOWN_DEFECT], Path("defect", "report.json"), show)


def _simulation_stop(folder: str, heading: str, draw: Callable[[SimulationSummary], str], *arguments: str) -> Stop:
    def show(result: Path, console: Console) -> Sight:
        summary = SimulationSummary.model_validate_json(result.read_bytes())
        limited = {each.name for each in summary.invariants if each.kind == "limit"}
        figures = [
            f"{each.label}: {format_quantity(each.value, each.unit)}."
            for each in summary.figures
            if each.name in limited
        ]
        detail = " ".join([summary.description, *figures, f"Simulated {speed(summary)}."])
        console.print(f"{summary.verdict}: {detail}")
        link = Link(summary.scenario, f"{folder}/report.html", summary.verdict, detail, heading, draw(summary))
        return Sight(link, summary.verdict == "passed")

    return Stop(["simulate", *arguments], Path(folder, "summary.json"), show)


def _what_clients_see(summary: SimulationSummary) -> str:
    return excerpts.charts(summary, "Sampled requests that failed", "Shards in trouble")


def _rounds(summary: SimulationSummary) -> str:
    return excerpts.charts(summary, "Shards in trouble", "Accuracy on held-out samples")


def _comparison_stop() -> Stop:
    def show(result: Path, console: Console) -> Sight:
        sweep = SweepSummary.model_validate_json(result.read_bytes())
        print_sweep(sweep, console)
        console.print()
        heading, detail = "Which strategy learns faster?", "Two strategies of federated learning, on the same seeds."
        link = Link(
            sweep.scenario, "comparison/report.html", sweep.verdict, detail, heading, excerpts.comparison(sweep)
        )
        return Sight(link, sweep.verdict == "passed")

    few = ["--seeds", "3", "--jobs", "1", "--set", "coala.rounds=8"]
    return Stop(
        ["sweep", "federated", *few, "--vary", "coala.strategy=fedavg,fedadam"], Path("comparison", "sweep.json"), show
    )
