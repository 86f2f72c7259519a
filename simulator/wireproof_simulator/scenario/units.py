"""Quantities as people write them: in any letter case, and with or without a space before the unit."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?"
_SECONDS = {
    name: seconds
    for names, seconds in {
        "us µs μs": 1e-6,
        "ms": 1e-3,
        "s sec second seconds": 1,
        "m min minute minutes": 60,
        "h hr hour hours": 3600,
        "d day days": 86400,
    }.items()
    for name in names.split()
}
_PREFIXES = {"": 1} | {
    letter + infix: base**power for power, letter in enumerate("kmgtp", 1) for infix, base in (("", 1000), ("i", 1024))
}
_BYTES = {f"{prefix}b": size for prefix, size in _PREFIXES.items()}
_BYTES_PER_SECOND = {f"{unit}/s": float(size) for unit, size in _BYTES.items()} | {
    prefix + bits: size / 8 for prefix, size in _PREFIXES.items() for bits in ("bit/s", "bps")
}

MAX_SECONDS = 30 * 86400
MAX_BYTES = 2**60


def _quantity(value: Any, units: Mapping[str, float], wanted: str) -> float:
    """A number without a unit is refused unless it is 0, since there is no telling what was meant."""
    text = "".join(str(value).lower().split())
    if text in ("0", "0.0"):
        return 0
    if text.startswith("-"):
        raise ValueError(f"{str(value)[:40]!r} is negative")
    if (match := re.fullmatch(f"({_NUMBER})(.+)", text[:60])) and match[2] in units:
        return float(match[1]) * units[match[2]]
    problem = "has no unit, so it is not" if re.fullmatch(_NUMBER, text[:60]) else "is not"
    raise ValueError(f"{'nothing' if value is None else repr(str(value)[:40])} {problem} {wanted}")


def seconds(value: Any) -> float:
    """Also takes sums, such as 1h30m."""
    text = "".join(str(value).lower().split())
    parts = re.findall(f"{_NUMBER}[^\\d.]+", text[:60])
    if len(parts) < 2 or "".join(parts) != text or not all(part.lstrip("0123456789.") in _SECONDS for part in parts):
        parts = [value]
    total = sum(_quantity(part, _SECONDS, "a time. Write 500ms, 20s, 30m, 1h30m or 2d") for part in parts)
    if total > MAX_SECONDS:
        raise ValueError(f"longer than the limit of {MAX_SECONDS // 86400} days")
    return total


def signed_seconds(value: Any) -> float:
    text = str(value).strip()
    return -seconds(text[1:]) if text.startswith("-") else seconds(text.removeprefix("+"))


def size(value: Any) -> int:
    total = round(_quantity(value, _BYTES, "a size. Write 64MiB, 500GB or 2TiB"))
    if total > MAX_BYTES:
        raise ValueError("larger than the limit of 1024PiB")
    return total


def rate(value: Any) -> float:
    return _quantity(value, _BYTES_PER_SECOND, "a rate. Write 4MiB/s, 100MB/s or 10Gbit/s")


def share(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return _quantity(value, {"%": 0.01}, "a share. Write 0.05 or 5%")


Seconds = Annotated[float, BeforeValidator(seconds)]
Period = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
Size = Annotated[int, BeforeValidator(size), Field(gt=0)]
Rate = Annotated[float, BeforeValidator(rate), Field(le=MAX_BYTES)]
Share = Annotated[float, BeforeValidator(share)]
