"""What a scenario can say, and what a simulation reports.

Names, types and defaults come from the code. A column headed Meaning is written in the page itself, and is kept.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator
from pydantic.fields import FieldInfo

from tables import as_text, code, markdown_table
from wireproof_simulator import units
from wireproof_simulator.faults.kinds import BUILT_IN
from wireproof_simulator.kernel.findings import figures_of
from wireproof_simulator.operations.kinds import OPERATION_KINDS
from wireproof_simulator.running import Running
from wireproof_simulator.scenario.load import built_in_scenarios, load_scenario
from wireproof_simulator.scenario.model import Scenario
from wireproof_simulator.scenario.registry import world_kinds

UNEXPLAINED = "(unexplained)"

_QUANTITIES = {
    units.seconds: "time",
    units.signed_seconds: "time",
    units.size: "size",
    units.rate: "rate",
    units.per_second: "rate",
    units.fraction: "share",
    units.factor: "factor",
}
_PLAIN = {str: "text", float: "number", int: "integer", bool: "true or false"}
_OWN_TABLES = ("machines", "network", "chaos")

# A world names some figures and invariants only if the scenario gives it the occasion.
_EVERYTHING = """
duration: 1m
machines: {count: 4}
nomad: {tasks: {count: 1, cores: 1, work: 1m}}
prophet: {stores: 3, shards: 1, writes: {rate: 1KiB/s}, reads: {rate: 1/s}}
coala: {clients: 1, target_accuracy: 50%, aggregation: "own.py:aggregate"}
crossplane: {composites: 1, scale_stores: [{at: 1s, to: 4}]}
operations:
  - {at: 1s, drain: {machine: 0}}
  - {at: 1s, rolling_restart: {machine: 1}, down: 1s}
"""


def keys(section: str, earlier: str) -> str:
    if section == "the top level":
        rows = [row for row in _key_rows(Scenario) if row[0].strip("`").partition(".")[0] not in _OWN_TABLES]
    elif section in _OWN_TABLES:
        rows = [row for row in _key_rows(Scenario) if row[0].startswith(f"`{section}.")]
    else:
        rows = list(_key_rows(world_kinds()[section].section, f"{section}."))
    return _explained(("Key", "Type", "Default"), rows, earlier)


def kinds(family: str, earlier: str) -> str:
    chosen: dict[str, Iterable[Any]] = {"faults": BUILT_IN, "operations": OPERATION_KINDS.values()}
    rows = [(f"`{kind.name}`", ", ".join(kind.scopes), _own_keys(kind)) for kind in chosen[family]]
    return _explained(("Kind", "Selects by", "Its own keys"), rows, earlier)


def figures(_simulator: str, earlier: str) -> str:
    rows = [(f"`{each.name}`", each.world, each.unit) for each in figures_of(_everything().worlds)]
    return _explained(("Figure", "World", "Unit"), rows, earlier)


def invariants(_simulator: str, _earlier: str) -> str:
    rows = [
        (f"`{each.name}`", name, "always" if each.kind == "safety" else "at the end", as_text(each.text))
        for name, world in _everything().worlds.items()
        for each in world.invariants
    ]
    return markdown_table(("Invariant", "World", "Checked", "What must hold"), rows)


def defects(_simulator: str, _earlier: str) -> str:
    # Not those of a world that another package has installed.
    own = (each for name, kind in world_kinds().items() if name in _everything().worlds for each in kind.defects)
    rows = [(f"`{each.name}`", as_text(each.summary), code(each.breaks)) for each in own]
    return markdown_table(("Defect", "The mistake", "Breaks"), rows)


def scenarios(_simulator: str, _earlier: str) -> str:
    rows = [(f"`{name}`", load_scenario(path).scenario.description) for name, path in built_in_scenarios().items()]
    return markdown_table(("Scenario", "What happens"), rows)


@cache
def _everything() -> Running:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "own.py").write_text("def aggregate(previous, updates): ...")
        (scenario := Path(folder, "everything.yaml")).write_text(_EVERYTHING)
        return Running(load_scenario(scenario), seed=1)


def _explained(columns: Sequence[str], rows: Iterable[Sequence[str]], earlier: str) -> str:
    meanings = dict(re.findall(r"^\| (`.+?`) \|(?:.*\|)? (.+) \|$", earlier, re.MULTILINE))
    return markdown_table((*columns, "Meaning"), [(*row, meanings.get(row[0], UNEXPLAINED)) for row in rows])


def _key_rows(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str, str]]:
    for name, field in model.model_fields.items():
        key, parts = prefix + (field.alias or name), _parts(field)
        inner = next((each for each in parts if isinstance(each, type) and issubclass(each, BaseModel)), None)
        if inner:
            step = "[]" if list in parts else ".NAME" if dict in parts else ""
            yield from _key_rows(inner, f"{key}{step}.")
        else:
            yield f"`{key}`", _type(parts), _default(field)


def _own_keys(kind: type[BaseModel]) -> str:
    fields = kind.model_fields.items()
    return ", ".join(f"`{name}`" + ("" if f.is_required() else f" (default {_default(f)})") for name, f in fields)


def _parts(field: FieldInfo) -> list[Any]:
    """All that its annotation is made of: types, the values of literals, and the functions that read it."""

    def within(part: Any) -> Iterator[Any]:
        if get_origin(part) is Literal:
            yield get_args(part)
            return
        yield part.func if isinstance(part, BeforeValidator) else get_origin(part) or part
        for each in get_args(part):
            yield from within(each)

    return [part for each in (field.annotation, *field.metadata) for part in within(each)]


def _quantity(parts: Sequence[Any]) -> Any:
    return next((reader for reader in _QUANTITIES if reader in parts), None)


def _type(parts: Sequence[Any]) -> str:
    if list in parts or dict in parts:
        return "list" if list in parts else "mapping"
    if choices := next((part for part in parts if isinstance(part, tuple)), None):
        return "choice" if choices[1:] else "text"
    return _QUANTITIES.get(_quantity(parts)) or next(name for kind, name in _PLAIN.items() if kind in parts)


def _default(field: FieldInfo) -> str:
    value, reader = field.default, _quantity(_parts(field))
    if field.is_required():
        return "required"
    # A value that the key itself would refuse stands for one that is worked out.
    is_refused = any(value is not None and hasattr(each, "ge") and value < each.ge for each in field.metadata)
    if value in (None, "", [], {}) or is_refused:
        return ""
    if isinstance(value, list):
        return code(value)
    if reader and value:
        return f"`{_as_written(value, reader)}`"
    return f"`{value:g}`" if isinstance(value, float) else f"`{str(value).lower()}`"


def _as_written(value: float, reader: Any) -> str:
    """In the largest unit that makes it a small whole number."""
    spellings = []
    for unit in ("h", "m", "s", "ms", "TiB", "GiB", "MiB", "MB/s", "Gbit/s", "%", "x"):
        try:
            spellings.append(f"{value / reader(f'1{unit}'):g}{unit}")
        except ValueError:
            continue
    return next((each for each in spellings if re.fullmatch(r"\d{1,3}[^\d.e]+", each)), spellings[-1])
