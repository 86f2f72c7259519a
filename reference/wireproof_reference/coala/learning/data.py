"""Labelled samples, and seeded ones for when the user brings none."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wireproof_protos.coala.tensors import Array

_CENTRES, _PARTITION, _HELD_OUT = range(3)
_RADIUS = 2.0
"""How far a class lies from the middle of all, in standard deviations of its noise."""


@dataclass(frozen=True, eq=False)
class Samples:
    x: Array
    y: Array
    """Class numbers, from 0."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array | slice) -> "Samples":
        return Samples(self.x[rows], self.y[rows])


@dataclass(frozen=True, eq=False)
class Partition:
    name: str
    """What a client calls itself when it works on this partition."""
    train: Samples
    test: Samples


@dataclass(frozen=True)
class Synthetic:
    """A Gaussian cloud for each class. Processes with equal seed, shape and classes share one problem."""

    seed: int = 0
    input_shape: tuple[int, ...] = (4,)
    classes: int = 2
    alpha: float | None = None
    """Each partition's mix of classes is drawn from a Dirichlet distribution: the smaller, the more skewed.
    With None, all are identically distributed."""

    def partition(self, number: int, train_size: int, test_size: int, prefix: str = "client") -> Partition:
        random = np.random.default_rng([self.seed, _PARTITION, number])
        mix = None if self.alpha is None else random.dirichlet([self.alpha] * self.classes)
        return Partition(f"{prefix}-{number}", self._draw(random, train_size, mix), self._draw(random, test_size, mix))

    def held_out(self, size: int) -> Samples:
        """Balanced, and in no partition."""
        return self._draw(np.random.default_rng([self.seed, _HELD_OUT]), size, None)

    def _draw(self, random: np.random.Generator, size: int, mix: Array | None) -> Samples:
        labels = random.choice(self.classes, size, p=mix)
        noise = random.standard_normal((size, *self.input_shape), np.float32)
        return Samples(self._centres[labels] + noise, labels)

    @cached_property
    def _centres(self) -> Array:
        inputs = math.prod(self.input_shape)
        directions = np.random.default_rng([self.seed, _CENTRES]).standard_normal((self.classes, inputs))
        if self.classes <= inputs:  # Then all classes can be equally far apart.
            directions = np.linalg.qr(directions.T)[0].T
        directions -= directions.mean(axis=0)
        radius = np.sqrt((directions**2).sum() / self.classes)
        centres: Array = (directions * _RADIUS / radius).astype(np.float32)
        return centres.reshape(self.classes, *self.input_shape)


def deal(whole: Partition, count: int, alpha: float | None, seed: int) -> list[Partition]:
    """Splits one data set in `count`: evenly, or with each class in Dirichlet shares."""
    random = np.random.default_rng(seed)
    labels = np.union1d(whole.train.y, whole.test.y)
    shares = (
        np.full((len(labels), count), 1 / count) if alpha is None else random.dirichlet([alpha] * count, len(labels))
    )

    def split(samples: Samples) -> list[Samples]:
        order = random.permutation(len(samples))
        owners = np.empty(len(samples), int)
        for label, share in zip(labels, shares, strict=True):
            rows = samples.y == label
            owners[rows] = random.choice(count, rows.sum(), p=share)
        # However skewed the shares, no partition is left empty.
        dealt = order if alpha is None else order[:count]
        owners[dealt] = np.arange(len(dealt)) % count
        return [samples.take(owners == number) for number in range(count)]

    pairs = zip(split(whole.train), split(whole.test), strict=True)
    return [Partition(f"{whole.name}-{number}", train, test) for number, (train, test) in enumerate(pairs)]
