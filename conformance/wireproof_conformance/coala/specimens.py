"""The models that the suites send, and the comparison of tensors."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wireproof_conformance.coala.options import ModelOptions
from wireproof_conformance.engine import Entry, Failed
from wireproof_protos.coala.models import Model, load_model, read_model
from wireproof_protos.coala.writer import FLATTEN, linear, sequential, write_model
from wireproof_protos.errors import InputError

Tensors = Mapping[str, NDArray[Any]]

NOT_A_PICKLE = b"wireproof: this is no pickle"
GRPC_DEFAULT_LIMIT = 4 * 1024 * 1024
_PRECISION = {"Half": 1e-2, "BFloat16": 5e-2}
"""Relative to the largest input. Other types get 1e-5."""

OTHER_FORMS: dict[str, dict[str, Any]] = {"pickle protocol 3": {"protocol": 3}, "OrderedDict tables": {"ordered": True}}
"""Beside protocol 4 with dict tables, which is what current peers send."""


@dataclass(frozen=True)
class Specimen:
    """One architecture, to be filled with values."""

    template: Model

    @classmethod
    def chosen(cls, options: ModelOptions) -> "Specimen":
        if options.model is None:
            return cls.dense(options)
        specimen = cls(load_model(options.model))
        if not specimen.parameters:
            raise InputError(f"{options.model}: the module has no floating-point parameter, so nothing to train.")
        return specimen

    @classmethod
    def dense(
        cls,
        options: ModelOptions,
        *,
        more_classes: int = 0,
        large: bool = False,
        protocol: int = 4,
        ordered: bool = False,
        more_buffers: Tensors | None = None,
    ) -> "Specimen":
        """A Linear that fits the target's data, with one buffer of each kind that it does not use."""
        classes = (options.classes or 2) + more_classes
        buffers: Tensors = {
            "running_mean": np.zeros(GRPC_DEFAULT_LIMIT // 4 + 50_000 if large else 3, np.float32),
            "num_batches_tracked": np.array(1, np.int64),
            **(more_buffers or {}),
        }
        layer = linear(
            np.zeros((classes, math.prod(options.shape)), np.float32), np.zeros(classes, np.float32), buffers
        )
        module = layer if len(options.shape) == 1 else sequential(FLATTEN, layer)
        return cls(read_model(write_model(module, protocol, ordered=ordered)))

    @property
    def parameters(self) -> list[str]:
        return [name for name in self._floats if name not in self.template.buffers]

    @property
    def buffers(self) -> list[str]:
        return [name for name in self._floats if name in self.template.buffers]

    @property
    def most_message_bytes(self) -> int:
        """For a message with a model from the target. It leaves room for COALA's default one in place of ours."""
        return 32 * 1024 * 1024 + 2 * len(self.template.pickle)

    def filled(self, source: random.Random, scale: float = 1.0) -> Model:
        """With a value of its own in every element. Integers stay, since they may be indices."""
        generator = np.random.default_rng(source.getrandbits(64))
        values = {}
        for name in (*self.parameters, *self.buffers):
            # A buffer may be a variance.
            least = 1 if name in self.template.buffers else -1024
            values[name] = generator.integers(least, 1024, self.template.tensors[name].shape) * (scale / 1024)
        # Read back, so that rounding and tied weights are as the target will see them.
        return read_model(self.template.with_tensors(values))

    def nudged(self, source: random.Random, by: float = 0.05) -> Model:
        """Near the template's own values, for a target that will run it: a deep net of random ones overflows."""
        noise, own = self.filled(source, by).tensors, self.template.tensors
        return read_model(self.template.with_tensors({name: own[name] + noise[name] for name in self.parameters}))

    def tolerance(self, name: str) -> float:
        """For an average of models that were filled at scale 1."""
        return _PRECISION.get(self.template.layout[name][0], 1e-5)

    @property
    def _floats(self) -> list[str]:
        return [name for name, tensor in self.template.tensors.items() if tensor.dtype.kind == "f" and tensor.size]


@dataclass(frozen=True)
class Difference:
    element: str
    received: float
    expected: float

    def failure(self, where: str, meaning: str, exchange: Sequence[Entry] | None = None) -> Failed:
        expected, received = f"{self.expected:.7g}, {meaning}", f"{self.received:.7g}"
        return Failed(f"{self.element} {where}", expected=expected, received=received, exchange=exchange)


def difference(
    received: Tensors, expected: Tensors, names: Iterable[str], within: Specimen | None = None
) -> Difference | None:
    """The first element that differs at all, or by more than the rounding of an average `within` that specimen."""
    for name in names:
        got, wanted = np.asarray(received[name], np.float64), np.asarray(expected[name], np.float64)
        alike = np.isclose(got, wanted, rtol=0, atol=within.tolerance(name) if within else 0, equal_nan=True)
        if not alike.all():
            place = np.unravel_index(np.argmin(alike), alike.shape)
            return Difference(f"{name}{[int(axis) for axis in place]}", float(got[place]), float(wanted[place]))
    return None


def shapes(model: Model) -> dict[str, tuple[int, ...]]:
    return {name: shape for name, (_, shape) in model.layout.items()}


def layout_failure(received: Model, sent: Model, where: str, exchange: Sequence[Entry] | None = None) -> Failed | None:
    for name in {**sent.layout, **received.layout}:
        got, wanted = (
            f"{model.layout[name][0]} {list(model.layout[name][1])}" if name in model.layout else "no such tensor"
            for model in (received, sent)
        )
        if got != wanted:
            return Failed(f"The tensor {name} {where}", expected=wanted, received=got, exchange=exchange)
    return None
