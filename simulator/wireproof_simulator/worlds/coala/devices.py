"""A trace of devices: how fast each is, and when it can be reached."""

import math
import re
import unicodedata
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing.quantities import quantity
from wireproof_simulator import units
from wireproof_simulator.scenario.tables import TITLE_ROWS, Rows, read_text, rows_of, separators, with_point

COLUMNS = ("device", "speed", "from", "until")
_SYNONYMS = {"client": "device", "name": "device", "id": "device", "start": "from", "end": "until", "to": "until"}
_REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments", "description")
_SUMMARY = r"((grand|sub) ?)?totals?:?|sum|average|mean"
_TIME_UNIT = r"(?: in)? (ms|s|sec|seconds|min|minutes|h|hours)"


@dataclass
class Device:
    name: str
    speed: float = 1.0
    windows: list[tuple[float, float]] = field(default_factory=list)
    """When it can be reached: in order, and apart from each other."""

    def online_until(self, now: float) -> float | None:
        """None if it is away now."""
        position = bisect(self.windows, (now, math.inf))
        return self.windows[position - 1][1] if position and now < self.windows[position - 1][1] else None


def read_devices(path: Path) -> list[Device]:
    """A device has a row for each stretch in which it can be reached."""
    header, rows, separator = _find_header(path, read_text(path))
    devices: dict[str, Device] = {}
    speeds: dict[str, float] = {}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{path}:{line}: more cells than the header has. Quote a value that holds a separator.")
        if [_column(cell) for cell in cells[: len(header)]] == header or _is_comment(cells):
            continue
        row = _Row(f"{path}:{line}", header, cells, separator)
        device = devices.setdefault(row.name.casefold(), Device(row.name))
        if device.name != row.name:
            raise row.error("device", f"{row.name[:40]!a} is nearly {device.name[:40]!a} above. Spell them alike")
        if (speed := row.read("speed", _speed)) is not None:
            if speeds.setdefault(device.name, speed) != speed:
                raise row.error("speed", f"{device.name[:40]} has the speed {device.speed:g} in a row above")
            device.speed = speed
        start, end = row.read("from", units.seconds) or 0.0, row.read("until", units.seconds)
        if end is not None and end <= start:
            raise row.error("until", "it must be later than `from`")
        device.windows.append((start, math.inf if end is None else end))
    if not devices:
        raise InputError(f"{path}: lists no device. Add a row for each below the header.")
    return [Device(each.name, each.speed, _merged(each.windows)) for each in devices.values()]


class _Row:
    def __init__(self, place: str, header: Sequence[tuple[str, str]], cells: list[str], separator: str) -> None:
        self._place = place
        self._separator = separator
        self._cells = {
            name: cell + unit * cell[-1].isdigit() for (name, unit), cell in zip(header, cells, strict=False) if cell
        }
        if "device" not in self._cells:
            raise self.error("device", "this cell is empty")
        self.name = self._cells["device"]
        if any(unicodedata.category(character) == "Cc" for character in self.name):
            raise self.error("device", f"{self.name[:40]!a} holds a control character. Remove it")
        if re.fullmatch(_SUMMARY, self.name.casefold()):
            raise self.error("device", f"{self.name!r} may sum up the other rows. Delete the row, or rename the device")

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self._place}: {column}: {problem}.")

    def read(self, column: str, parse: Callable[[str], float]) -> float | None:
        try:
            return parse(with_point(self._cells[column], self._separator)) if column in self._cells else None
        except ValueError as error:
            raise self.error(column, str(error)) from None


def _find_header(path: Path, text: str) -> tuple[list[tuple[str, str]], Rows, str]:
    """Each column's meaning and unit, the rows below, and the separator."""
    for separator in separators(text):
        rows = rows_of(path, text, separator)
        for line, cells in islice(rows, TITLE_ROWS):
            header = [_column(cell) for cell in cells]
            names = [name for name, _ in header]
            if "device" in names and len(set(names) & set(COLUMNS)) > 1:
                _check_header(f"{path}:{line}", names)
                return header, rows, separator
    raise InputError(f"{path}:1: found no header. The first row should be {','.join(COLUMNS)}.")


def _check_header(place: str, names: Sequence[str]) -> None:
    """A column that was ignored could be the one that says when a device is away."""
    for position, name in enumerate(names):
        if name and name not in (*COLUMNS, *_REMARKS):
            known = f"{suggestion(name, COLUMNS)} The columns are {', '.join(COLUMNS)}."
            raise InputError(f"{place}: unknown column {name[:40]!r}.{known}")
        if name and name in names[:position]:
            raise InputError(f"{place}: the column {name} is given twice.")


def _column(heading: str) -> tuple[str, str]:
    words = " ".join(re.findall(r"[^\W_]+", heading.casefold()))
    timed = re.fullmatch(f"(from|until|start|end|to){_TIME_UNIT}", words)
    name, unit = timed.groups() if timed else (re.sub(r"^(device|client) (id|name)$", "device", words), "")
    return _SYNONYMS.get(name, name), unit


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") and not re.fullmatch(r"#\s?\d+", cells[0]) and not any(cells[1:])


def _speed(text: str) -> float:
    speed = quantity(text, {"": 1, "x": 1, "%": 0.01}, "a speed. Write 0.5 or 2")
    if not 1 / units.MAX_FACTOR <= speed <= units.MAX_FACTOR:
        raise ValueError("a speed is above 0, and 1 stands for a client that takes `local_work`")
    return speed


def _merged(windows: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(windows):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged
