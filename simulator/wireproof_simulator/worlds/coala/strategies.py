"""What a federation does beyond averaging: on the clients, at the server, or in when uploads count."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from wireproof_protos.coala.tensors import Array
from wireproof_reference.coala.server.aggregation import Tensors, Update, WeightedMean
from wireproof_simulator.scenario.policies import Policy
from wireproof_simulator.sections import Section

PLAIN, PROXIMAL, ADAPTIVE, BUFFERED = "fedavg", "fedprox", "fedadam", "fedbuff"
STRATEGY = Policy[Any](
    "coala.strategy", dict.fromkeys((PLAIN, PROXIMAL, ADAPTIVE, BUFFERED)), "previous, updates", ("aggregate",)
)


class FedProx(Section):
    mu: float = Field(default=0.1, ge=0, le=1000)


class FedBuff(Section):
    max_staleness: int = Field(default=10, ge=0, le=1000)


class FedAdam(Section):
    """The defaults are Flower's."""

    eta: float = Field(default=0.1, gt=0, le=1000)
    beta_1: float = Field(default=0.9, ge=0, lt=1)
    beta_2: float = Field(default=0.99, ge=0, lt=1)
    tau: float = Field(default=1e-9, gt=0, le=1)


class AdamServer:
    """Takes the step from the model to the mean of the uploads for a gradient."""

    def __init__(self, settings: FedAdam) -> None:
        self._settings = settings
        self.forget()

    def forget(self) -> None:
        self._means: dict[str, Array | float] = {}
        self._squares: dict[str, Array | float] = {}
        self._rounds = 0

    def __call__(self, previous: Tensors, updates: Sequence[Update]) -> Tensors:
        mean, adam = WeightedMean(), self._settings
        for update in updates:
            mean.add(update)
        self._rounds += 1
        # Flower corrects the bias as of one round later than Adam's paper does.
        rate = adam.eta * math.sqrt(1 - adam.beta_2 ** (self._rounds + 1)) / (1 - adam.beta_1 ** (self._rounds + 1))
        tensors = {}
        for name, values in mean.result().items():
            step = values - previous[name]
            self._means[name] = adam.beta_1 * self._means.get(name, 0.0) + (1 - adam.beta_1) * step
            self._squares[name] = adam.beta_2 * self._squares.get(name, 0.0) + (1 - adam.beta_2) * step * step
            tensors[name] = previous[name] + rate * self._means[name] / (np.sqrt(self._squares[name]) + adam.tau)
        return tensors


def proximal_of(name: str, own: Any) -> float:
    """The mu that a user's strategy asks its clients to train with."""
    mu = getattr(own, "proximal_mu", 0.0)
    if not (isinstance(mu, int | float) and 0 <= mu < math.inf):
        raise STRATEGY.blame(name, f"has the proximal_mu {mu!r:.40}. Give a number that is not negative")
    return float(mu)
