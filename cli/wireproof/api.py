"""The Python API. Each function does what its command does, and raises InputError where that exits with 2."""

import json
import shlex
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from wireproof.commands.simulate import run_simulation
from wireproof_conformance.engine import Suite
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.options.command_line import OptionValue, Word, as_flags, parse_options
from wireproof_conformance.engine.output.conclusion import require_a_verdict
from wireproof_conformance.engine.running import one_target as runner
from wireproof_conformance.engine.running import project as project_run
from wireproof_conformance.engine.running.project_file import find_project, load_project
from wireproof_conformance.references import Reference, serve
from wireproof_protos.errors import InputError
from wireproof_reports.model import Report, Result, Status, Verdict
from wireproof_reports.simulation import SimulationSummary

if TYPE_CHECKING:
    from wireproof_simulator.running import Joiner

__all__ = [
    "InputError",
    "Reference",
    "Report",
    "Result",
    "SimulationSummary",
    "Status",
    "Verdict",
    "check",
    "check_project",
    "serve",
    "simulate",
]

# A run is a pytest session, of which a process can have one under way besides the caller's own.
# Reading options takes its turn too, since typer changes the environment meanwhile.
_ONE_AT_A_TIME = threading.Lock()


def check(
    suite: str | Suite,
    address: Word | Sequence[Word] | None = None,
    *,
    exec: str | Sequence[Word] | Mapping[str, str] | None = None,
    image: str | Sequence[Word] | Mapping[str, str] | None = None,
    only: str | Sequence[str] | None = None,
    skip: str | Sequence[str] | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    **options: OptionValue,
) -> Report:
    """Check a server. `report.gate.passed` is the command's exit status 0.

    Further options are the flags of `wireproof check SUITE`, with underscores. Files are written only with `out`.
    """
    chosen = load_suite(suite) if isinstance(suite, str) else suite
    with tempfile.TemporaryDirectory(prefix="wireproof-") as scratch, _ONE_AT_A_TIME:
        named = {"exec": _one_line(exec), "image": _one_line(image), "only": only, "skip": skip, "seed": seed}
        flags = as_flags({**named, "out": out or scratch, **options})
        words = address if isinstance(address, Sequence) and not isinstance(address, str) else [address]
        parsed = parse_options(chosen.options, flags if address is None else [*flags, "--", *map(str, words)])
        report = runner.check(chosen, parsed)
    return _finished(report)


def check_project(
    file: str | Path | None = None, *, cases: Sequence[str] = (), out: str | Path | None = None
) -> Report:
    """Check the cases of a wireproof.yaml, by default all of the nearest one. Files are written only with `out`."""
    with tempfile.TemporaryDirectory(prefix="wireproof-") as scratch, _ONE_AT_A_TIME:
        project = load_project(Path(file) if file else find_project())
        report = project_run.check_project(project, {"out": Path(out or scratch).absolute()}, cases=cases)
    return _finished(report)


def simulate(
    scenario: str | Path,
    overrides: Mapping[str, object] | None = None,
    *,
    seed: int | None = None,
    exact: bool = False,
    defect: str | None = None,
    out: str | Path | None = None,
    processes: "Sequence[Joiner]" = (),
) -> SimulationSummary:
    """Simulate a scenario file or a built-in name. `overrides` are as for --set: {"prophet.shards": 1000}.

    A key that takes your own policy also takes it as an object.
    The seed and the defect are by default the scenario's own. Each of `processes` makes a simpy process of the run.
    """
    from wireproof_simulator import simulate as simulator
    from wireproof_simulator.scenario.load import load_scenario

    objects: dict[str, object] = {}

    def as_text(value: object) -> str:
        if not isinstance(value, PurePath):
            objects[str(value)] = value
        return str(value)

    assignments = [f"{path}={json.dumps(value, default=as_text)}" for path, value in (overrides or {}).items()]
    if out is not None:
        return run_simulation(
            str(scenario),
            Path(out),
            assignments,
            seed=seed,
            exact=exact,
            defect=defect,
            processes=processes,
            objects=objects,
        )
    setup = load_scenario(scenario, assignments, objects)
    seed, defect = setup.seed_and_defect(seed, defect)
    return simulator.simulate(setup, seed=seed, exact=exact, defect=defect, processes=processes)


def _finished(report: Report) -> Report:
    if report.interrupted:
        raise KeyboardInterrupt
    require_a_verdict(report)
    return report


def _one_line(command: str | Sequence[Word] | Mapping[str, str] | None) -> OptionValue:
    if isinstance(command, Mapping):
        return [f"{name}={each}" for name, each in command.items()]
    return command if command is None or isinstance(command, str) else shlex.join(map(str, command))
