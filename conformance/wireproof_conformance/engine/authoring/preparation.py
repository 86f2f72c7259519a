"""Preparation that several checks share."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Generic, TypeVar

from wireproof_conformance.engine.authoring.outcomes import Failed, NotRun, Outcome, TargetLost

Value = TypeVar("Value")

running_check: ContextVar[str] = ContextVar("running_check", default="")
"""The requirement of the check on this thread."""


def prepared(
    memory: dict[Any, Any], key: object, prepare: Callable[[], Value], *, again_after_a_loss: bool = True
) -> Value:
    """The first check that asks does the work. A failure is that check's alone, and blocks the others.

    Any other outcome holds for them all, so that a long wait in vain is not repeated.
    """
    if key not in memory:
        try:
            memory[key] = prepare()
        except Failed as failure:
            if not (again_after_a_loss and isinstance(failure, TargetLost)):
                culprit = running_check.get()
                memory[key] = NotRun(f"It builds on the same steps as {culprit}.", blocked_by=culprit)
            raise
        except Outcome as outcome:
            if outcome.lasting:
                memory[key] = outcome
            raise
    if isinstance(remembered := memory[key], Outcome):
        raise remembered
    return remembered  # type: ignore[no-any-return]


class once(Generic[Value]):
    """`prepared`, in the form of a cached property."""

    def __init__(self, prepare: Callable[[Any], Value]) -> None:
        self._prepare = prepare

    def __get__(self, owner: object, kind: type | None = None) -> Value:
        return prepared(vars(owner), f"_once_{self._prepare.__name__}", lambda: self._prepare(owner))
