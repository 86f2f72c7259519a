"""What the federation learns: each client's data, the server's test samples, and the first model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wireproof_protos.coala.writer import FLATTEN, RELU, linear, sequential, write_model
from wireproof_reference.coala.learning.data import Partition, Samples, Synthetic, deal
from wireproof_simulator.worlds.coala.data_set import DataSet
from wireproof_simulator.worlds.coala.section import TEST_SAMPLES, Coala

_SIZES, _WEIGHTS = 101, 102


@dataclass(frozen=True)
class Problem:
    partition: Callable[[int], Partition]
    """Generated data is made only for a client that is called."""
    samples: Sequence[int]
    """Of each client."""
    test: Samples
    model: bytes


def problem_of(coala: Coala, loaded: Mapping[str, Any], seed: int) -> Problem:
    data = coala.data
    if data.file:
        given: DataSet = loaded[data.file]
        partitions = given.partitions
        if len(partitions) == 1:
            partitions = deal(partitions[0], coala.clients, data.alpha, seed)
        samples = [len(each.train) for each in partitions]
        return Problem(
            partitions.__getitem__, samples, given.test, _model(coala, given.input_shape, given.classes, seed)
        )
    spread = np.random.default_rng([seed, _SIZES]).lognormal(0, data.size_skew, coala.clients)
    sizes = np.maximum(1, np.rint(spread / spread.mean() * data.samples)).astype(int)
    synthetic = Synthetic(seed, (data.inputs,), data.classes, data.alpha)
    return Problem(
        lambda number: synthetic.partition(number, int(sizes[number]), 0),
        sizes.tolist(),
        synthetic.held_out(TEST_SAMPLES),
        _model(coala, (data.inputs,), data.classes, seed),
    )


def _model(coala: Coala, input_shape: tuple[int, ...], classes: int, seed: int) -> bytes:
    """A perceptron, with weights drawn as torch draws them."""
    random = np.random.default_rng([seed, _WEIGHTS])
    modules = [FLATTEN] if len(input_shape) > 1 else []
    for inputs, outputs in coala.training.layers(math.prod(input_shape), classes):
        weight, bias = (random.uniform(-1, 1, shape) / math.sqrt(inputs) for shape in ((outputs, inputs), outputs))
        modules += [linear(weight.astype(np.float32), bias.astype(np.float32)), RELU]
    modules.pop()
    return write_model(sequential(*modules) if len(modules) > 1 else modules[0])
