"""`wireproof simulate`."""

import contextlib
import math
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wireproof_protos.address import Address
from wireproof_protos.plumbing.out_folder import OutFolder

if TYPE_CHECKING:
    from wireproof_reports.simulation import SimulationSummary
    from wireproof_simulator.running import Joiner

LOG_SECONDS = 10

command = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)


@command.command()
def simulate(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="A file, or one of `wireproof list scenarios`.")],
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=2**63 - 1, help="The same seed gives the same run. By default the scenario's, or 1."
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY.PATH=VALUE",
            help="Change a key, as in faults[0].at=2m. The value is YAML; an empty one removes the key. Repeatable.",
        ),
    ] = None,
    exact: Annotated[
        bool,
        typer.Option(
            "--exact", help="Simulate every raft tick, heartbeat and message encoding. Slower, with the same result."
        ),
    ] = False,
    defect: Annotated[
        str | None, typer.Option(metavar="NAME", help="Plant one of `wireproof list defects simulator`.")
    ] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Also write every event to trace.jsonl.")] = False,
    target: Annotated[
        str | None,
        typer.Option(metavar="prophet=HOST:PORT", help="Run the stores in real time against this empty server."),
    ] = None,
    disposable: Annotated[
        bool,
        typer.Option(
            "--disposable", help="Allow writing stores and shards to the --target, which cannot be deleted afterwards."
        ),
    ] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where reports go.")] = Path("wireproof-report"),
) -> None:
    """Simulate a cluster from a scenario file or a built-in name."""
    from rich.console import Console

    from wireproof_reports.simulation_text import print_simulation

    address = None
    if target is not None:
        from wireproof_simulator.worlds.prophet.live.run import parse_target

        address = parse_target(target, disposable=disposable)
    summary = run_simulation(
        scenario, out, assignments or (), seed=seed, exact=exact, defect=defect, trace=trace, target=address
    )
    console = Console(highlight=False, markup=False, soft_wrap=True)
    print_simulation(summary, console)
    console.print(f"\nOpen {out / 'report.html'}")
    raise typer.Exit(0 if summary.verdict == "passed" else 1)


def run_simulation(
    scenario: str,
    out: Path,
    assignments: Sequence[str] = (),
    *,
    seed: int | None = None,
    exact: bool = False,
    defect: str | None = None,
    trace: bool = False,
    target: Address | None = None,
    processes: "Sequence[Joiner]" = (),
    objects: Mapping[str, object] = {},
) -> "SimulationSummary":
    """Runs it with a progress bar, and writes its reports."""
    from wireproof_reports.simulation_files import FILES, RENDERERS, TRACE_FILE, write_simulation
    from wireproof_simulator.scenario.load import load_scenario

    folder = OutFolder(out)
    folder.clear(*FILES)
    setup = load_scenario(scenario, assignments, objects)
    seed, defect = setup.seed_and_defect(seed, defect)

    from wireproof_simulator import simulate as simulator
    from wireproof_simulator.scenario.defects import find_defect

    find_defect(defect, setup.sections)

    words = ["wireproof", "simulate", scenario, "--seed", str(seed)]
    words += [word for assignment in assignments for word in ("--set", assignment)]
    words += ["--exact"] if exact else []
    words += ["--defect", defect] if defect is not None else []
    words += ["--target", f"prophet={target}", "--disposable"] if target else []
    run = partial(simulator.simulate, setup, exact=exact, processes=processes)
    if target:
        from wireproof_simulator.worlds.prophet.live.run import simulate_live

        run = partial(simulate_live, setup, target, say=partial(typer.echo, err=True))
    folder.reserve(*RENDERERS)
    with (
        folder.streaming(TRACE_FILE) if trace else contextlib.nullcontext() as trace_file,
        _watching(setup.scenario.duration, setup.scenario.settle) as progress,
    ):
        summary = run(seed=seed, defect=defect, trace_file=trace_file, progress=progress)
    summary = summary.model_copy(update={"command": "" if processes or objects else shlex.join(words)})
    write_simulation(summary, out)
    return summary


@contextlib.contextmanager
def _watching(duration: float, settle: float) -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and in a log a line now and then."""
    from wireproof.commands.progress import progress_bar, time_left

    with progress_bar(math.ceil(duration), "setting up") as progress:
        logged, task = progress.get_time(), progress.task_ids[0]

        def reached(now: float) -> None:
            nonlocal logged
            is_settling = now > duration
            total = math.ceil(max(now, duration + settle * is_settling))
            progress.update(task, completed=int(now), total=total)
            if is_settling:  # It ends as soon as all is well.
                stage = "simulated seconds, settling" + time_left(progress, "up to about")
            else:
                stage = "simulated seconds" + time_left(progress)
            progress.update(task, description=stage)
            if progress.disable and progress.get_time() > logged + LOG_SECONDS:
                logged = progress.get_time()
                progress.console.print(f"[{int(now)}/{total}] {stage}", markup=False)

        yield reached
