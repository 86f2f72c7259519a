"""From the content of a plugin's `config` block to the bytes of SetConfig.

A config is JSON data that stands for an HCL agent file. A block is a mapping, repeated blocks are a
list of mappings, each label is one more level of keys, and null leaves an item unset.
"""

import contextlib
import math
import unicodedata
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import msgpack

from wireproof_protos.errors import suggestion
from wireproof_protos.nomad.hcl.evaluate import evaluate_literal, evaluate_template
from wireproof_protos.nomad.hcl.types import as_set, convert, type_of, unify
from wireproof_protos.nomad.hcl.values import Invalid, Undecided, Value, number_text, parse_number, to_string
from wireproof_protos.nomad.schema import REPEATED, Node

Body = Mapping[str, Any]
Keys = tuple[str | int, ...]


class ConfigError(Exception):
    """The agent would not start with this config."""

    def __init__(self, keys: Keys, problem: str, *, panics: bool = False) -> None:
        super().__init__(f"{'.'.join(map(str, keys)) or 'config'}: {problem}")
        self.keys = keys
        self.problem = problem
        self.panics = panics


def encode_config(schema: Node, body: Body) -> bytes:
    """Raises ConfigError, or Undecided if the value rests on an expression that is not evaluated."""
    return pack(decode_config(schema, body))


def decode_config(schema: Node, body: Body, keys: Keys = ()) -> Value:
    """The value that a valid schema makes of a body."""
    known = [reader.name for reader in schema.readers() if reader.name]
    for key in body:
        if key not in known:
            hint = suggestion(key, known) or f" It has {', '.join(known) or 'none'}."
            raise ConfigError((*keys, key), f"the plugin's schema has no such item.{hint}")
    return _decode(schema, body, keys)


def pack(value: Value) -> bytes:
    packed: bytes = msgpack.packb(wire_form(value))
    return packed


def wire_form(value: Value) -> Any:
    """What a MessagePack decoder makes of the packed value."""
    if isinstance(value, dict):
        return {key: wire_form(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(wire_form, value))
    if not isinstance(value, Fraction):
        return value
    if value.denominator == 1:
        return int(value) if -(2**63) <= value < 2**63 else number_text(value)
    return float(value) if abs(value) < 2**53 and float(value) == value else number_text(value)


def _decode(node: Node, body: Body, keys: Keys) -> Value:
    match node.kind:
        case "object":
            return {key: _decode(child, body, keys) for key, child in node.children.items()}
        case "array":
            return [_decode(child, body, keys) for child in node.children.values()]
        case "literal":
            return evaluate_literal(node.source)
        case "default":
            primary = _decode(node.child("primary"), body, keys)
            return _decode(node.child("default"), body, keys) if primary is None else primary
    given, keys = body.get(node.name), (*keys, node.name)
    if node.required and (given is None or (given == [] and node.kind != "Attr")):
        raise ConfigError(keys, "the plugin's schema requires it.")
    with _placed(keys):
        if node.kind == "Attr":
            return _argument(node, given)
        if node.kind == "block_map":
            return _block_map(node, given, keys)
        return _repeated(node, given, keys) if node.kind in REPEATED else _single(node, given, keys)


@contextlib.contextmanager
def _placed(keys: Keys) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise ConfigError(keys, f"{error}.") from None


def _argument(node: Node, given: Any) -> Value:
    if isinstance(given, Mapping) and node.declared_type.kind in ("map", "object"):
        raise Invalid(f"an agent file turns a mapping into a list of one, so it cannot set the type {node.source}")
    return convert(_value(given), node.declared_type)


def _value(given: Any, *, in_list: bool = False) -> Value:
    if isinstance(given, Mapping):
        entries = {to_string(evaluate_template(key)): _value(item) for key, item in given.items()}
        # The agent reads its file as HCL 1, where an object outside a list is a list of one object.
        return entries if in_list else [entries]
    if isinstance(given, list):
        return [_value(item, in_list=True) for item in given]
    if isinstance(given, str):
        return evaluate_template(given)
    if given is None or isinstance(given, bool):
        return given
    if isinstance(given, float) and not math.isfinite(given):
        raise Invalid(f"HCL has no number {given}")
    return parse_number(repr(given))


def _blocks(given: Any, keys: Keys) -> list[tuple[Body, Keys]]:
    if isinstance(given, Mapping):
        return [(given, keys)]
    if given is None or (isinstance(given, list) and all(isinstance(item, Mapping) for item in given)):
        return [(item, (*keys, position)) for position, item in enumerate(given or [])]
    raise ConfigError(keys, "this is a block. Write a mapping, or a list of mappings for several.")


def _single(node: Node, given: Any, keys: Keys) -> Value:
    blocks = _blocks(given, keys)
    if len(blocks) > 1:
        raise Invalid(f"only one such block is allowed, not {len(blocks)}")
    if not blocks:
        return None
    body, keys = blocks[0]
    if node.kind == "block_value":
        return decode_config(node.child("nested"), body, keys)
    entries = {}
    for key, item in body.items():
        with _placed((*keys, key)):
            entries[unicodedata.normalize("NFC", key)] = _argument(node, item)
    if node.declared_type.holds_any:
        types = {str(type_of(value)) for value in entries.values() if value is not None}
        if len(types) > 1:
            raise ConfigError(keys, "values of different types in this block crash the agent.", panics=True)
    return entries


def _repeated(node: Node, given: Any, keys: Keys) -> Value:
    blocks = _blocks(given, keys)
    if len(blocks) < node.min_items:
        raise Invalid(f"at least {node.min_items} such blocks are needed, not {len(blocks)}")
    if 0 < node.max_items < len(blocks):
        raise Invalid(f"at most {node.max_items} such blocks are allowed, not {len(blocks)}")
    values = unify([decode_config(node.child("nested"), *block) for block in blocks])
    return values if node.kind == "block_list" else as_set(values)


def _block_map(node: Node, given: Any, keys: Keys) -> Value:
    with contextlib.suppress(Undecided):
        if node.result_type.holds_any:
            raise ConfigError(keys, "a block_map that holds the type any crashes the agent.", panics=True)
    result: dict[str, Any] = {}
    for labels, body, place in _labelled(given, keys, len(node.labels)):
        level = result
        for label in labels[:-1]:
            level = level.setdefault(label, {})
        if labels[-1] in level:
            raise ConfigError(place, "two blocks have these labels.")
        level[labels[-1]] = decode_config(node.child("nested"), body, place)
    return result


def _labelled(given: Any, keys: Keys, depth: int) -> Iterator[tuple[tuple[str, ...], Body, Keys]]:
    for body, place in _blocks(given, keys):
        if not depth:
            yield (), body, place
            continue
        if not body:
            raise ConfigError(place, "this block needs a label, written as a key.")
        for label, inner in body.items():
            for labels, block, block_place in _labelled(inner, (*place, label), depth - 1):
                yield (unicodedata.normalize("NFC", label), *labels), block, block_place
