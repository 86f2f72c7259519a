"""Made-up metrics in which every field has a value of its own, and the comparison of metrics."""

import json
import math
import random
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from wireproof_conformance.engine import expect, show
from wireproof_protos.coala.dialects import COALA, Dialect
from wireproof_protos.pb import coala as pb

ROUNDING = 1e-4
"""Upstream rounds scalars to four decimals."""


def close(received: float, expected: float, terms: int = 1) -> bool:
    return math.isclose(received, expected, rel_tol=0, abs_tol=terms * ROUNDING + 1e-6 * abs(expected))


def scalar_fields(message: Message) -> list[str]:
    fields = message.DESCRIPTOR.fields
    return [field.name for field in fields if field.type == FieldDescriptor.TYPE_FLOAT and field.name != "train_loss"]


class Inventor:
    """No two of its numbers are alike, so a field that lands in another's place shows."""

    def __init__(self, source: random.Random, dialect: Dialect) -> None:
        self._source = source
        self._names = ("accuracy", "loss", "f1") if dialect is COALA else ("accuracy", "loss")
        self._unused: list[int] = []

    def number(self) -> float:
        """Below 100, with four decimals, and exact in a float32."""
        if not self._unused:
            self._unused = self._source.sample(range(1, 1600), 1599)
        return self._unused.pop() / 16

    def results(self) -> dict[str, float]:
        return {name: self.number() for name in self._names}

    def fill(self, message: Any, prefix: str = "") -> None:
        for name in scalar_fields(message):
            if name.startswith(prefix):
                setattr(message, name, self.number())

    def round_metric(self, task_id: str, round_id: int) -> pb.RoundMetric:
        metric = pb.RoundMetric(task_id=task_id, round_id=round_id, test_metric=self.results(), extra=self._extra())
        self.fill(metric)
        return metric

    def client_metric(self, task_id: str, round_id: int, client_id: str) -> pb.ClientMetric:
        metric = pb.ClientMetric(
            task_id=task_id, round_id=round_id, client_id=client_id, test_metric=self.results(), extra=self._extra()
        )
        self.fill(metric)
        self.add_epochs(metric)
        return metric

    def add_epochs(self, metric: pb.ClientMetric) -> None:
        for name in self._names:
            for _ in range(2):
                metric.train_metric[name].values.add(number_value=self.number())

    def _extra(self) -> str:
        return json.dumps({"note": 'it\'s "naïve"', "nested": {"values": [self.number(), None, True]}})


def expect_fields(stored: Any, written: Any, subject: str, names: Iterable[str] | None = None) -> None:
    """Numbers within the rounding, and `extra` as JSON."""
    for name in differing_fields(stored, written, names):
        expect(_field(stored, name), f"{name} of {subject}").to(False, show(_field(written, name)))


def differing_fields(stored: Any, written: Any, names: Iterable[str] | None = None) -> Iterator[str]:
    for name in names or [field.name for field in written.DESCRIPTOR.fields]:
        if not _alike(_field(stored, name), _field(written, name)):
            yield name


def _field(metric: Any, name: str) -> Any:
    value = getattr(metric, name)
    if name == "train_metric":
        return {key: [item.number_value for item in value[key].values] for key in sorted(value)}
    if name == "extra":
        try:
            return json.loads(value or "{}")
        except (ValueError, RecursionError):
            return value
    return dict(sorted(value.items())) if isinstance(value, Mapping) else value


def _alike(received: Any, expected: Any) -> bool:
    if isinstance(expected, dict) and isinstance(received, dict):
        return received.keys() == expected.keys() and all(_alike(received[key], expected[key]) for key in expected)
    if isinstance(expected, list) and isinstance(received, list):
        return len(received) == len(expected) and all(map(_alike, received, expected))
    if isinstance(expected, float) and isinstance(received, int | float):
        return close(received, expected)
    return bool(received == expected)
