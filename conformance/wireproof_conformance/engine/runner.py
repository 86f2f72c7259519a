"""One conformance run, from its options to its report on disk."""

import contextlib
import importlib
import json
import os
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import pytest
from hypothesis.configuration import set_hypothesis_home_dir

from wireproof_conformance import interrupts
from wireproof_conformance.engine.baseline_file import load_baseline, save_baseline
from wireproof_conformance.engine.judge import Judge, Observer
from wireproof_conformance.engine.options import CheckOptions
from wireproof_conformance.engine.plugin import CheckPlugin
from wireproof_conformance.engine.run import Run
from wireproof_conformance.engine.suite import Suite
from wireproof_conformance.engine.targets import AddressTarget, CommandTarget
from wireproof_conformance.engine.transcript import MAX_STEPS_SHOWN, Entry, Transcript
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_reports.baseline import Baseline
from wireproof_reports.files import RENDERERS, write_report
from wireproof_reports.gate import decide
from wireproof_reports.model import Level, Log, Report

TRANSCRIPT_FILE = "transcript.jsonl"
MAX_LOGS = 30


@interrupts.held()
def check(suite: Suite, options: CheckOptions, observer: Observer | None = None) -> Report:
    """Run a suite and write its reports. Raises InputError if it cannot start."""
    _clear(options.out)
    options.validate()
    baseline = None
    if options.baseline:
        baseline = load_baseline(options.baseline, suite.name, may_be_new=options.update_baseline)
    started_at, began = datetime.now(UTC), time.monotonic()
    with judging(suite, options, observer) as judge, _transcript_file(judge, options.out):
        interrupted = _run_checks(judge)
    report = _report(judge, options).model_copy(
        update={
            "started_at": started_at,
            "seconds": round(time.monotonic() - began, 3),
            "interrupted": interrupted,
        }
    )
    updating = options.update_baseline and report.judged_any and not interrupted
    if baseline and updating:
        baseline = baseline.updated(report, kept=frozenset(r.id for r in report.results) - judge.selected)
    report = _gated(report, options, baseline, judge.selected if updating else None)
    write_report(report, options.out)
    if baseline and options.baseline and updating:
        save_baseline(baseline, options.baseline)
    return report


@contextlib.contextmanager
def judging(suite: Suite, as_given: CheckOptions, observer: Observer | None = None) -> Iterator[Judge]:
    """A judge with its session, not yet open. Whatever was started is ended on the way out."""
    with contextlib.ExitStack() as stack:
        options = as_given
        if options.reference:
            if suite.reference is None:
                raise InputError(f"the {suite.name} suite has no reference. Give an ADDRESS or --exec.")
            options = stack.enter_context(suite.reference(options))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wireproof-")))
        transcript = Transcript()
        target = _target(options, scratch / "dir", transcript)
        stack.callback(target.close)
        session = suite.session(Run(options, target, scratch, transcript, options.timeout or suite.timeout))
        stack.callback(session.close)
        yield Judge(suite, session, as_given, observer or Observer())


def _target(options: CheckOptions, folder: Path, transcript: Transcript) -> AddressTarget | CommandTarget:
    if options.address is not None:
        return AddressTarget(Address.parse(options.address), options.wait or 3.0)
    if options.command is not None:
        return CommandTarget(options.command, folder, options.wait or 60.0, transcript)
    from wireproof_conformance.engine.containers.target import ImageTarget

    return ImageTarget(options, folder, options.wait or 60.0, transcript)


def _clear(out: Path) -> None:
    """A run that fails must not leave an earlier report looking current."""
    try:
        for name in (*RENDERERS, TRANSCRIPT_FILE):
            (out / name).unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(out, error) from None


def _unwritable(out: Path, error: OSError) -> InputError:
    return InputError(f"{out}: cannot write reports there: {error.strerror}. Choose another --out.")


@contextlib.contextmanager
def _transcript_file(judge: Judge, out: Path) -> Iterator[None]:
    try:
        out.mkdir(parents=True, exist_ok=True)
        file = (out / TRANSCRIPT_FILE).open("w", encoding="utf-8")
    except OSError as error:
        raise _unwritable(out, error) from None

    def write(requirement_id: str, entries: list[Entry]) -> None:
        for position, entry in enumerate(entries):
            title = redactor.text(entry.title)
            body = redactor.body(entry) if len(entries) - position <= MAX_STEPS_SHOWN else None
            line = {"check": requirement_id, "direction": entry.direction, "title": title, "body": body}
            print(json.dumps(line, ensure_ascii=False), file=file)

    redactor = judge.run.redactor
    judge.on_exchange = write
    with file:
        yield


def _run_checks(judge: Judge) -> bool:
    """Returns whether the run was interrupted."""
    plugin = CheckPlugin(judge)
    files = [str(importlib.import_module(name).__file__) for name in judge.suite.checks]
    root = os.path.commonpath([Path(file).parent for file in files])
    # Nothing of the user's folder, environment or installed plugins may change a verdict.
    arguments = [
        *("-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "--noconftest"),
        *("--disable-plugin-autoload", "--import-mode=importlib", "--assert=plain", "--capture=no"),
        *(f"-pno:{name}" for name in ("cacheprovider", "terminal", "logging", "faulthandler", "warnings")),
        *(f"-pno:{name}" for name in ("unraisableexception", "threadexception", "junitxml")),
    ]
    set_hypothesis_home_dir(judge.run.scratch / "hypothesis")
    try:
        with interrupts.allowed():
            judge.session.open()
        with interrupts.allowed(), mock.patch.dict(os.environ, PYTEST_ADDOPTS="", PYTEST_PLUGINS=""):
            fixtures = [importlib.import_module(name) for name in judge.suite.fixtures]
            pytest.main([*arguments, *files], plugins=[plugin, *fixtures])
    except KeyboardInterrupt:
        return True
    except InputError as error:
        raise InputError(judge.run.redactor.text(str(error))) from None
    finally:
        set_hypothesis_home_dir(None)
    if not plugin.interrupted:
        judge.unfinished = "A fault in wireproof, not in the target, kept the run from reaching this check."
    return plugin.interrupted


def _report(judge: Judge, options: CheckOptions) -> Report:
    suite, run, text = judge.suite, judge.run, judge.run.redactor.text
    results = judge.results()
    launched = run.target.launched if isinstance(run.target, CommandTarget) else []
    reference = f"the reference with the defect {options.defect}" if options.defect else "the reference"
    return Report(
        suite=suite.name,
        title=suite.title,
        scope=suite.scope,
        target=text(options.address or options.command or options.image or reference),
        seed=options.seed,
        wireproof_version=version("wireproof"),
        facts={name: text(value) for name, value in run.facts.items()},
        notes=[text(note) for note in run.notes],
        results=results,
        logs=[
            Log(
                command=text(process.command),
                ending=process.ending,
                output=text(process.output, limit=20_000),
            )
            for process in launched[:MAX_LOGS]
        ],
    )


def _gated(report: Report, options: CheckOptions, baseline: Baseline | None, updated: frozenset[str] | None) -> Report:
    if baseline and updated is not None:
        # Updating part of a baseline does not lose the rest of it.
        baseline = baseline.model_copy(update={"passed": [id_ for id_ in baseline.passed if id_ in updated]})
    gate = decide(report, baseline, level=Level(options.level.upper()), require_complete=options.require_complete)
    return report.model_copy(update={"gate": gate})
