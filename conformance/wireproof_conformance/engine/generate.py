"""Hypothesis for checks: seeded by the run, bounded in calls, and shrunk to a small counterexample."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar
from unittest import mock

import hypothesis
from hypothesis.errors import Flaky
from hypothesis.internal.conjecture import providers
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test
from hypothesis.strategies import SearchStrategy

from wireproof_conformance.engine.outcomes import Failed, Outcome, TargetLost
from wireproof_conformance.engine.run import Run
from wireproof_protos.plain import plain

Value = TypeVar("Value")

SHRINK_ATTEMPTS = 150
"""Each costs calls to someone's server."""


class _Enough(BaseException):
    """Leaves Hypothesis, which catches every Exception in order to shrink it."""


class _Search:
    """Remembers the smallest failure, with its own exchange, while Hypothesis shrinks."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._outcome: Outcome | None = None
        self._attempts_left = SHRINK_ATTEMPTS

    def begin_attempt(self) -> None:
        if self._outcome:
            self._attempts_left -= 1
            if self._attempts_left < 0:
                raise _Enough
        self._run.transcript.start_exchange()

    @contextlib.contextmanager
    def judging(self, value: object = None) -> Iterator[None]:
        try:
            yield
        except Failed as failure:
            failure.counterexample = plain(value)
            if failure.exchange is None:
                failure.exchange = self._run.transcript.exchange()
            self._outcome = failure
            if isinstance(failure, TargetLost):
                raise _Enough from None
            raise
        except Outcome as outcome:
            # A failure that was seen stands, even if a later attempt could not be judged.
            self._outcome = self._outcome or outcome
            raise _Enough from None

    def finish(self, search: Callable[[], None]) -> None:
        try:
            with _without_local_constants():
                search()
        except (_Enough, Failed, Flaky):
            if self._outcome is None:
                raise
            raise self._outcome from None


@contextlib.contextmanager
def _without_local_constants() -> Iterator[None]:
    """Hypothesis mixes in the literals of whatever source is loaded, so one seed would not mean one run.

    It has no setting for this. A release without these internals is left as it is.
    """
    internals: Any = providers
    if not all(hasattr(internals, name) for name in ("_get_local_constants", "Constants", "CONSTANTS_CACHE")):
        yield
        return
    internals.CONSTANTS_CACHE.cache.clear()
    with mock.patch.object(internals, "_get_local_constants", internals.Constants):
        yield


def _settings(examples: int, steps: int = 50) -> hypothesis.settings:
    # Every field that a loaded profile could change is set.
    return hypothesis.settings(
        max_examples=examples,
        stateful_step_count=steps,
        backend="hypothesis",
        database=None,
        deadline=None,
        derandomize=False,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )


def for_all(
    run: Run,
    strategy: SearchStrategy[Value],
    check: Callable[[Value], None],
    *,
    examples: int = 20,
    always: Sequence[Value] = (),
) -> None:
    """Run `check` on generated values, which should be JSON data, and then on those in `always`."""
    search = _Search(run)

    def attempt(value: Value) -> None:
        search.begin_attempt()
        with search.judging(value):
            check(value)

    def explore() -> None:
        given = hypothesis.given(value=strategy)(attempt)
        hypothesis.seed(run.random().getrandbits(64))(_settings(examples)(given))()
        for value in always:
            attempt(value)

    search.finish(explore)


def run_machine(run: Run, make: Callable[[], RuleBasedStateMachine], *, examples: int = 10, steps: int = 20) -> None:
    """Run a state machine. Its rules and invariants are checks, so the exchange is its shortest sequence."""
    search = _Search(run)

    def fresh() -> RuleBasedStateMachine:
        search.begin_attempt()
        with search.judging():
            machine = make()
        clean_up = machine.teardown

        def teardown() -> None:
            # Hypothesis calls this from a finally block, the one place that sees a rule's exception.
            try:
                if isinstance(raised := sys.exception(), Outcome):
                    with contextlib.suppress(Failed), search.judging():
                        raise raised
            finally:
                with search.judging():
                    clean_up()

        machine.teardown = teardown  # type: ignore[method-assign]
        return machine

    seeded: Any = hypothesis.seed(run.random().getrandbits(64))(fresh)
    search.finish(lambda: run_state_machine_as_test(seeded, settings=_settings(examples, steps)))
