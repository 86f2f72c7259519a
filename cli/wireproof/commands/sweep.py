"""`wireproof sweep`."""

import contextlib
import shlex
import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wireproof.commands.simulate import LOG_SECONDS
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts
from wireproof_protos.plumbing.out_folder import OutFolder

if TYPE_CHECKING:
    from wireproof_reports.sweep import RunResult, SweepSummary
    from wireproof_simulator.sweep.search import Search
    from wireproof_simulator.sweep.shrink import Shrinker
    from wireproof_simulator.sweep.sweep import Plan, Sweep
    from wireproof_simulator.sweep.workers import Workers

EXIT_STATUS = {"passed": 0, "failed": 1, "incomplete": 2}

command = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)


class Each(StrEnum):
    zone = "zone"
    rack = "rack"
    machine = "machine"


@command.command()
def sweep(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="A file, or one of `wireproof list scenarios`.")],
    seeds: Annotated[
        int, typer.Option(metavar="N", min=1, max=1_000_000, help="How many seeds to run for each setting.")
    ] = 20,
    first_seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**62, help="The first seed. The others count up from it.")
    ] = 1,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1024, help="Local processes. By default one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="tcp://HOST:PORT", help="Run on the workers of this Dask scheduler.")
    ] = None,
    wait: Annotated[
        float, typer.Option(metavar="S", min=1, max=86_400, help="How long to wait for the scheduler, or for a worker.")
    ] = 30,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY.PATH=VALUE", help="Change the scenario. Repeatable.")
    ] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY.PATH=A,B", help="Compare these values side by side. Repeatable.")
    ] = None,
    find: Annotated[
        str | None,
        typer.Option(metavar="KEY.PATH=LOW..HIGH", help="Find the value nearest to LOW at which every seed passes."),
    ] = None,
    each: Annotated[
        Each | None, typer.Option(case_sensitive=False, help="Crash each zone, rack or machine in turn.")
    ] = None,
    lose_at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="The time of the crash of --each. By default, a tenth of the duration."),
    ] = None,
    lose_for: Annotated[
        str | None, typer.Option(metavar="TIME", help="How long the crash of --each lasts. By default, for good.")
    ] = None,
    defect: Annotated[
        str | None, typer.Option(metavar="NAME", help="Plant one of `wireproof list defects simulator`.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="As for `wireproof simulate`. Slow.")] = False,
    shrink_runs: Annotated[
        int, typer.Option(metavar="N", min=0, help="The most runs to spend on shrinking each distinct failure.")
    ] = 300,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where reports go.")] = Path("wireproof-report"),
) -> None:
    """Simulate a scenario over many seeds, and shrink each failure."""
    if jobs is not None and scheduler is not None:
        raise InputError("--jobs starts local processes, and --scheduler uses a cluster's. Give one of them.")
    if not each and (lose_at or lose_for):
        raise InputError("--lose-at and --lose-for go with --each. Add --each zone, rack or machine.")

    from rich.console import Console

    from wireproof_reports.sweep_text import print_sweep
    from wireproof_simulator.sweep.ranges import Range
    from wireproof_simulator.sweep.search import Search, first_variants
    from wireproof_simulator.sweep.sweep import Plan, Sweep
    from wireproof_simulator.sweep.variants import Loss, variants_of

    loss = Loss(each.value, _seconds("--lose-at", lose_at), _seconds("--lose-for", lose_for)) if each else None
    if loss and loss.lasts == 0:
        raise InputError("--lose-for: it must be longer than 0.")
    load = partial(variants_of, scenario, assignments or (), vary or (), loss)
    values = None if find is None else Range.parse(find)
    variants = first_variants(values, load) if values else load()
    plan = Plan(scenario, variants, range(first_seed, first_seed + seeds), out, defect, exact, shrink_runs)
    summary = _run(plan, Search(plan, values, load) if values else Sweep(plan), lambda: _workers(jobs, scheduler, wait))
    console = Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else 160)
    print_sweep(summary, console)
    console.print(f"\nOpen {out / 'report.html'}", soft_wrap=True)
    raise typer.Exit(EXIT_STATUS[summary.verdict])


def _seconds(option: str, text: str | None) -> float | None:
    from wireproof_simulator.units import seconds

    try:
        return None if text is None else seconds(text)
    except ValueError as error:
        raise InputError(f"{option}: {error}.") from None


def _workers(jobs: int | None, scheduler: str | None, wait: float) -> "Workers":
    from wireproof_simulator.sweep.cluster import ClusterWorkers
    from wireproof_simulator.sweep.local import LocalWorkers, usable_cores

    return LocalWorkers(jobs or usable_cores()) if scheduler is None else ClusterWorkers(scheduler, wait)


def _run(plan: "Plan", sweep: "Sweep | Search", hire: Callable[[], "Workers"]) -> "SweepSummary":
    """Whatever ends the sweep, the runs that have finished are reported."""
    from wireproof_reports.sweep_files import RENDERERS, write_sweep

    stopped = ""
    with contextlib.closing(hire()) as workers, interrupts.held():
        OutFolder(plan.out).reserve(*RENDERERS)
        try:
            _run_with_progress(sweep, workers, plan.shrink_runs)
        except KeyboardInterrupt:
            stopped = "it was interrupted."
        except (InputError, OSError) as error:
            if not sweep.finished:
                raise InputError(str(error)) from None
            stopped = str(error)
        repeat = shlex.join(["wireproof", *sys.argv[1:]])
        summary = sweep.summary(command=repeat, workers_lost=workers.lost(), stopped=stopped)
        write_sweep(summary, plan.out, plan.variants[0].document.path)
    return summary


def _run_with_progress(sweep: "Sweep | Search", workers: "Workers", shrink_runs: int) -> None:
    from wireproof.commands.progress import progress_bar, time_left

    with progress_bar(sweep.planned, "starting") as progress:
        logged = progress.get_time()
        failed, causes = 0, set[str]()

        def show(completed: int, total: int, text: str, *, news: bool = False) -> None:
            """A bar on a terminal, and in a log a line now and then."""
            nonlocal logged
            interrupts.checkpoint()
            progress.update(progress.task_ids[0], completed=completed, total=total)
            text += "" if news else time_left(progress)
            progress.update(progress.task_ids[0], description=text)
            if progress.disable and (news or progress.get_time() > logged + LOG_SECONDS):
                logged = progress.get_time()
                progress.console.print(f"[{completed}/{total}] {text}", markup=False, soft_wrap=True)

        def finished(run: "RunResult") -> None:
            nonlocal failed
            failed += run.verdict != "passed"
            new = [cause.name for cause in run.causes if cause.name not in causes]
            causes.update(new)
            text = f"runs, {failed} did not pass" + (f": seed {run.seed} shows {', '.join(new)}" if new else "")
            show(sweep.finished, sweep.planned, text, news=bool(new) or sweep.finished == 1)

        def shrinking(shrinker: "Shrinker") -> None:
            show(
                shrinker.runs, shrink_runs, f"shrinking {shrinker.cause.name}: {len(shrinker.best.case.faults)} faults"
            )

        interrupts.run(lambda: sweep.run(workers, finished))
        interrupts.run(lambda: sweep.shrink(workers, shrinking))
