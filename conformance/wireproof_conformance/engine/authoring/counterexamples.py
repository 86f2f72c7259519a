"""Counterexamples as JSON data, and back.

A stored one is only ever data. It becomes a value through the type annotation of the function that takes it, and a
step of a sequence can name nothing but a rule of the machine.
"""

import contextlib
import functools
import inspect
import typing
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

from hypothesis import stateful
from pydantic import JsonValue, TypeAdapter

from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_protos.plain import plain

MOST_STEPS = 1000


class Misfit(Exception):
    """A stored counterexample is not one that this check could have generated."""


@contextlib.contextmanager
def trying_stored() -> Iterator[None]:
    """Whatever a stored counterexample breaks in a check, it is no fault of the suite or of the target."""
    try:
        yield
    except Outcome:
        raise
    except Exception as error:
        raise Misfit from error


def revived(function: Callable[..., object], name: str, stored: JsonValue) -> Any:
    """The value for a parameter of `function`."""
    hints = typing.get_type_hints(function) if inspect.isroutine(function) else {}
    return TypeAdapter(hints.get(name, Any)).validate_python(stored)


def _marked(machine: stateful.RuleBasedStateMachine, *markers: str) -> dict[str, Any]:
    members = inspect.getmembers(type(machine))
    return {name: mark for name, member in members for marker in markers if (mark := getattr(member, marker, None))}


def _rules(machine: stateful.RuleBasedStateMachine) -> dict[str, Any]:
    return _marked(machine, stateful.RULE_MARKER, stateful.INITIALIZE_RULE_MARKER)


@contextlib.contextmanager
def recording(machine: stateful.RuleBasedStateMachine, steps: list[JsonValue]) -> Iterator[None]:
    """Appends each rule that a machine of this class runs, with its arguments."""

    def recorded(name: str, function: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(function)
        def call(self: object, **arguments: object) -> object:
            steps.append({name: plain(dict(sorted(arguments.items())))})
            return function(self, **arguments)

        return call

    rules = _rules(machine)
    with contextlib.ExitStack() as stack:
        # What a bundle holds came from the target, and would mean nothing in another run.
        for name, rule in () if any(rule.bundles for rule in rules.values()) else rules.items():
            stack.enter_context(mock.patch.object(rule, "function", recorded(name, rule.function)))
        yield


def play(machine: stateful.RuleBasedStateMachine, steps: Any) -> None:
    """Run recorded steps as Hypothesis would. Preconditions hold too, since some keep a real server alive."""
    if not 0 < len(steps) <= MOST_STEPS:
        raise ValueError("no steps, or too many")
    rules, invariants = _rules(machine), _marked(machine, stateful.INVARIANT_MARKER)
    to_initialize = set(_marked(machine, stateful.INITIALIZE_RULE_MARKER))
    for step in steps:
        [(name, arguments)] = step.items()
        function = rules[name].function
        if all(holds(machine) for holds in rules[name].preconditions):
            function(machine, **{key: revived(function, key, value) for key, value in arguments.items()})
        to_initialize.discard(name)
        for invariant in () if to_initialize else invariants.values():
            if all(holds(machine) for holds in invariant.preconditions):
                invariant.function(machine)
