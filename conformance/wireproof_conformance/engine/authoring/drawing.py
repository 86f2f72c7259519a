"""The source of Hypothesis's random choices, through its interface for backends.

Its own mixes in the literals of whatever source is loaded, a user's included, so one seed would not mean one run.
"""

import math
import random
import struct
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

BACKEND = "wireproof"

source: ContextVar[random.Random] = ContextVar("source")

_EDGE_CHANCE = 0.15
_BITS = (3, 3, 7, 7, 7, 15, 15, 15, 31, 63, 127)
_EDGE_INTEGERS = [
    0,
    *(sign * 2**bits + step for bits in (7, 8, 16, 31, 32, 53, 63, 64) for sign in (1, -1) for step in (-1, 0, 1)),
]
_EDGE_FLOATS = (0.0, 0.1, 0.5, 1.0, 1 / 3, 1e-7, 1e21, 2.0**53, 5e-324, sys.float_info.max, math.inf)
_EDGE_TEXTS = ("null", "true", "no", "0", "1e3", " ", ".", "a.b", "a/b", "a[0]", "{{a}}", "${a}", "%s", "\\", '"', "\n")


class Provider(PrimitiveProvider):
    """Mostly small values, often those at an edge, and now and then any."""

    def draw_boolean(self, p: float = 0.5) -> bool:
        return source.get().random() < p

    def draw_integer(
        self,
        min_value: int | None = None,
        max_value: int | None = None,
        *,
        weights: dict[int, float] | None = None,
        shrink_towards: int = 0,
    ) -> int:
        chance = source.get()
        if weights and self.draw_boolean(sum(weights.values())):
            return chance.choices(list(weights), list(weights.values()))[0]
        low = -(2**127) + min(max_value or 0, 0) if min_value is None else min_value
        high = 2**127 + max(low, 0) if max_value is None else max_value
        # A narrow range is a choice among alternatives, none of which is special.
        if high - low > 255:
            bounds = [bound for bound in (min_value, max_value) if bound is not None]
            if self.draw_boolean(_EDGE_CHANCE):
                return chance.choice([edge for edge in (*_EDGE_INTEGERS, *bounds) if low <= edge <= high] or [low])
            if len(bounds) < 2 or self.draw_boolean():
                centre, reach = min(max(shrink_towards, low), high), 2 ** chance.choice(_BITS)
                low, high = max(low, centre - reach), min(high, centre + reach)
        return chance.randint(low, high)

    def draw_float(
        self,
        *,
        min_value: float = -math.inf,
        max_value: float = math.inf,
        allow_nan: bool = True,
        smallest_nonzero_magnitude: float,
    ) -> float:
        chance = source.get()
        for _ in range(20):
            size = chance.choice(
                [chance.choice(_EDGE_FLOATS), chance.expovariate(0.01), *struct.unpack("d", chance.randbytes(8))]
            )
            value = chance.choice([size, -size, chance.uniform(min_value, max_value), min_value, max_value])
            if math.isnan(value):
                if allow_nan and self.draw_boolean(_EDGE_CHANCE):
                    return value
            elif _signed(min_value) <= _signed(value) <= _signed(max_value) and (
                value == 0 or abs(value) >= smallest_nonzero_magnitude
            ):
                return float(value)
        return min_value

    def draw_string(self, intervals: Any, *, min_size: int = 0, max_size: int = sys.maxsize) -> str:
        chance = source.get()
        if not len(intervals):
            return ""
        if self.draw_boolean(_EDGE_CHANCE):
            fitting = (text for text in _EDGE_TEXTS if min_size <= len(text) <= max_size)
            if edges := [text for text in fitting if all(ord(character) in intervals for character in text)]:
                return chance.choice(edges)
        reaches = chance.choices([128, 256, len(intervals)], [6, 2, 2], k=_length(min_size, max_size))
        return "".join(chr(intervals[chance.randrange(min(reach, len(intervals)))]) for reach in reaches)

    def draw_bytes(self, min_size: int = 0, max_size: int = sys.maxsize) -> bytes:
        chance = source.get()
        kinds: Sequence[Sequence[int]] = (range(256), range(256), (0, 1, 0x7F, 0x80, 0xFF))
        return bytes(chance.choices(chance.choice(kinds), k=_length(min_size, max_size)))


def _length(least: int, most: int) -> int:
    return min(most, least + int(source.get().expovariate(0.2)))


def _signed(value: float) -> tuple[float, float]:
    """For comparing, with -0.0 below 0.0."""
    return value, math.copysign(1, value)


AVAILABLE_PROVIDERS[BACKEND] = Provider
