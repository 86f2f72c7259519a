"""Training and testing, by the same update rules as torch's SGD and Adam."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wireproof_protos.coala.tensors import Array
from wireproof_reference.coala.learning.data import Samples
from wireproof_reference.coala.learning.network import Network, Score, Weights

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


@dataclass(frozen=True)
class Plan:
    epochs: int
    batch_size: int
    optimizer: str
    """Adam; as upstream has it, any other word means SGD."""
    learning_rate: float
    momentum: float
    seed: Sequence[int]
    """For the order of the samples."""
    proximal: float = 0.0
    """FedProx's mu: the loss grows by half of it times the squared distance from the weights that were sent."""


@dataclass(frozen=True)
class Trained:
    weights: Weights
    history: dict[str, list[float]]
    """The accuracy and loss of each epoch."""


class _Sgd:
    def __init__(self, plan: Plan, like: Array) -> None:
        self._plan = plan
        self._velocity = np.zeros_like(like)

    def step(self, gradient: Array) -> Array:
        self._velocity = self._plan.momentum * self._velocity + gradient
        return self._plan.learning_rate * self._velocity


class _Adam:
    def __init__(self, plan: Plan, like: Array) -> None:
        self._rate = plan.learning_rate
        self._mean, self._square = np.zeros_like(like), np.zeros_like(like)
        self._steps = 0

    def step(self, gradient: Array) -> Array:
        self._steps += 1
        self._mean += (1 - _BETA_1) * (gradient - self._mean)
        self._square += (1 - _BETA_2) * (gradient * gradient - self._square)
        spread = np.sqrt(self._square / (1 - _BETA_2**self._steps)) + _EPSILON
        change: Array = self._rate / (1 - _BETA_1**self._steps) * self._mean / spread
        return change


# Weights that diverge become NaN, which the server names when it refuses them.
@np.errstate(all="ignore")
def train(network: Network, samples: Samples, plan: Plan) -> Trained:
    random = np.random.default_rng(plan.seed)
    weights = network.weights()
    sent = {name: values.copy() for name, values in weights.items()} if plan.proximal else {}
    rule = _Adam if plan.optimizer == "Adam" else _Sgd
    optimizers = {name: rule(plan, values) for name, values in weights.items() if name not in network.model.frozen}
    history: dict[str, list[float]] = {"accuracy": [], "loss": []}
    for _ in range(plan.epochs):
        scores = []
        for batch in _batches(samples.take(random.permutation(len(samples))), plan.batch_size):
            gradients = {name: np.zeros_like(values) for name, values in weights.items()}
            scores.append(network.score(weights, batch, gradients))
            for name, optimizer in optimizers.items():
                if plan.proximal:
                    gradients[name] += plan.proximal * (weights[name] - sent[name])
                weights[name] -= optimizer.step(gradients[name])
        for name, value in _summary(scores, len(samples)).items():
            history[name].append(value)
    return Trained(weights, history)


@np.errstate(all="ignore")
def evaluate(network: Network, samples: Samples, batch_size: int) -> dict[str, float]:
    """Accuracy in percent, and the loss as a mean over batches."""
    weights = network.weights()
    return _summary([network.score(weights, batch) for batch in _batches(samples, batch_size)], len(samples))


def _batches(samples: Samples, size: int) -> Iterator[Samples]:
    return (samples.take(slice(start, start + size)) for start in range(0, len(samples), size))


def _summary(scores: list[Score], count: int) -> dict[str, float]:
    return {
        "accuracy": 100 * sum(score.correct for score in scores) / count,
        "loss": sum(score.loss for score in scores) / len(scores),
    }
