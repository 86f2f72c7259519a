"""The times, sizes, rates and shares of a scenario."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from wireproof_protos.plumbing.quantities import MAX_LENGTH, quantity
from wireproof_protos.plumbing.quantities import seconds as seconds

_PREFIXES = {"": 1} | {
    letter + infix: base**power for power, letter in enumerate("kmgtp", 1) for infix, base in (("", 1000), ("i", 1024))
}
_BYTES = {f"{prefix}b": size for prefix, size in _PREFIXES.items()}
_BYTES_PER_SECOND = {f"{unit}/s": float(size) for unit, size in _BYTES.items()} | {
    prefix + bits: size / 8 for prefix, size in _PREFIXES.items() for bits in ("bit/s", "bps")
}

MAX_BYTES = 2**60
MAX_FACTOR = 1_000_000


def time_text(seconds: float) -> str:
    """It reads back as exactly the same number."""
    return f"{int(seconds) if seconds == int(seconds) else seconds}s"


def signed_seconds(value: Any) -> float:
    text = str(value).strip()
    return -seconds(text[1:]) if text.startswith("-") else seconds(text.removeprefix("+"))


def size(value: Any) -> int:
    total = round(quantity(value, _BYTES, "a size. Write 64MiB, 500GB or 2TiB"))
    if total > MAX_BYTES:
        raise ValueError("larger than the limit of 1024PiB")
    return total


def rate(value: Any) -> float:
    """A small b is a bit and a capital B a byte, unless the rest shows that the writer paid no heed to case."""
    if match := re.fullmatch(r"([^a-z]*(?:e[-+]?\d+\s*)?)([kmgtp]?i?)(b)\s*(/\s*s|ps)\s*", str(value), re.IGNORECASE):
        amount, prefix, letter, per_second = match.groups()
        unit = prefix + letter + "".join(per_second.split())
        if re.fullmatch(r"[kmgtp]?b/[sS]|[KMGTP]?I?BPS|[KMGTP]ib/[sS]", unit) and len(amount) < MAX_LENGTH:
            prefix = prefix.capitalize()
            raise ValueError(f"{unit!r} could mean bits or bytes. Write {prefix}bit/s or {prefix}B/s")
        is_bits = letter == "b" and not re.fullmatch(r"[kmgtp]ib/s", unit)
        value = value if is_bits == (per_second.lower() == "ps") else f"{amount}{prefix}{'bit' if is_bits else 'B'}/s"
    return quantity(value, _BYTES_PER_SECOND, "a rate. Write 4MiB/s, 100MB/s or 10Gbit/s")


def share(value: Any) -> float:
    """A number as it is, or a percentage."""
    return quantity(value, {"": 1, "%": 0.01}, "a share. Write 0.05 or 5%")


def fraction(value: Any) -> float:
    if (total := share(value)) > 1:
        raise ValueError(f"{str(value)[:40]!r} is more than the whole. Write 0.05 or 5%")
    return total


def number(value: Any) -> float:
    return quantity(value, {"": 1}, "a number")


def per_second(value: Any) -> float:
    return quantity(value, {"/s": 1, "k/s": 1000, "/min": 1 / 60, "/h": 1 / 3600}, "a rate. Write 2000/s")


def factor(value: Any) -> float:
    total = quantity(value, {"": 1, "x": 1}, "a factor. Write 10x")
    if not 1 <= total <= MAX_FACTOR:
        raise ValueError(f"a factor is from 1 to {MAX_FACTOR:,}, as in 10x")
    return total


Seconds = Annotated[float, BeforeValidator(seconds)]
Period = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
Size = Annotated[int, BeforeValidator(size), Field(gt=0)]
Rate = Annotated[float, BeforeValidator(rate), Field(le=MAX_BYTES)]
PerSecond = Annotated[float, BeforeValidator(per_second)]
Fraction = Annotated[float, BeforeValidator(fraction)]
Factor = Annotated[float, BeforeValidator(factor)]
