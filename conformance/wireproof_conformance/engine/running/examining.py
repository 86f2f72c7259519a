"""One session with one target: start it, run the checks, and gather what was found."""

import contextlib
import importlib
import os
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import pytest
from hypothesis.configuration import set_hypothesis_home_dir
from pydantic import JsonValue

from wireproof_conformance.engine.authoring.run import Run
from wireproof_conformance.engine.authoring.suite import Suite
from wireproof_conformance.engine.judging.judge import INTERRUPTED, OUT_OF_TIME, Judge, Observer
from wireproof_conformance.engine.judging.pytest_hooks import CheckPlugin
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.output.folder import Recorder
from wireproof_conformance.engine.output.saved_failures import Snapshot
from wireproof_conformance.engine.targets import AddressTarget, CommandTarget, NoTarget
from wireproof_conformance.engine.targets.shared import SharedTargets, startable
from wireproof_conformance.engine.transcript import Transcript
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts
from wireproof_protos.plumbing.masking import Masker
from wireproof_reports.model import Log, Report, Result, Status
from wireproof_reports.saved_failure import SavedFailure

MAX_LOGS = 30


@dataclass(frozen=True)
class Examination:
    """Before the gate."""

    report: Report
    failures: dict[str, SavedFailure]


def examine(
    suite: Suite,
    options: CheckOptions,
    observer: Observer | None,
    record: Recorder,
    until: float,
    *,
    counterexamples: Mapping[str, JsonValue],
    settled: Mapping[str, Result] | None = None,
    secrets: Masker | None = None,
    shared: SharedTargets | None = None,
) -> Examination:
    """`settled`, `secrets` and `shared` come from the other cases of a project."""
    started_at, began = datetime.now(UTC), time.monotonic()
    with judging(suite, options, observer, shared) as judge:
        run = judge.run
        run.counterexamples.update(counterexamples)
        run.redactor.learn(secrets or Masker())
        judge.settle(settled or {})
        judge.on_exchange = partial(record, run.redactor)
        snapshot = Snapshot(suite, options, run.options, run.redactor)
        _run_until(judge, until)
    timing = {"started_at": started_at, "seconds": round(time.monotonic() - began, 3)}
    report = _report(judge, options).model_copy(update=timing | cut_short_by(judge.unfinished))
    during = {requirement_id: failure.seen_during for requirement_id, failure in run.charges.items()}
    failures = {r.id: snapshot.with_failure(r, during.get(r.id, "")) for r in report.having(Status.FAILED)}
    return Examination(report, failures)


def cut_short_by(reason: str) -> dict[str, bool]:
    """The fields of a report whose remaining checks were not run for this reason."""
    return {"interrupted": reason == INTERRUPTED, "out_of_time": reason == OUT_OF_TIME}


def blank_report(suite: Suite, options: CheckOptions, masker: Masker, results: list[Result]) -> Report:
    return Report(
        suite=suite.name,
        title=suite.title,
        scope=suite.scope,
        target=masker.text(options.target_text),
        seed=options.seed,
        wireproof_version=version("wireproof"),
        results=results,
    )


@contextlib.contextmanager
def judging(
    suite: Suite, as_given: CheckOptions, observer: Observer | None = None, shared: SharedTargets | None = None
) -> Iterator[Judge]:
    """A judge with its session, not yet open. Whatever was started is ended on the way out."""
    with interrupts.ignored_by_us_alone(), contextlib.ExitStack() as stack:
        options = as_given
        if options.reference:
            if suite.reference is None:
                raise InputError(f"the {suite.name} suite has no reference. Give an ADDRESS or --exec.")
            options = stack.enter_context(suite.reference(options))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wireproof-")))
        transcript = Transcript()
        target = _target(options, scratch / "dir", transcript)
        stack.callback(target.close)
        shared = shared or stack.enter_context(SharedTargets())
        session = suite.session(Run(options, target, scratch, transcript, options.timeout or suite.timeout, shared))
        stack.callback(session.close)
        yield Judge(suite, session, as_given, observer or Observer())


def _target(options: CheckOptions, folder: Path, transcript: Transcript) -> AddressTarget | CommandTarget | NoTarget:
    if "address" in options.without:
        return NoTarget()
    if options.address is not None:
        return AddressTarget(Address.parse(options.address), options.wait or 3.0)
    return startable(options, folder, transcript)


def _run_until(judge: Judge, until: float) -> None:
    set_hypothesis_home_dir(judge.run.scratch / "hypothesis")
    try:
        with mock.patch.dict(os.environ, PYTEST_ADDOPTS="", PYTEST_PLUGINS=""):
            interrupts.run(partial(_run_checks, judge), until, on_stop=judge.stop)
    except KeyboardInterrupt as ending:
        judge.unfinished = OUT_OF_TIME if isinstance(ending, interrupts.OutOfTime) else INTERRUPTED
    except InputError as error:
        raise InputError(judge.run.redactor.text(str(error))) from None
    finally:
        set_hypothesis_home_dir(None)


def _run_checks(judge: Judge) -> None:
    judge.session.open()
    files = [str(importlib.import_module(name).__file__) for name in judge.suite.checks]
    root = os.path.commonpath([Path(file).parent for file in files])
    # Nothing of the user's folder, environment or installed plugins may change a verdict.
    arguments = [
        *("-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "--noconftest"),
        *("--disable-plugin-autoload", "--import-mode=importlib", "--assert=plain", "--capture=no"),
        *(f"-pno:{name}" for name in ("cacheprovider", "terminal", "logging", "faulthandler", "warnings")),
        *(f"-pno:{name}" for name in ("unraisableexception", "threadexception", "junitxml")),
    ]
    fixtures = [importlib.import_module(name) for name in judge.suite.fixtures]
    pytest.main([*arguments, *files], plugins=[CheckPlugin(judge), *fixtures])
    if not judge.stopped:
        judge.look_back()


def _report(judge: Judge, options: CheckOptions) -> Report:
    run, text = judge.run, judge.run.redactor.text
    report = blank_report(judge.suite, options, run.redactor, judge.results())
    learnt = {
        "facts": {name: text(value) for name, value in run.facts.items()},
        "notes": [text(note) for note in run.notes],
        "timelines": [timeline.reworded(text) for timeline in run.timelines],
        "logs": logs_of([run.target] if isinstance(run.target, CommandTarget) else [], run.redactor),
    }
    return report.model_copy(update=learnt)


def logs_of(targets: Iterable[CommandTarget], masker: Masker) -> list[Log]:
    return [
        Log(command=masker.text(process.command), ending=process.ending, output=masker.text(process.output, 20_000))
        for process in [process for target in targets for process in target.launched][:MAX_LOGS]
    ]
