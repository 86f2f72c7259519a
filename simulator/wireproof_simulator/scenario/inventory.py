"""A cluster's machines from a CSV file, as spreadsheets save it."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from wireproof_protos.errors import InputError
from wireproof_simulator import units
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario.columns import COLUMNS, REQUIRED, Column, check_header, columns_of, describe
from wireproof_simulator.scenario.hardware import Hardware
from wireproof_simulator.scenario.model import Machines
from wireproof_simulator.scenario.sites import number_sites
from wireproof_simulator.scenario.tables import TITLE_ROWS, read_text, rows_of, separators, with_point
from wireproof_simulator.sections import MAX_MACHINES

Value = TypeVar("Value")


def read_inventory(path: Path, defaults: Machines, hardware: Hardware) -> tuple[list[Site], str]:
    """The machines, and a sentence about the columns that they were read from."""
    header, rows, separator = _find_header(path, read_text(path))
    sites: dict[str, Site] = {}
    spellings: dict[tuple[str, ...], str] = {}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{path}:{line}: more cells than the header has. Quote a value that holds a separator.")
        row = _Row(f"{path}:{line}", header, cells, separator)
        site = row.site(defaults, lambda name: hardware.look_up(name, path.parent))
        if site.name in sites:
            raise row.error("name", f"{site.name} is listed twice")
        _check_spelling(row, site, spellings)
        sites[site.name] = site
        if len(sites) > MAX_MACHINES:
            raise InputError(f"{path}: more than the limit of {MAX_MACHINES:,} machines.")
    if not sites:
        raise InputError(f"{path}: lists no machine. Add a row for each below the header.")
    return number_sites(sites.values()), describe(header)


def _check_spelling(row: "_Row", site: Site, seen: dict[tuple[str, ...], str]) -> None:
    """`West` beside `west` would make one zone two, and the cluster look safer than it is."""
    for column, name, within in (
        ("name", site.name, ""),
        ("zone", site.zone_name, ""),
        ("rack", site.rack_name, site.zone_name),
    ):
        if any(unicodedata.category(character) == "Cc" for character in name):
            raise row.error(column, f"{name[:40]!a} holds a control character. Remove it")
        folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if (first := seen.setdefault((column, within, folded), name)) != name:
            raise row.error(column, f"{name[:40]!a} is nearly {first[:40]!a} above. Spell them alike, or clearly apart")


def _find_header(path: Path, text: str) -> tuple[list[Column], list[tuple[int, list[str]]], str]:
    """The columns, the rows of machines below them, and the separator."""
    for separator in separators(text):
        rows = rows_of(path, text, separator)
        for line, cells in islice(rows, TITLE_ROWS):
            header = columns_of(cells)
            if len({column.meaning for column in header} & set(COLUMNS)) >= 2:
                machines = [row for row in rows if _is_machine(f"{path}:{row[0]}", row[1], header)]
                header = columns_of(cells, [row for _, row in machines])
                check_header(f"{path}:{line}", header)
                return header, machines, separator
    raise InputError(f"{path}:1: found no header. The first row should be {','.join(COLUMNS)}.")


def _is_machine(place: str, cells: list[str], header: list[Column]) -> bool:
    """It is not if it repeats the header, or is a comment. `#1` is a name."""
    filled = {column.meaning: (cell, column) for column, cell in zip(header, cells, strict=False) if cell}
    required = [filled[name] for name in REQUIRED if name in filled]
    if not cells[0].startswith("#") or re.fullmatch(r"#\s?\d+", cells[0]):
        return not required or any(cell.casefold() != column.words for cell, column in required)
    if len(required) == len(REQUIRED):
        raise InputError(f"{place}: {cells[0][:40]!r} could begin a comment or a machine. Delete the row, or its #.")
    return False


class _Row:
    def __init__(self, place: str, header: list[Column], cells: list[str], separator: str) -> None:
        self._place = place
        self._separator = separator
        self._cells = {
            column.meaning: cell + column.unit if cell[-1].isdigit() else cell
            for column, cell in zip(header, cells, strict=False)
            if cell
        }

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self._place}: {column}: {problem}.")

    def site(self, defaults: Machines, look_up: Callable[[str], str]) -> Site:
        for column in REQUIRED:
            if column not in self._cells:
                raise self.error(column, "this cell is empty")
        disk = self._read("disk", lambda text: units.size(with_point(text, self._separator)), defaults.disk)
        used = self._read("used", partial(self._part, disk), None)
        if (free := self._read("free", partial(self._part, disk), None)) is not None:
            used = disk - free
        if not disk:
            raise self.error("disk", "it must be larger than 0")
        hardware = self._read("hardware", look_up, defaults.hardware)
        name, zone, rack = (self._cells[column] for column in REQUIRED)
        return Site(name, zone_name=zone, rack_name=rack, disk=disk, used=used, hardware=hardware)

    def _read(self, column: str, parse: Callable[[str], Value], default: Value) -> Value:
        try:
            return parse(self._cells[column]) if column in self._cells else default
        except ValueError as error:
            raise self.error(column, str(error)) from None

    def _part(self, disk: int, text: str) -> int:
        number = with_point(text, self._separator)
        size = round(disk * units.share(number)) if number.endswith("%") else units.size(number)
        if size > disk > 0:
            raise ValueError(f"{text} is more than the disk holds")
        return size
