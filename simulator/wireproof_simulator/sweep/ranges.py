"""The values between the two ends of `--find KEY.PATH=LOW..HIGH`."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from wireproof_protos.errors import InputError
from wireproof_simulator import units

_END = r"\s*(\d{1,15}(?:\.\d{1,9})?)\s*([^\d\s.,][^\d.,]*?)?\s*"
_EXAMPLE = "--find machines.count=6..60 or --find prophet.max_down_time=30m..30s"


@dataclass(frozen=True)
class Range:
    """Its values go in steps of the last digit that was written, in the smaller of the two units."""

    key: str
    first: Decimal
    step: Decimal
    count: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := re.fullmatch(rf"([^=]+)={_END}\.\.{_END}", text, re.ASCII)):
            raise InputError(f"--find {text}: expected key.path=LOW..HIGH with a number at each end, as in {_EXAMPLE}.")
        key, low, high = match[1].strip(), Decimal(match[2]), Decimal(match[4])
        unit = match[3] or ""
        if key == "seed":
            raise InputError("--find seed: to choose the seeds, use --seeds and --first-seed.")
        if unit != (other := match[5] or ""):
            if not (ratio := _ratio(unit, other)):
                raise InputError(f"--find {text}: give both ends a unit of the same kind, as in {_EXAMPLE}.")
            low, high, unit = (_scaled(low, ratio), high, other) if ratio > 1 else (low, _scaled(high, 1 / ratio), unit)
        step = Decimal(1).scaleb(min(0, *(int(each.as_tuple().exponent) for each in (low, high))))
        return cls(key, low, step.copy_sign(high - low), int(abs(high - low) / step) + 1, unit)

    def text(self, position: int) -> str:
        return f"{self.first + position * self.step:f}{self.unit}"

    def value(self, position: int) -> int | float | str:
        """As a scenario would hold it."""
        text = self.text(position)
        return text if self.unit else float(text) if "." in text else int(text)


def _ratio(unit: str, other: str) -> float | None:
    for read in (units.seconds, units.size, units.rate, units.per_second):
        try:
            return read(f"1{unit}") / read(f"1{other}")
        except ValueError:
            continue
    return None


def _scaled(number: Decimal, ratio: float) -> Decimal:
    return Decimal(round(float(number) * ratio))
