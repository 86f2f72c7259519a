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
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86400,
    }.items()
    for name in names.split()
}

MAX_SECONDS = 30 * 86400
MAX_LENGTH = 60


def quantity(value: Any, units: Mapping[str, float], wanted: str) -> float:
    """Where a unit is needed, a number without one is refused unless it is 0: there is no telling what was meant."""
    text = _tidy(value)
    if text in ("0", "0.0"):
        return 0
    shown = "nothing" if value is None else repr(str(value)[:40])
    if text.startswith("-"):
        raise ValueError(f"{shown} is negative")
    match = re.fullmatch(f"({_NUMBER})(\\D*)", text)
    if match and match[2] in units:
        return float(match[1]) * units[match[2]]
    raise ValueError(f"{shown} {'has no unit, so it is not' if match and not match[2] else 'is not'} {wanted}")


def seconds(value: Any) -> float:
    """Also takes sums, such as 1h30m."""
    text = _tidy(value)
    parts = re.findall(f"{_NUMBER}[^\\d.]+", text)
    if len(parts) < 2 or "".join(parts) != text or not all(part.lstrip("0123456789.") in _SECONDS for part in parts):
        parts = [value]
    total = sum(quantity(part, _SECONDS, "a time. Write 500ms, 20s, 30m, 1h30m or 2d") for part in parts)
    if total > MAX_SECONDS:
        raise ValueError(f"longer than the limit of {MAX_SECONDS // 86400} days")
    return total


def _tidy(value: Any) -> str:
    """Spaces go, but for one between digits: `1 5m` is more likely a slip than 15 minutes."""
    text = str(value).lower()
    if len(text) > MAX_LENGTH:
        raise ValueError(f"{text[:20]!r}... is longer than the limit of {MAX_LENGTH} characters")
    return re.sub(r"(?<![\d.]) | (?![\d.])", "", " ".join(text.split()))
