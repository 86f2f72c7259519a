"""Expectations whose failure makes sense to someone who has not seen the check."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum

from wireproof_conformance.engine.authoring.outcomes import Failed
from wireproof_conformance.engine.transcript import Entry
from wireproof_protos.plain import plain


def show(value: object) -> str:
    """A value in a notation that belongs to no programming language."""
    if isinstance(value, Enum):
        return value.name
    return json.dumps(plain(value), ensure_ascii=False)


@dataclass(frozen=True)
class Expectation:
    value: object
    subject: str
    exchange: Sequence[Entry] | None

    def to_be(self, expected: object) -> None:
        self.to(self.value == expected, lambda: show(expected))

    def to_differ_from(self, other: object) -> None:
        self.to(self.value != other, lambda: f"anything but {show(other)}")

    def to_be_one_of(self, allowed: Collection[object]) -> None:
        self.to(self.value in allowed, lambda: " or ".join(map(show, allowed)))

    def to(self, holds: object, expected: str | Callable[[], str]) -> None:
        """Fail unless `holds` is true. `expected` says in words what should have come."""
        if not holds:
            wanted = expected if isinstance(expected, str) else expected()
            raise Failed(self.subject, expected=wanted, received=show(self.value), exchange=self.exchange)


def expect(value: object, subject: str, exchange: Sequence[Entry] | None = None) -> Expectation:
    return Expectation(value, subject, exchange)
