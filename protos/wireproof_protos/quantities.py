"""Quantities as people write them: in any letter case, and with or without a space before the unit."""

import re
from collections.abc import Mapping
from typing import Any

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

MAX_SECONDS = 30 * 86400


def quantity(value: Any, units: Mapping[str, float], wanted: str) -> float:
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
    total = sum(quantity(part, _SECONDS, "a time. Write 500ms, 20s, 30m, 1h30m or 2d") for part in parts)
    if total > MAX_SECONDS:
        raise ValueError(f"longer than the limit of {MAX_SECONDS // 86400} days")
    return total
