"""CSV files, as spreadsheets save them."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from wireproof_protos.errors import InputError
from wireproof_simulator.scenario.files import read_limited

MAX_BYTES = 8 * 2**20
TITLE_ROWS = 20
"""May stand above the header."""

Rows = Iterator[tuple[int, list[str]]]


def read_text(path: Path) -> str:
    content = read_limited(path, MAX_BYTES)
    try:
        text = content.decode("utf-16" if content[:2] in (codecs.BOM_LE, codecs.BOM_BE) else "utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path}: not text in UTF-8 or UTF-16. Save it as CSV UTF-8.") from None
    return unicodedata.normalize("NFC", text)


def separators(text: str) -> list[str]:
    """The likeliest first."""
    return sorted(",;\t|", key=text.count, reverse=True)


def rows_of(path: Path, text: str, separator: str) -> Rows:
    """Each with the line on which it begins. A quote that is never closed swallows the empty row that is added."""
    reader = csv.reader(
        io.StringIO(f"{text}\n{separator * 1000}", newline=""), delimiter=separator, skipinitialspace=True
    )
    line = 1
    try:
        for row in reader:
            later_lines = ((position, later) for position, cell in enumerate(row) for later in cell.splitlines()[1:])
            if any(later.count(separator) >= max(2, position) for position, later in later_lines):
                raise InputError(f"{path}:{line}: a quote is not closed, so the rows below it would be lost.")
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("```"):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: not CSV: {error}.") from None


def with_point(text: str, separator: str) -> str:
    """A decimal comma becomes a point. Where commas do not separate the cells, a point may mark thousands."""
    match = re.match(r"[1-9]\d{0,2}([,.])\d{3}(?!\d)", text)
    if match and not text.endswith("%") and (match[1] == "," or separator != ","):
        mark = "comma" if match[1] == "," else "point"
        remedy = "Leave it out, or write more or fewer than three decimals"
        raise ValueError(f"the {mark} in {text[:40]!r} could mark thousands or decimals. {remedy}")
    return text.replace(",", ".")
