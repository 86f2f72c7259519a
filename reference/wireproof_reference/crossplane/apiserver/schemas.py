"""Holds an object against a structural OpenAPI schema, as the API server does for a custom resource."""

import base64
import ipaddress
import json
import re
from collections.abc import Iterator
from datetime import datetime
from types import UnionType
from typing import Any

import jsonschema

from wireproof_protos.errors import suggestion
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Ground, Keys, Refusal
from wireproof_reference.crossplane.objects import mapping, text

PRESERVES = "x-kubernetes-preserve-unknown-fields"
_EMBEDDED = "x-kubernetes-embedded-resource"
_OF_EVERY_OBJECT = ("apiVersion", "kind", "metadata")
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}
_CONSTRAINTS = (
    *("enum", "pattern", "format", "required", "multipleOf", "allOf", "anyOf", "oneOf", "not"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
)
_KEYWORDS: dict[str, tuple[type | UnionType, str]] = {
    **dict.fromkeys(("properties", "items"), (dict, "a mapping")),
    **dict.fromkeys(("required", "enum", "allOf", "anyOf", "oneOf", "x-kubernetes-validations"), (list, "a list")),
    **dict.fromkeys(("type", "pattern", "format"), (str, "text")),
    **dict.fromkeys((name for name in _CONSTRAINTS if name.startswith("m")), (int | float, "a number")),
}
_FORMATS = jsonschema.FormatChecker(["date", "ipv4", "ipv6"])
for _name, _parse in {
    "byte": lambda text: base64.b64decode(text, validate=True),
    "cidr": ipaddress.ip_interface,
    "date-time": lambda text: datetime.fromisoformat(text.upper()),
}.items():
    _FORMATS.checks(_name, ValueError)(lambda value, parse=_parse: not isinstance(value, str) or parse(value) or True)


def well_formed(schema: Any, keys: Keys = ()) -> Object:
    """Without its empty keywords. Raises ValueError for one that the API server would not take."""
    if not isinstance(schema, dict):
        raise ValueError(f"{key_path(keys)} is no schema")
    kept = {name: value for name, value in schema.items() if value is not None}
    for name, (kind, words) in _KEYWORDS.items():
        if name in kept and not isinstance(kept[name], kind):
            raise ValueError(f"{key_path((*keys, name))} has to be {words}")
    if not all(text(rule, "rule") for rule in kept.get("x-kubernetes-validations", ())):
        raise ValueError(f"each of {key_path((*keys, 'x-kubernetes-validations'))} needs a rule")
    if "properties" in kept:
        kept["properties"] = {name: well_formed(each or {}, (*keys, name)) for name, each in kept["properties"].items()}
    inner = (name for name in ("items", "additionalProperties") if isinstance(kept.get(name), dict))
    return kept | {name: well_formed(kept[name], (*keys, name)) for name in inner}


def schema_of_member(schema: Object, key: str | int) -> Object | None:
    """None for a member that the schema does not describe."""
    if isinstance(key, int):
        return mapping(schema, "items") or None
    if key in (properties := mapping(schema, "properties")):
        return mapping(properties, key)
    others = schema.get("additionalProperties")
    return others if isinstance(others, dict) else {PRESERVES: True} if others else None


def without_nulls(value: Any, schema: Object) -> Any:
    """Outside a server-side apply, the API server drops a null that the schema does not allow."""
    if isinstance(value, list):
        return [without_nulls(item, mapping(schema, "items")) for item in value]
    if not isinstance(value, dict):
        return value
    members = ((key, item, schema_of_member(schema, key)) for key, item in value.items())
    return {
        key: item if member is None else without_nulls(item, member)
        for key, item, member in members
        if item is not None or member is None or member.get("nullable")
    }


def pruned(value: Any, schema: Object) -> Any:
    """Without the fields of objects whose schema has none."""
    if isinstance(value, list):
        return [pruned(item, mapping(schema, "items")) for item in value]
    if not isinstance(value, dict) or not schema:
        return value
    members = {key: (item, schema_of_member(schema, key)) for key, item in value.items()}
    keeps = schema.get(PRESERVES) or schema.get("properties")
    return {
        key: item if member is None or key == "metadata" else pruned(item, member)
        for key, (item, member) in members.items()
        if member is not None or keeps
    }


def violations(value: Any, schema: Object, keys: Keys = ()) -> Iterator[Refusal]:
    """Of an object that has its defaults. CEL rules and the object's own metadata are judged elsewhere."""
    if value is None and schema.get("nullable"):
        return
    if wanted := _other_type(value, schema):
        # The merge of an apply lets these through, and validation then refuses them.
        merges = value is None or "integer or" in wanted or (wanted == "integer" and isinstance(value, float))
        ground = Ground.VALUE if merges else Ground.TYPE
        yield Refusal(ground, keys, f"expected {wanted}, found {_described(value)}", value)
        return
    yield from _broken_constraints(value, schema, keys)
    if schema.get(_EMBEDDED) and not (text(value, "apiVersion") and text(value, "kind")):
        yield Refusal(Ground.VALUE, keys, "it needs an apiVersion and a kind")
    if isinstance(value, list):
        yield from _duplicates(value, schema, keys)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        member = schema_of_member(schema, key)
        if key in _OF_EVERY_OBJECT and (not keys or schema.get(_EMBEDDED)):
            name = mapping(member, "properties", "name")
            if key == "metadata" and name and "name" in mapping(item):
                yield from violations(item["name"], name, (*keys, key, "name"))
        elif member is not None:
            yield from violations(item, member, (*keys, key))
        elif isinstance(key, str) and not schema.get(PRESERVES):
            hint = suggestion(key, mapping(schema, "properties")).replace(" Did", ". Did")
            ground = Ground.UNDECLARED if schema.get("properties") else Ground.PRUNED
            yield Refusal(ground, (*keys, key), f"the schema has no such field{hint}")


def _other_type(value: Any, schema: Object) -> str:
    names = ["integer", "string"] if schema.get("x-kubernetes-int-or-string") else [schema.get("type")]
    known = [name for name in names if isinstance(name, str) and name in _TYPES]
    kind = int if isinstance(value, float) and value.is_integer() else type(value)
    return " or ".join(known) if known and not any(kind in _TYPES[name] for name in known) else ""


def _described(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    return f"{json.dumps(value, ensure_ascii=False):.200}"


def _broken_constraints(value: Any, schema: Object, keys: Keys) -> Iterator[Refusal]:
    if not (constraints := {name: schema[name] for name in _CONSTRAINTS if name in schema}):
        return
    if not _reads_alike(constraints.get("pattern", "")):
        del constraints["pattern"]
    try:
        errors = list(jsonschema.Draft4Validator(constraints, format_checker=_FORMATS).iter_errors(value))
    except re.error:
        return
    for error in errors:
        culprit = None if error.validator == "required" else value
        yield Refusal(Ground.VALUE, (*keys, *error.path), f"{error.message:.300}", culprit)


def _reads_alike(pattern: str) -> bool:
    """Go knows classes of characters that Python refuses, or takes for something else."""
    return not re.search(r"\[:\^?[a-z]+:\]|\\[pPzQ]", pattern)


def _duplicates(items: list[Any], schema: Object, keys: Keys) -> Iterator[Refusal]:
    kind, names = schema.get("x-kubernetes-list-type"), schema.get("x-kubernetes-list-map-keys", [])
    if kind in ("set", "map"):
        identities = [item if kind == "set" else {name: mapping(item).get(name) for name in names} for item in items]
        for position, identity in enumerate(identities):
            if identity in identities[:position]:
                yield Refusal(Ground.TYPE, (*keys, position), f"a second entry for {json.dumps(identity)}", identity)
