"""Which column of an inventory holds what."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wireproof_protos.errors import InputError, suggestion

COLUMNS = ("name", "zone", "rack", "disk", "used", "hardware")
REQUIRED = COLUMNS[:3]

_SPACE = r"((disk|storage) ?)?((space|size|capacity) ?)?"
_SYNONYMS = {
    "name": r"(host|machine|server|node) ?(name)?",
    "zone": r"(availability )?zone( name| id)?|az",
    "rack": r"rack (name|id|no|number)",
    "disk": r"(total )?((disk|storage) ?(size|space|capacity|total)?|capacity|size|space)",
    "used": rf"{_SPACE}(used|usage|use|in use|utili[sz]ation) ?{_SPACE}",
    "free": rf"{_SPACE}(free|available|avail) ?{_SPACE}",
}
_UNIT = r"[kmgtp]?i?b|%"
_OTHER_RESOURCES = {"ram", "mem", "memory", "cpu", "gpu", "vram", "swap", "cache"}


class Column(NamedTuple):
    heading: str
    words: str
    """Of the heading, without case, punctuation and the unit."""
    unit: str
    meaning: str = ""
    """One of COLUMNS, or `free`, or nothing for a column that is ignored."""
    amount: str = ""
    """The first of its cells that holds a size, a share or a number."""


def columns_of(cells: Sequence[str], rows: Sequence[Sequence[str]] = ()) -> list[Column]:
    """A heading that is one of our own names wins over one that only means the same."""
    columns = [_column(cell, [row[n] for row in rows if any(row[n : n + 1])]) for n, cell in enumerate(cells)]
    exact = {column.words for column in columns if column.words == column.meaning}
    if any(column.meaning == "used" for column in columns):
        exact.add("free")
    is_outranked = [
        each.meaning in exact and (each.words != each.meaning or each.meaning == "free") for each in columns
    ]
    return [each._replace(meaning="") if drop else each for each, drop in zip(columns, is_outranked, strict=True)]


def _column(heading: str, cells: Sequence[str]) -> Column:
    text = re.sub(r"\b(percent(age)?|pct)\b", "%", heading.casefold().replace("_", " "))
    tokens = re.findall(r"[^\W_]+|%", text)
    unit = next((token for token in tokens if re.fullmatch(_UNIT, token)), "")
    words = " ".join(token for token in tokens if token != unit).removesuffix(" in")
    meanings = (name for name, pattern in _SYNONYMS.items() if re.fullmatch(pattern, words))
    meaning = words if words in COLUMNS else next(meanings, "")
    amount = next((cell for cell in cells if re.fullmatch(rf"\d[\d.,\s]*({_UNIT})?", cell.casefold())), "")
    if meaning in ("disk", "used", "free") and words not in COLUMNS and cells and not amount:
        meaning = ""  # Such as a Size of 2U, or a Storage of ssd.
    # As in the output of df on BSD.
    return Column(heading, words, unit, "used" if meaning == "disk" and unit == "%" else meaning, amount)


def check_header(place: str, columns: Sequence[Column]) -> None:
    """Other columns are ignored, unless one may well be a column that is missing."""
    meanings = [column.meaning for column in columns]
    missing = [name for name in COLUMNS if name not in meanings and not (name == "used" and "free" in meanings)]
    for position, column in enumerate(columns):
        shown = repr(column.heading[:40])
        if column.meaning in meanings[:position] and column.meaning:
            first = columns[meanings.index(column.meaning)].heading[:40]
            raise InputError(f"{place}: the column {column.meaning} is given twice, as {first!r} and {shown}.")
        if not column.meaning:
            if hint := suggestion(column.words, missing):
                raise InputError(f"{place}: unknown column {shown}.{hint}")
            if (name := _may_be(column)) in missing:
                remedy = f"If it is, call it {name}. If not, add an empty column {name}."
                raise InputError(f"{place}: the column {shown} may be what we call {name}. {remedy}")
    if lacking := [name for name in missing if name in REQUIRED]:
        raise InputError(f"{place}: the header lacks {' and '.join(lacking)}. It needs {', '.join(REQUIRED)}.")


def _may_be(column: Column) -> str:
    if not column.amount or _OTHER_RESOURCES.intersection(column.words.split()):
        return ""
    unit = re.sub(r"[\d.,\s]", "", column.amount) or column.unit
    if unit == "%" or re.search(r"\b(used|usage|free|occupied|full)\b", column.words):
        return "used"
    return "disk" if unit or re.search(r"\b(capacity|size)\b", column.words) else ""


def describe(columns: Sequence[Column]) -> str:
    read = [
        each.meaning + f" (from {each.heading[:40]!r})" * (each.heading.casefold() != each.meaning)
        for each in columns
        if each.meaning
    ]
    ignored = [repr(each.heading[:40]) for each in columns if each.heading and not each.meaning]
    return f"read the columns {', '.join(read)}" + (f"; ignored {', '.join(ignored)}." if ignored else ".")
