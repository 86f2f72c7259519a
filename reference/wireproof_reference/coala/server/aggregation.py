"""Turns a round's uploads into the next model's tensors."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wireproof_protos.coala.tensors import Array

Tensors = Mapping[str, Array]

_CHUNK = 32_768
"""Elements to weigh at a time: the products stay in the cache, and need no model-sized array."""


@dataclass(frozen=True, eq=False)
class Update:
    client_id: str
    weight: int
    """Its data size under FedAvg, and 1 under `equal`."""
    tensors: Tensors


AggregationFunction = Callable[[Tensors, Sequence[Update]], Tensors]
"""From the round's starting tensors and its updates, in order of arrival, to those tensors that change."""


class Aggregator(Protocol):
    def add(self, update: Update) -> None: ...

    def result(self) -> Tensors:
        """Called once, outside the core, after at least one update."""


class WeightedMean:
    """Keeps one running sum, however many updates there are. The tensors named in `copied` come from the first."""

    def __init__(self, copied: Collection[str] = ()) -> None:
        self._copied = copied
        self._first: dict[str, Array] = {}
        self._sums: dict[str, Array] = {}
        self._total = 0
        self._weighted = False

    def add(self, update: Update) -> None:
        if not self._total:
            self._first = {name: update.tensors[name].copy() for name in self._copied}
        # Updates of weight 0 count equally until one with a weight comes, and then not at all.
        if update.weight and not self._weighted:
            self._sums, self._total, self._weighted = {}, 0, True
        weight = update.weight if self._weighted else 1
        if not weight:
            return
        self._total += weight
        for name, values in update.tensors.items():
            if name not in self._first:
                if name not in self._sums:
                    self._sums[name] = np.zeros(values.shape)
                _add_weighted(self._sums[name].reshape(-1), values.reshape(-1), weight)

    def result(self) -> Tensors:
        for values in self._sums.values():
            values /= float(self._total)
        return self._sums | self._first


def _add_weighted(total: Array, values: Array, weight: int) -> None:
    for start in range(0, len(values), _CHUNK):
        part = values[start : start + _CHUNK].astype(np.float64)
        part *= float(weight)
        total[start : start + _CHUNK] += part


class Custom:
    """Holds every update of the round for the user's function."""

    def __init__(self, function: AggregationFunction, previous: Tensors) -> None:
        self._function = function
        self._previous = previous
        self._updates: list[Update] = []

    def add(self, update: Update) -> None:
        self._updates.append(update)

    def result(self) -> Tensors:
        return self._function(self._previous, self._updates)


def median(previous: Tensors, updates: Sequence[Update]) -> Tensors:
    """An aggregation function that a minority of wild updates cannot move far."""
    return {name: np.median([update.tensors[name] for update in updates], axis=0) for name in previous}


def mean_metrics(results: Sequence[tuple[Mapping[str, float], int]]) -> dict[str, float]:
    """The weighted mean of each metric over the results that have it; the plain mean if they all weigh nothing."""
    reported: dict[str, list[tuple[float, int]]] = {}
    for metrics, weight in results:
        for name, value in metrics.items():
            reported.setdefault(name, []).append((value, weight))
    means = {}
    for name, pairs in sorted(reported.items()):
        pairs = [pair for pair in pairs if pair[1]] or [(value, 1) for value, _ in pairs]
        means[name] = sum(value * weight for value, weight in pairs) / sum(weight for _, weight in pairs)
    return means
