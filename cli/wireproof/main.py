"""The command line. Each command imports what it needs only when it runs, so that --help is instant."""

import atexit
import gc
import io
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts

COULD_NOT_RUN = 2

app = typer.Typer(
    help="Conformance suites and a cluster simulator for protobuf protocols. "
    "Exit status: 0 the gate passed, 1 it failed, 2 it could not run.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
report_app = typer.Typer(help="Work on saved reports.", no_args_is_help=True)
app.add_typer(report_app, name="report")

# Each suite and service has flags of its own, which a second parser reads.
_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False}

Out = Annotated[Path, typer.Option(metavar="DIR", help="Where reports go.")]
SuiteName = Annotated[str, typer.Argument(metavar="SUITE", help="One of `wireproof list suites`.")]
OptionalSuite = Annotated[str | None, typer.Argument(metavar="SUITE", help="One suite. By default, all of them.")]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"wireproof {version('wireproof')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(out: Out = Path("wireproof-report")) -> None:
    """Take the tour: catch a faulty Composition, simulate clusters and run every suite. It ends in one page."""
    from wireproof.commands.demo import run_demo

    with interrupts.held():
        raise typer.Exit(run_demo(out))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where to look.")] = Path(),
    source: Annotated[
        str | None,
        typer.Option(
            metavar="URL|PATH", help="Where CI installs wireproof from: a git URL, or a path in the repository."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the files, and write nothing.")] = False,
) -> None:
    """Look at a folder, and write a wireproof.yaml and a GitHub workflow for it. It overwrites nothing."""
    from wireproof.commands.init import run_init

    run_init(folder, source, dry_run=dry_run)


@app.command(context_settings=_PASS_ON, add_help_option=False)
def check(context: typer.Context) -> None:
    """Check a server against a suite or, with no suite, the whole project in wireproof.yaml."""
    # From here on, a signal leaves a report.
    with interrupts.held():
        from wireproof.commands.check import run_check

        run_check(context.args)


@app.command(context_settings=_PASS_ON | {"allow_interspersed_args": True})
def replay(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE [ADDRESS]", help="From the failures folder of a report.")],
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the command or call the address in a file that someone else saved.")
    ] = False,
) -> None:
    """Repeat one saved failure on its exact inputs. Exit status: 0 fixed, 1 still failing.

    After FILE, an ADDRESS or any option of the suite, such as --exec, replaces what was saved.
    """
    from wireproof.commands.replay import run_replay

    run_replay(file, context.args, trust=trust)


@app.command(context_settings=_PASS_ON, options_metavar="")
def serve(context: typer.Context, suite: SuiteName) -> None:
    """Run a reference server. `wireproof serve SUITE --help` lists the options."""
    from wireproof_reference.services import load_service

    command = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    command.command()(load_service(suite).serve)
    command(context.args, prog_name=f"wireproof serve {suite}")


@app.command(context_settings=_PASS_ON, add_help_option=False)
def simulate(context: typer.Context) -> None:
    """Simulate a cluster from a scenario file or a built-in name."""
    from wireproof.commands.early import clear_last_results
    from wireproof.commands.simulate import command
    from wireproof_reports.simulation_files import FILES

    clear_last_results(context.args, *FILES)
    command(context.args, prog_name="wireproof simulate")


@app.command(context_settings=_PASS_ON, add_help_option=False)
def sweep(context: typer.Context) -> None:
    """Simulate a scenario over many seeds, and shrink each failure."""
    from wireproof.commands.early import clear_last_results
    from wireproof.commands.sweep import command
    from wireproof_reports.sweep_files import RENDERERS

    clear_last_results(context.args, *RENDERERS)
    command(context.args, prog_name="wireproof sweep")


@app.command(context_settings=_PASS_ON, add_help_option=False)
def snapshot(context: typer.Context) -> None:
    """Save a live Prophet's stores and shards for a scenario, changing nothing."""
    from wireproof.commands.snapshot import command

    command(context.args, prog_name="wireproof snapshot")


@app.command()
def selftest(
    suite: OptionalSuite = None,
    defect: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Only these defects. Repeatable.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Run every check against each defect.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Leave out defects that take a long wait.")] = False,
    jobs: Annotated[int, typer.Option(metavar="N", min=1, help="How many to run at once.")] = 3,
) -> None:
    """Show which check catches which deliberately broken reference."""
    from wireproof.commands.selftest import run_selftest

    with interrupts.held():
        raise typer.Exit(run_selftest(suite, defect or ["*"], full=full, quick=quick, jobs=jobs))


@app.command(context_settings=_PASS_ON, add_help_option=False)
def topology(context: typer.Context) -> None:
    """Print or save this machine's NUMA layout, for scenarios and the Nomad suite."""
    from wireproof.commands.topology import command

    command(context.args, prog_name="wireproof topology")


@app.command("list")
def list_(
    what: Annotated[str, typer.Argument(metavar="suites|requirements|defects|scenarios")],
    suite: OptionalSuite = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print an array of objects.")] = False,
) -> None:
    """List suites, their requirements, the defects of a reference or of `simulator`, or built-in scenarios."""
    from wireproof.commands.listing import print_listing

    print_listing(what, suite, as_json=as_json)


@report_app.command()
def render(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A report.json, or its folder.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write every format here.")] = None,
) -> None:
    """Show a saved report again, and write its other formats."""
    from wireproof.commands.saved import render_saved

    render_saved(file, out)


@report_app.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A report.json, or its folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW")],
    format_: Annotated[str, typer.Option("--format", metavar="text|markdown|json")] = "text",
) -> None:
    """Show what changed between two runs. Exit status 1 if something newly fails or is no longer judged."""
    from wireproof.commands.saved import print_diff

    raise typer.Exit(print_diff(old, new, format_))


@report_app.command()
def matrix(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Reports, folders of them, or NAME=FILE.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the matrix goes: a folder, or one .html or .md file.")
    ] = Path("wireproof-report"),
) -> None:
    """Put several implementations side by side, in matrix.html and matrix.md."""
    from wireproof.commands.saved import write_matrix

    write_matrix(files, out)


@report_app.command()
def schema() -> None:
    """Print the JSON Schema of report.json."""
    from wireproof.commands.saved import print_schema

    print_schema()


def main() -> None:
    # gRPC's core logs every refused handshake, and many checks are about those.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A target's text need not fit the locale.
    # Being terminated ends a run as Ctrl-C does: with a report, and no process left behind.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    # A suite starts a reference many times, and searches for garbage would take a third of such a life.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="wireproof")
    except InputError as error:
        from wireproof_protos.plumbing.masking import Masker
        from wireproof_reports.summary import one_line

        print(f"wireproof: {one_line(Masker().text(str(error), sys.maxsize))}", file=sys.stderr)
        sys.exit(COULD_NOT_RUN)
