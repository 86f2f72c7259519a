"""Configs built from a plugin's own schema.

A plugin acts on its config, so strings are never paths or addresses, and numbers stay small enough
to be counts unless `huge` ones are asked for.
"""

import itertools
from collections.abc import Iterator
from typing import Any

from hypothesis import strategies as st

from wireproof_protos.nomad.audit import audit
from wireproof_protos.nomad.config import Body
from wireproof_protos.nomad.hcl.types import Type
from wireproof_protos.nomad.hcl.values import Undecided
from wireproof_protos.nomad.schema import READING, REPEATED, Node

WORD = "wireproof"
LARGEST_CONFIG = 2_000
"""In items. Required blocks within required blocks multiply, so a short schema can ask for any number."""
MOST_LABELS = 8

# One value for each form on the wire. The first is the plainest, and the second is the likeliest to be misread.
_SAMPLES: dict[str, list[Any]] = {
    "string": [WORD, WORD * 4, "", "wïreproof ✓", WORD * 30],
    "number": [1, 0.1, 1.5, 0, -1, 200, 300, -200, 70_000],
    "bool": [True, False],
    "any": [WORD, 0.1, 1, True, [1, WORD], {WORD: 1}],
}
_HUGE_NUMBERS = [2**32, 2**64]


def plainest(node: Node, *, full: bool = False) -> dict[str, Any]:
    """A body with only what the schema needs, or with one plain value for everything. Raises Undecided."""
    _require_modest(node)
    if node.kind == "default" and any(finding.undecided for finding in audit(node.child("default"))):
        # With the primary set, the value that we cannot work out is not needed.
        return plainest(node.child("primary"), full=True)
    if node.kind not in READING:
        children = [node.child("primary")] if node.kind == "default" else node.children.values()
        return {name: value for child in children for name, value in plainest(child, full=full).items()}
    if not (node.required or node.min_items or (full and _settable(node))):
        return {}
    if node.kind == "Attr":
        return {node.name: _samples(node.declared_type, False)[0]}
    if node.kind == "block_attrs":
        return {node.name: {WORD: _samples(node.declared_type, False)[0]}}
    return {node.name: _as_blocks(node, plainest(node.child("nested"), full=full))}


def one_change_each(node: Node, base: Body, *, kept: Body, huge: bool) -> Iterator[dict[str, Any]]:
    """`base` with one item set to one sample. Every item has a turn before any has its next."""
    columns = [
        [{**base, reader.name: value} for value in _values(reader, huge)] for reader in _free_readers(node, kept)
    ]
    for row in itertools.zip_longest(*columns):
        yield from (body for body in row if body is not None)


def bodies(node: Node, base: Body, *, kept: Body) -> st.SearchStrategy[dict[str, Any]]:
    """`base` with any items set to generated values, apart from those in `kept`."""
    changes = st.fixed_dictionaries({}, optional={r.name: _generated(r) for r in _free_readers(node, kept)})
    return changes.map(lambda changed: {**base, **changed})


def _require_modest(node: Node) -> None:
    if _items_in_full(node) > LARGEST_CONFIG or any(len(each.labels) > MOST_LABELS for each in node.walk()):
        raise Undecided(f"{node.path} asks for over {LARGEST_CONFIG:,} items or {MOST_LABELS} labels")


def _items_in_full(node: Node) -> int:
    within = sum(map(_items_in_full, node.children.values()))
    return 1 + len(node.source) // 20 + max(1, node.min_items) * within


def _free_readers(node: Node, kept: Body) -> list[Node]:
    _require_modest(node)
    return [reader for reader in node.readers() if reader.name not in kept and _settable(reader)]


def _settable(node: Node) -> bool:
    if not node.name or any(finding.undecided for finding in audit(node) if finding.node is node):
        return False
    return not node.source or node.declared_type.kind not in ("map", "object")


def _as_blocks(node: Node, body: Body) -> Any:
    nested: Any = [body] * max(1, node.min_items) if node.kind in REPEATED else body
    for _ in node.labels:
        nested = {WORD: nested}
    return nested


def _values(node: Node, huge: bool) -> list[Any]:
    if node.kind == "Attr":
        return _samples(node.declared_type, huge)
    if node.kind == "block_attrs":
        return [*({WORD: value} for value in _samples(node.declared_type, huge)), {}]
    nested = node.child("nested")
    base = plainest(nested)
    return [_as_blocks(node, body) for body in (base, *one_change_each(nested, base, kept={}, huge=huge))]


def _samples(type_: Type, huge: bool) -> list[Any]:
    if type_.kind in _SAMPLES:
        return _SAMPLES[type_.kind] + _HUGE_NUMBERS * (huge and type_.kind == "number")
    if type_.kind in ("list", "set"):
        return [*([value] for value in _samples(type_.element, huge)), []]
    if type_.kind == "map":
        return [{WORD: value} for value in _samples(type_.element, huge)]
    rows = list(zip(*(_samples(member, huge) for member in type_.members.values()), strict=False)) or [()]
    return [list(row) if type_.kind == "tuple" else dict(zip(type_.members, row, strict=True)) for row in rows]


_NAMES = st.text("abcxyz", min_size=1, max_size=4)
_PRIMITIVES: dict[str, st.SearchStrategy[Any]] = {
    "string": st.text("abcXYZ019_é世", max_size=40),
    "number": st.integers(-300, 300) | st.integers(-9_999, 9_999).map(lambda hundredths: hundredths / 100),
    "bool": st.booleans(),
}


def _generated(node: Node) -> st.SearchStrategy[Any]:
    if node.kind == "Attr":
        return _of_type(node.declared_type)
    if node.kind == "block_attrs":
        return st.dictionaries(_NAMES, _of_type(node.declared_type), max_size=3)
    nested = node.child("nested")
    blocks: st.SearchStrategy[Any] = bodies(nested, plainest(nested), kept={})
    if node.kind in REPEATED:
        most = node.min_items + 3
        return st.lists(blocks, min_size=node.min_items, max_size=min(node.max_items or most, most))
    for _ in node.labels:
        blocks = st.dictionaries(_NAMES, blocks, min_size=1, max_size=2)
    return blocks


def _of_type(type_: Type) -> st.SearchStrategy[Any]:
    members = {key: _of_type(member) for key, member in type_.members.items()}
    match type_.kind:
        case "list" | "set":
            return st.lists(_of_type(type_.element), max_size=3)
        case "map":
            return st.dictionaries(_NAMES, _of_type(type_.element), max_size=3)
        case "tuple":
            return st.tuples(*members.values()).map(list)
        case "object":
            return st.fixed_dictionaries(members)
    return st.one_of(*_PRIMITIVES.values()) if type_.kind == "any" else _PRIMITIVES[type_.kind]
