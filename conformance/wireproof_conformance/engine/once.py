"""Preparation that several checks share."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from wireproof_conformance.engine.outcomes import Outcome, TargetLost

Value = TypeVar("Value")


class once(Generic[Value]):
    """Like cached_property, but it also remembers an outcome, so a long wait in vain is not repeated."""

    def __init__(self, prepare: Callable[[Any], Value]) -> None:
        self._prepare = prepare
        self._slot = f"_once_{prepare.__name__}"

    def __get__(self, owner: object, kind: type | None = None) -> Value:
        if self._slot not in vars(owner):
            try:
                vars(owner)[self._slot] = self._prepare(owner)
            except TargetLost:
                raise
            except Outcome as outcome:
                vars(owner)[self._slot] = outcome
        if isinstance(remembered := vars(owner)[self._slot], Outcome):
            raise remembered
        return remembered  # type: ignore[no-any-return]
