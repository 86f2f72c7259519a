"""A cluster's machines from a CSV file, as spreadsheets save it."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from wireproof_protos.errors import InputError, suggestion
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario import units
from wireproof_simulator.scenario.files import read_limited
from wireproof_simulator.scenario.hardware import Hardware
from wireproof_simulator.scenario.model import Machines
from wireproof_simulator.scenario.section import MAX_MACHINES
from wireproof_simulator.scenario.sites import number_sites

COLUMNS = ("name", "zone", "rack", "disk", "used", "hardware")
REQUIRED = COLUMNS[:3]
MAX_BYTES = 8 * 2**20
_TITLE_ROWS = 20

Value = TypeVar("Value")
Rows = Iterator[tuple[int, list[str]]]


def read_inventory(path: Path, defaults: Machines, hardware: Hardware) -> list[Site]:
    header, rows = _find_header(path, _decode(path))
    sites: dict[str, Site] = {}
    spellings: dict[tuple[str, ...], str] = {}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(f"{path}:{line}: more cells than the header has. Quote a value that holds a separator.")
        row = _Row(f"{path}:{line}", header, cells)
        site = row.site(defaults, lambda name: hardware.look_up(name, path.parent))
        if site.name in sites:
            raise row.error("name", f"{site.name} is listed twice")
        _check_spelling(row, site, spellings)
        sites[site.name] = site
        if len(sites) > MAX_MACHINES:
            raise InputError(f"{path}: more than the limit of {MAX_MACHINES:,} machines.")
    if not sites:
        raise InputError(f"{path}: lists no machine. Add a row for each below the header.")
    return number_sites(sites.values())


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


def _decode(path: Path) -> str:
    content = read_limited(path, MAX_BYTES)
    try:
        return content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path}: not text in UTF-8 or UTF-16. Save it as CSV UTF-8.") from None


def _rows(path: Path, text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith(("#", "```")):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: not CSV: {error}.") from None


def _find_header(path: Path, text: str) -> tuple[list[tuple[str, str]], Rows]:
    """Each column's name, with the unit that a heading like `Disk (GiB)` gives; and the rows below."""
    for separator in ",;\t|":
        rows = _rows(path, text, separator)
        for _, (line, cells) in zip(range(_TITLE_ROWS), rows, strict=False):
            header = [_heading(cell) for cell in cells]
            names = [name for name, _ in header]
            if len(set(names) & set(COLUMNS)) >= 2:
                _check_header(f"{path}:{line}", names)
                return header, rows
    raise InputError(f"{path}:1: found no header. The first row should be {','.join(COLUMNS)}.")


def _heading(cell: str) -> tuple[str, str]:
    match = re.fullmatch(r"(disk|used)[\s_(\[]+([kmgtp]?i?b|%)[)\]]?", cell.casefold())
    return (match[1], match[2]) if match else (cell.casefold(), "")


def _check_header(place: str, names: list[str]) -> None:
    """Other columns are ignored, unless one looks like a misspelling of a column that is missing."""
    missing = [column for column in COLUMNS if column not in names]
    for name in names:
        if name in COLUMNS and names.count(name) > 1:
            raise InputError(f"{place}: the column {name} is given twice.")
        if name not in COLUMNS and (hint := suggestion(name, missing)):
            raise InputError(f"{place}: unknown column {name[:40]!r}.{hint}")
    if lacking := [column for column in missing if column in REQUIRED]:
        raise InputError(f"{place}: the header lacks {' and '.join(lacking)}. It needs {', '.join(REQUIRED)}.")


class _Row:
    def __init__(self, place: str, header: list[tuple[str, str]], cells: list[str]) -> None:
        self._place = place
        self._cells = {
            name: cell + unit if cell[-1].isdigit() else cell
            for (name, unit), cell in zip(header, cells, strict=False)
            if cell
        }

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self._place}: {column}: {problem}.")

    def site(self, defaults: Machines, look_up: Callable[[str], str]) -> Site:
        for column in REQUIRED:
            if column not in self._cells:
                raise self.error(column, "this cell is empty")
        disk = self._read("disk", lambda text: units.size(_with_point(text)), defaults.disk)
        used = self._read("used", lambda text: _used(_with_point(text), disk), None)
        if not disk:
            raise self.error("disk", "it must be larger than 0")
        if used is not None and used > disk:
            raise self.error("used", f"{self._cells['used']} is more than the disk holds")
        hardware = self._read("hardware", look_up, defaults.hardware)
        name, zone, rack = (self._cells[column] for column in REQUIRED)
        return Site(name, zone_name=zone, rack_name=rack, disk=disk, used=used, hardware=hardware)

    def _read(self, column: str, parse: Callable[[str], Value], default: Value) -> Value:
        try:
            return parse(self._cells[column]) if column in self._cells else default
        except ValueError as error:
            raise self.error(column, str(error)) from None


def _with_point(text: str) -> str:
    """A decimal comma becomes a point."""
    if re.match(r"[1-9]\d{0,2},\d{3}(?!\d)", text):
        raise ValueError(f"the comma in {text[:40]!r} could mark thousands or decimals. Leave it out, or use a point")
    return text.replace(",", ".")


def _used(text: str, disk: int) -> int:
    return round(disk * units.share(text)) if text.endswith("%") else units.size(text)
