"""Figures as people read them."""

import math

from wireproof_reports.simulation import Unit

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")


def format_quantity(value: float | None, unit: Unit) -> str:
    if value is None:
        return "none"
    match unit:
        case "seconds":
            return _time(value)
        case "bytes" | "bytes-per-second":
            size, name = byte_unit(value)
            return f"{_number(value / size)} {name}{'' if unit == 'bytes' else '/s'}"
        case "share":
            # Rounded down, so that only a whole reads as 100%.
            scale = 1000 if value > 0.99 or value < 0.01 else 10
            return f"{math.floor(round(value * 100 * scale, 6)) / scale:g}%"
        case "per-second":
            return f"{_number(value)}/s"
        case _:
            return _number(value)


def byte_unit(value: float) -> tuple[int, str]:
    """The size and name of the unit in which `value` reads best."""
    power = min(max(int(abs(value)).bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
    return 1024**power, _BYTE_UNITS[power]


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def _time(seconds: float) -> str:
    if 0 < seconds < 0.1:
        return f"{_number(1000 * seconds)} ms"
    if seconds < 60:
        return f"{_number(seconds)} s"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), ("h", "min", "s"), strict=True)
    return " ".join(f"{count:,} {name}" for count, name in parts if count)
