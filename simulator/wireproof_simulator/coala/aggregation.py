"""A researcher's own aggregation function: found, called, and blamed clearly for its mistakes."""

import importlib
import sys
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from wireproof_protos.errors import InputError
from wireproof_reference.coala.server.aggregation import AggregationFunction, Tensors, Update, median
from wireproof_simulator.coala.section import Coala

_MODULE = "wireproof_own_aggregation"


def own_aggregation(coala: Coala, loaded: Mapping[str, Any]) -> "OwnAggregation | None":
    if coala.aggregation in ("fedavg", "equal"):
        return None
    return OwnAggregation(coala.aggregation, loaded.get(coala.aggregation))


class OwnAggregation:
    """Keeps its latest call for the invariant, and its mistake for the user."""

    def __init__(self, name: str, source: bytes | None) -> None:
        """The source of a file is run afresh, so that no state passes from one simulation to the next."""
        self.name = Path(name).name
        self.given: Sequence[Update] = ()
        self.returned: Tensors = {}
        self.mistake: InputError | None = None
        self._function = median if name == "median" else self._find(source)

    def __call__(self, previous: Tensors, updates: Sequence[Update]) -> Tensors:
        self.given = list(updates)
        try:
            self.returned = self._checked(self._call(dict(previous), list(updates)), previous)
        except InputError as mistake:
            self.mistake = mistake
            raise
        return self.returned

    def _find(self, source: bytes | None) -> AggregationFunction:
        place, _, attribute = self.name.rpartition(":")
        try:
            found = getattr(importlib.import_module(place) if source is None else _run(source, place), attribute, None)
        except (Exception, SystemExit) as error:
            raise self._blame(f"cannot be loaded: {_describe(error)}") from None
        if not callable(found):
            raise self._blame(f"does not exist. Define {attribute}(previous, updates) there")
        function: AggregationFunction = found
        return function

    def _call(self, previous: Tensors, updates: Sequence[Update]) -> Any:
        try:
            return self._function(previous, updates)
        except (Exception, SystemExit) as error:
            raise self._blame(f"raised {_describe(error)}") from None

    def _checked(self, result: Any, previous: Tensors) -> Tensors:
        if not isinstance(result, Mapping):
            raise self._blame(f"returned {type(result).__name__}. Return a dict of arrays by tensor name")
        tensors = {}
        for name, value in result.items():
            if name not in previous:
                raise self._blame(f"returned the tensor {name!r:.80}, but the model has {', '.join(previous)}")
            try:
                with np.errstate(over="ignore"):
                    array = tensors[name] = np.array(value, previous[name].dtype)
            except (TypeError, ValueError):
                raise self._blame(f"returned something other than numbers for {name}") from None
            if array.shape != previous[name].shape:
                raise self._blame(f"returned the shape {array.shape} for {name}, and not {previous[name].shape}")
            if not np.isfinite(array).all():
                raise self._blame(f"returned NaN or infinity in {name}")
        return tensors

    def _blame(self, problem: str) -> InputError:
        return InputError(f"coala.aggregation: {self.name} {problem}.")


def _run(source: bytes, file_name: str) -> ModuleType:
    module = sys.modules[_MODULE] = ModuleType(_MODULE)  # A dataclass looks its module up there.
    exec(compile(source, file_name, "exec"), vars(module))
    return module


def _describe(error: BaseException) -> str:
    """With the line of the user's file that was running, if there is one."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_globals.get("__name__") == _MODULE]
    where = f" at line {lines[-1]}" if lines else ""
    return f"{type(error).__name__}{where}: {' '.join(str(error).split())[:300]}".rstrip(". :")
