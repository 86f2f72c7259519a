"""Runs a Linear, or a Sequential of simple layers, forwards and backwards under a cross-entropy loss."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wireproof_protos.coala.models import Model, Module
from wireproof_protos.coala.tensors import Array
from wireproof_protos.coala.writer import FLATTEN, LINEAR_KIND, RELU, SEQUENTIAL_KIND, SIGMOID, TANH
from wireproof_reference.coala.learning.data import Samples

Weights = dict[str, Array]
Shape = tuple[int, ...]


class Unfit(Exception):
    """The model cannot be run, or not on this data. The message says why."""


class Layer(Protocol):
    def forward(self, x: Array, weights: Weights) -> Array: ...

    def backward(self, x: Array, y: Array, slope: Array, weights: Weights, gradients: Weights) -> Array:
        """From the loss's slope at the output `y`, adds to `gradients` and returns the slope at the input `x`."""


@dataclass(frozen=True)
class _Dense:
    weight: str
    bias: str | None

    def forward(self, x: Array, weights: Weights) -> Array:
        y: Array = x @ weights[self.weight].T
        return y + weights[self.bias] if self.bias else y

    def backward(self, x: Array, y: Array, slope: Array, weights: Weights, gradients: Weights) -> Array:
        rows = slope.reshape(-1, slope.shape[-1])
        gradients[self.weight] += rows.T @ x.reshape(-1, x.shape[-1])
        if self.bias:
            gradients[self.bias] += rows.sum(axis=0)
        below: Array = slope @ weights[self.weight]
        return below


class _Flatten:
    def forward(self, x: Array, weights: Weights) -> Array:
        return x.reshape(len(x), -1)

    def backward(self, x: Array, y: Array, slope: Array, weights: Weights, gradients: Weights) -> Array:
        return slope.reshape(x.shape)


@dataclass(frozen=True)
class _Activation:
    function: Callable[[Array], Array]
    derivative: Callable[[Array], Array]
    """In terms of the output."""

    def forward(self, x: Array, weights: Weights) -> Array:
        return self.function(x)

    def backward(self, x: Array, y: Array, slope: Array, weights: Weights, gradients: Weights) -> Array:
        below: Array = slope * self.derivative(y)
        return below


_ACTIVATIONS = {
    RELU.kind: _Activation(lambda x: np.maximum(x, 0), lambda y: y > 0),
    TANH.kind: _Activation(np.tanh, lambda y: 1 - y * y),
    SIGMOID.kind: _Activation(lambda x: (1 + np.tanh(x / 2)) / 2, lambda y: y * (1 - y)),
}


@dataclass(frozen=True)
class Score:
    loss: float
    """The mean over a batch."""
    correct: int


class Network:
    """Raises Unfit unless it can run the model on the samples."""

    def __init__(self, model: Model, samples: Samples) -> None:
        self.model = model
        self._aliases = model.aliases
        self._shape: Shape = samples.x.shape[1:]
        self._names: dict[str, None] = {}
        self._layers = list(self._compile(model.root, ""))
        if len(self._shape) != 1 or self._shape[0] <= samples.y.max():
            raise Unfit(
                f"the model gives {self._shape} scores for each sample, but there are labels up to {samples.y.max()}"
            )

    def weights(self) -> Weights:
        """A copy to compute with, holding tied weights once."""
        tensors = self.model.tensors
        return {name: tensors[name].astype(np.promote_types(tensors[name].dtype, np.float32)) for name in self._names}

    def score(self, weights: Weights, batch: Samples, gradients: Weights | None = None) -> Score:
        """With `gradients`, also adds those of the loss to them."""
        values = [batch.x]
        for layer in self._layers:
            values.append(layer.forward(values[-1], weights))
        shifted = values[-1] - values[-1].max(axis=1, keepdims=True)
        log_chances = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        right = (np.arange(len(batch)), batch.y)
        if gradients is not None:
            slope = np.exp(log_chances)
            slope[right] -= 1
            slope /= len(batch)
            for depth, layer in reversed(list(enumerate(self._layers))):
                slope = layer.backward(values[depth], values[depth + 1], slope, weights, gradients)
        return Score(float(-log_chances[right].mean()), int((shifted.argmax(axis=1) == batch.y).sum()))

    def _compile(self, module: Module, prefix: str) -> Iterator[Layer]:
        if module.kind == SEQUENTIAL_KIND:
            for name, child in module.children.items():
                yield from self._compile(child, f"{prefix}{name}.")
        elif module.kind == LINEAR_KIND:
            yield self._dense(module, prefix)
        elif module.kind == FLATTEN.kind and FLATTEN.attributes.items() <= module.attributes.items():
            self._shape = (math.prod(self._shape),)
            yield _Flatten()
        elif module.kind in _ACTIVATIONS:
            yield _ACTIVATIONS[module.kind]
        else:
            raise Unfit(
                f"only Linear, Sequential, Flatten(1, -1), ReLU, Tanh and Sigmoid can be run, not {module.kind!a:.100}"
            )

    def _dense(self, module: Module, prefix: str) -> _Dense:
        weight, bias = module.parameters.get("weight"), module.parameters.get("bias")
        if (
            weight is None
            or weight.ndim != 2
            or not weight.size
            or (bias is not None and bias.shape != weight.shape[:1])
        ):
            raise Unfit("a Linear needs a matrix as its weight, and a bias for each of its rows or none")
        if weight.shape[1] != self._shape[-1]:
            raise Unfit(f"a Linear takes {weight.shape[1]} inputs, but gets values of shape {self._shape}")
        self._shape = (*self._shape[:-1], weight.shape[0])
        return _Dense(self._use(f"{prefix}weight"), None if bias is None else self._use(f"{prefix}bias"))

    def _use(self, name: str) -> str:
        first = self._aliases.get(name, name)
        if self.model.tensors[first].dtype.kind != "f":
            raise Unfit(f"{name!a:.100} does not hold floating-point numbers")
        self._names[first] = None
        return first
