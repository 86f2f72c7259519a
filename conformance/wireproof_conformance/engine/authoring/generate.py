"""Hypothesis for checks: seeded by the run, bounded in calls, and shrunk to a small counterexample."""

import contextlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import hypothesis
from hypothesis.errors import Flaky
from hypothesis.stateful import RuleBasedStateMachine, run_state_machine_as_test
from hypothesis.strategies import SearchStrategy
from pydantic import JsonValue

from wireproof_conformance.engine.authoring import drawing
from wireproof_conformance.engine.authoring.counterexamples import Misfit, play, recording, revived, trying_stored
from wireproof_conformance.engine.authoring.outcomes import Failed, Outcome, TargetLost
from wireproof_conformance.engine.authoring.run import Run
from wireproof_protos.plain import plain

Value = TypeVar("Value")

DRAWS_PER_EXAMPLE = 3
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

    @property
    def has_failed(self) -> bool:
        return self._outcome is not None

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

    def try_stored(self, requirement_id: str, attempt: Callable[[], None]) -> None:
        """A known failure must not depend on being generated again. If it still fails, that is the outcome."""
        with contextlib.suppress(Misfit):
            with trying_stored():
                attempt()
            self._run.revived.add(requirement_id)

    def finish(self, search: Callable[[], None]) -> None:
        drawing.source.set(self._run.random())
        try:
            search()
        except (_Enough, Failed, Flaky):
            if self._outcome is None:
                raise
            raise self._outcome from None


def _settings(examples: int, steps: int = 50) -> hypothesis.settings:
    # Every field that a loaded profile could change is set.
    return hypothesis.settings(
        max_examples=examples,
        stateful_step_count=steps,
        backend=drawing.BACKEND,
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
    """Run `check` on a known failure's counterexample, on generated values, and then on those in `always`.

    A value is JSON data, or what pydantic makes of that through the annotation of `check`'s first parameter.
    """
    search, tried = _Search(run), set[str]()

    def attempt(value: Value) -> None:
        search.begin_attempt()
        with search.judging(value):
            check(value)

    def attempt_if_new(value: Value) -> None:
        """A repeated value would cost calls and show nothing."""
        if search.has_failed or (len(tried) < examples and repr(value) not in tried):
            tried.add(repr(value))
            attempt(value)

    def explore() -> None:
        if (stored := run.counterexamples.get(run.requirement_id)) is not None:
            parameter = next(iter(inspect.signature(check).parameters))
            search.try_stored(run.requirement_id, lambda: attempt(revived(check, parameter, stored)))
        given = hypothesis.given(value=strategy)(attempt_if_new)
        hypothesis.seed(run.random().getrandbits(64))(_settings(DRAWS_PER_EXAMPLE * examples)(given))()
        for value in always:
            attempt(value)

    search.finish(explore)


def run_machine(run: Run, make: Callable[[], RuleBasedStateMachine], *, examples: int = 10, steps: int = 20) -> None:
    """Run a state machine. Its rules and invariants are checks, so the exchange is its shortest sequence."""
    search, name = _Search(run), run.requirement_id
    taken: list[JsonValue] = []

    def fresh() -> RuleBasedStateMachine:
        search.begin_attempt()
        taken.clear()
        with search.judging():
            machine = make()
        clean_up, recorder = machine.teardown, contextlib.ExitStack()
        recorder.enter_context(recording(machine, taken))

        def teardown() -> None:
            recorder.close()
            sequence = {"machine": name, "steps": taken} if taken else None
            # Hypothesis calls this from a finally block, the one place that sees a rule's exception.
            try:
                if isinstance(raised := sys.exception(), Outcome):
                    with contextlib.suppress(Failed), search.judging(sequence):
                        raise raised
            finally:
                with search.judging(sequence):
                    clean_up()

        machine.teardown = teardown  # type: ignore[method-assign]
        return machine

    def attempt(stored_steps: JsonValue) -> None:
        machine = fresh()
        try:
            play(machine, stored_steps)
        finally:
            machine.teardown()

    def explore() -> None:
        # One machine can judge several requirements, so its sequences go by its name.
        for requirement_id, stored in run.counterexamples.items():
            if isinstance(stored, dict) and stored.get("machine") == name:
                search.try_stored(requirement_id, partial(attempt, stored.get("steps")))
        seeded: Any = hypothesis.seed(run.random().getrandbits(64))(fresh)
        run_state_machine_as_test(seeded, settings=_settings(examples, steps))

    search.finish(explore)
