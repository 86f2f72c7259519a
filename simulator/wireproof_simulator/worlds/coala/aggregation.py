"""How a round's uploads become a model: by the server's own mean, or by a function whose result is checked."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wireproof_protos.errors import InputError
from wireproof_reference.coala.server.aggregation import AggregationFunction, Tensors, Update, median
from wireproof_simulator.scenario.policies import Policy

AGGREGATION = Policy[AggregationFunction | None](
    "coala.aggregation", {"fedavg": None, "equal": None, "median": median}, parameters="previous, updates"
)


class OwnAggregation:
    """Keeps its latest call for the invariant, and its mistake for the user."""

    def __init__(self, policy: Policy[Any], name: str, function: AggregationFunction) -> None:
        self.name = Path(name).name
        self.given: Sequence[Update] = ()
        self.returned: Tensors = {}
        self.mistake: InputError | None = None
        self._call = partial(policy.call, name, function)
        self._blame = partial(policy.blame, name)

    def __call__(self, previous: Tensors, updates: Sequence[Update]) -> Tensors:
        self.given = list(updates)
        try:
            self.returned = self._checked(self._call(dict(previous), list(updates)), previous)
        except InputError as mistake:
            self.mistake = mistake
            raise
        return self.returned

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
