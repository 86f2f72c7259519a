"""One run, as a worker gets it and as it reports back."""

import hashlib
import time
import traceback
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path

import wireproof_protos
import wireproof_reference
import wireproof_reports
import wireproof_simulator
from wireproof_protos.errors import InputError
from wireproof_reports.simulation import Figure, SimulationSummary
from wireproof_reports.simulation_text import describe, unmet_expectation
from wireproof_reports.sweep import Cause, RunResult
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.simulate import simulate

_CODE = (".py", ".yaml", ".binpb")


@cache
def release() -> str:
    """The version, and a digest of the code that a run uses, since the version stays the same between releases."""
    digest = hashlib.sha256()
    for package in (wireproof_protos, wireproof_reference, wireproof_reports, wireproof_simulator):
        folder = Path(package.__path__[0])
        for file in sorted(each for each in folder.rglob("*") if each.suffix in _CODE):
            digest.update(f"{file.relative_to(folder)}\0".encode() + file.read_bytes())
    return f"{version('wireproof')}+{digest.hexdigest()[:12]}"


@dataclass(frozen=True)
class Job:
    """It holds all that the run needs, so a worker reads no file."""

    setup: Setup
    seed: int
    defect: str | None = None
    exact: bool = False
    release: str = field(default_factory=release)


@dataclass(frozen=True)
class Finished:
    result: RunResult
    figures: list[Figure] = field(default_factory=list)
    refusal: str = ""
    """Why the job cannot run at all."""


def run_job(job: Job) -> Finished:
    """Never raises: a fault of the simulator is a result too."""
    started = time.perf_counter()
    try:
        if job.release != release():
            raise InputError(f"a worker has wireproof {release()} and not {job.release}. Install the same everywhere.")
        summary = simulate(job.setup, seed=job.seed, exact=job.exact, defect=job.defect)
    except InputError as error:
        return Finished(RunResult(seed=job.seed, verdict="error"), refusal=str(error))
    except Exception as error:
        seconds = round(time.perf_counter() - started, 3)
        return Finished(RunResult(seed=job.seed, verdict="error", causes=[_crash(error)], wall_seconds=seconds))
    result = RunResult(
        seed=job.seed,
        verdict=summary.verdict,
        trace_hash=summary.trace_hash,
        outcome=summary.outcome.kind,
        causes=_causes(summary),
        figures={figure.name: figure.value for figure in summary.figures if figure.applies},
        simulated_seconds=summary.simulated_seconds,
        wall_seconds=summary.wall_seconds,
    )
    return Finished(result, summary.figures)


def _causes(summary: SimulationSummary) -> list[Cause]:
    causes = [
        Cause(name=each.name, kind=each.kind, text=each.text, detail=describe(each.violations[0]))
        for each in summary.invariants
        if each.status == "failed"
    ]
    if summary.verdict == "failed" and not causes:
        name, text = f"outcome {summary.outcome.kind}", unmet_expectation(summary)
        return [Cause(name=name, kind="outcome", text=text, detail=summary.outcome.detail)]
    return causes


def _crash(error: BaseException) -> Cause:
    while type(error.__cause__) is type(error):  # simpy raises a copy of what a process raised.
        error = error.__cause__ or error
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return Cause(
        name=f"{type(error).__name__} in {Path(frame.filename).name}:{frame.name}",
        kind="error",
        text="The simulator itself failed, which says nothing about the cluster.",
        detail=f"line {frame.lineno}: {error}",
    )
