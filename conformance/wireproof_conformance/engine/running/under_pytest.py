"""Attaches a suite to a pytest run that someone else started."""

import contextlib
import importlib
import signal
import time
from collections.abc import Generator

import pytest

from wireproof_conformance.engine.authoring.requirements import SHOULD, requirement_of
from wireproof_conformance.engine.authoring.suite import Suite, load_suite
from wireproof_conformance.engine.judging.judge import OUT_OF_TIME, Judge
from wireproof_conformance.engine.judging.pytest_hooks import CheckPlugin
from wireproof_conformance.engine.options.command_line import parse_options
from wireproof_conformance.engine.options.common import CheckOptions, GateLevel
from wireproof_conformance.engine.output.conclusion import nothing_judged
from wireproof_conformance.engine.running.examining import judging
from wireproof_conformance.engine.targets.command import words_of
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts
from wireproof_reports.gate import decide
from wireproof_reports.model import Report, Result, Status
from wireproof_reports.summary import explanation, one_line


def attach(config: pytest.Config, arguments: str) -> None:
    stack = contextlib.ExitStack()
    config.add_cleanup(interrupts.held()(stack.close))
    try:
        suite, options = _parse(arguments)
        stack.enter_context(interrupts.handled_by(signal.default_int_handler))
        judge = stack.enter_context(judging(suite, options))
    except InputError as error:
        raise _usage_error(str(error)) from None
    # Checks build on each other and share one target, so pytest-xdist must not deal them out.
    vars(config.option).update(dist="no", tx=[], numprocesses=0)
    config.pluginmanager.register(CheckPlugin(judge))
    config.pluginmanager.register(_Gate(judge))
    for name in suite.fixtures:
        config.pluginmanager.register(importlib.import_module(name))
    named_by_user = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
    config.args = [*named_by_user, *(str(importlib.import_module(name).__file__) for name in suite.checks)]


class _Gate:
    """Makes the session end as `wireproof check` would."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._items: dict[str, pytest.Item] = {}
        self._failed: set[str] = set()
        self._until = judge.run.options.end_of_run()
        self._gated = False
        """From here on a failure is the gate's own, whatever the level of its requirement."""

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if requirement := requirement_of(getattr(item, "function", None)):
            self._items[requirement.id] = item
            item.extra_keyword_matches |= {requirement.id, requirement.level.value}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item in self._items.values() and time.monotonic() > self._until:
            pytest.exit(f"--wireproof: {OUT_OF_TIME}", pytest.ExitCode.TESTS_FAILED)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and not self._gated and (id_ := self._judge.run.requirement_id) in self._items:
            item = self._items[id_]
            if item.nodeid == report.nodeid:
                self._failed.add(id_)
                if SHOULD.value in item.extra_keyword_matches and self._judge.run.options.level is GateLevel.MUST:
                    report.outcome, report.wasxfail = "skipped", f"{id_} is a SHOULD; --level should makes it count"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        judge = self._judge
        if not self._items:
            raise _usage_error(
                "pytest collected none of the checks. Check python_functions and --ignore in your pytest settings."
            )
        chosen = {id_: item for id_, item in self._items.items() if item in session.items}
        if session.config.option.collectonly or not chosen:
            return (yield)
        try:
            judge.session.open()
        except InputError as error:
            raise _usage_error(judge.run.redactor.text(str(error))) from None
        finished = yield
        judge.look_back()
        results = {result.id: result for result in judge.results() if result.id in chosen}
        gate = decide(Report(suite=judge.suite.name, target="", seed=0, results=list(results.values())))
        # A later check can show that a requirement which has had its turn is broken after all.
        for result in results.values():
            if result.status is Status.FAILED and result.id not in self._failed:
                self._fail_late(result, "failed during a later check")
        self._gated = True
        unjudged = [problem for problem in gate.problems if problem.kind in ("not-judged", "target-gone")]
        for problem in unjudged:
            self._fail_late(results[problem.id], problem.message)
        if not unjudged and not any(result.status.judged for result in results.values()):
            raise _usage_error(nothing_judged(list(results.values())))
        return finished

    def _fail_late(self, result: Result, why: str) -> None:
        item, self._judge.run.requirement_id = self._items[result.id], result.id
        text = one_line(f"{result.id} ({result.level}) {why}. {explanation(result)}")
        late = pytest.TestReport(item.nodeid, item.location, {}, "failed", text, "call")
        item.ihook.pytest_runtest_logreport(report=late)


def _usage_error(message: str) -> pytest.UsageError:
    return pytest.UsageError(f"--wireproof: {one_line(message)}")


def _parse(arguments: str) -> tuple[Suite, CheckOptions]:
    name, *rest = words_of("its value", arguments)
    suite = load_suite(name)
    options = parse_options(suite.options, rest)
    if options.baseline or options.require_complete:
        raise InputError("--baseline and --require-complete belong to `wireproof check`.")
    options.validate()
    return suite, options
