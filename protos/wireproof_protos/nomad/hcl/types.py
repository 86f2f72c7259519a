"""Types, and the conversion of values to them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wireproof_protos.nomad.hcl.values import (
    Invalid,
    Value,
    describe,
    identity,
    kind_of,
    to_bool,
    to_number,
    to_string,
)

PRIMITIVES = ("string", "number", "bool")
COLLECTIONS = ("list", "set", "map")


@dataclass(frozen=True)
class Type:
    kind: str
    members: Mapping[str, "Type"] = field(default_factory=dict)
    """A collection's one element type, a tuple's by position, or an object's by key."""

    @classmethod
    def of(cls, kind: str, members: Iterable["Type"]) -> "Type":
        return cls(kind, {str(position): member for position, member in enumerate(members)})

    @property
    def element(self) -> "Type":
        return self.members["0"]

    @property
    def holds_any(self) -> bool:
        return self.kind == "any" or any(member.holds_any for member in self.members.values())

    def __str__(self) -> str:
        if self.kind == "object":
            return f"object({{{', '.join(f'{key} = {member}' for key, member in self.members.items())}}})"
        if self.kind == "tuple":
            return f"tuple([{', '.join(map(str, self.members.values()))}])"
        return f"{self.kind}({self.element})" if self.members else self.kind


ANY = Type("any")


def type_of(value: Value) -> Type:
    if isinstance(value, list):
        return Type.of("tuple", map(type_of, value))
    if isinstance(value, dict):
        return Type("object", {key: type_of(item) for key, item in value.items()})
    return ANY if value is None else Type(kind_of(value))


def fits(found: Type, wanted: Type) -> bool:
    """Whether a plugin that decodes `wanted` can take `found` unconverted. An object may lack keys."""
    if ANY in (found, wanted):
        return True
    shapes = {"list": "array", "set": "array", "tuple": "array", "object": "map"}
    if shapes.get(found.kind, found.kind) != shapes.get(wanted.kind, wanted.kind):
        return False
    if wanted.kind in COLLECTIONS:
        return all(fits(member, wanted.element) for member in found.members.values())
    if found.kind in COLLECTIONS:
        return all(fits(found.element, member) for member in wanted.members.values())
    return all(key in wanted.members and fits(member, wanted.members[key]) for key, member in found.members.items())


def convert(value: Value, wanted: Type) -> Value:
    """Raises Invalid."""
    if value is None or wanted == ANY:
        return value
    match wanted.kind, value:
        case "string", _:
            return to_string(value)
        case "number", _:
            return to_number(value)
        case "bool", _:
            return to_bool(value)
        case "list" | "set", list(items):
            converted = unify([convert(item, wanted.element) for item in items])
            return converted if wanted.kind == "list" else as_set(converted)
        case "map", dict(entries):
            return dict(zip(entries, unify([convert(v, wanted.element) for v in entries.values()]), strict=True))
        case "tuple", list(items) if len(items) == len(wanted.members):
            return list(map(convert, items, wanted.members.values()))
        case "object", dict(entries) if entries.keys() >= wanted.members.keys():
            return {key: convert(entries[key], member) for key, member in wanted.members.items()}
    raise Invalid(f"{wanted} is needed, and {describe(value)} of this shape cannot become one")


def as_set(values: Iterable[Value]) -> list[Value]:
    distinct = {identity(value): value for value in values}
    return [distinct[key] for key in sorted(distinct)]


def unify(values: Sequence[Value]) -> list[Value]:
    """The values converted to one type, as the members of a collection must be. Raises Invalid."""
    present = [value for value in values if value is not None]
    kinds = set(map(kind_of, present))
    if len(kinds) > 1:
        if "string" not in kinds or not kinds <= set(PRIMITIVES):
            raise Invalid(f"one collection cannot hold values of the kinds {' and '.join(sorted(kinds))}")
        return [None if value is None else to_string(value) for value in values]
    rows: list[dict[Any, Value]] = [dict(enumerate(v)) for v in present if isinstance(v, list)]
    rows += [dict(v) for v in present if isinstance(v, dict)]
    if not rows:
        return list(values)
    _unify_members(rows)
    unified = (list(row.values()) if kinds == {"list"} else row for row in rows)
    return [None if value is None else next(unified) for value in values]


def _unify_members(rows: list[dict[Any, Value]]) -> None:
    """Rows of one shape agree place by place; otherwise all their members need one type."""
    if all(row.keys() == rows[0].keys() for row in rows):
        groups = [[(row, key) for row in rows] for key in rows[0]]
    else:
        groups = [[(row, key) for row in rows for key in row]]
    for places in groups:
        for (row, key), value in zip(places, unify([row[key] for row, key in places]), strict=True):
            row[key] = value
