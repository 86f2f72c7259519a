"""Small changes to an XR that its XRD allows."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wireproof_conformance.composition.inputs.scenario import Scenario
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Keys
from wireproof_reference.crossplane.apiserver.schemas import schema_of_member
from wireproof_reference.crossplane.objects import mapping, merged

REMOVED = object()
_CROSSPLANES_OWN = (
    "crossplane",
    "composition",
    "composite",
    "resourceRef",
    "claimRef",
    "writeConnection",
    "publishConn",
)


@dataclass(frozen=True)
class Edit:
    title: str
    example: Object
    any_text: bool = False


def allowed_edits(scenario: Scenario) -> list[Edit]:
    """The first only adds a label."""
    example = scenario.api.stored(scenario.example)
    schema = mapping(scenario.api.kind_of(example).schema, "properties", "spec")
    edits = [Edit("the XR gets a label", merged(example, {"metadata": {"labels": {"example.org/edited": "yes"}}}))]
    spec = {key: value for key, value in mapping(example, "spec").items() if not key.startswith(_CROSSPLANES_OWN)}
    for keys, value, words, any_text in _changes(spec, schema, ("spec",)):
        edited = with_value(example, keys, value)
        if scenario.api.stored(edited) != example and not scenario.refusals(edited, example):
            edits.append(Edit(f"{key_path(keys)} {words}", edited, any_text))
    return edits


def _changes(value: Any, schema: Object, keys: Keys) -> Iterator[tuple[Keys, Any, str, bool]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key in mapping(schema, "properties"):
                yield (*keys, key), REMOVED, "is removed", False
            yield from _changes(item, schema_of_member(schema, key) or {}, (*keys, key))
    elif isinstance(value, list):
        if value[1:]:
            yield keys, value[1:], "loses its first item", False
        if value:
            yield from _changes(value[0], mapping(schema, "items"), (*keys, 0))
    elif choices := schema.get("enum"):
        yield from ((keys, other, f"becomes {other}", False) for other in choices[:4] if other != value)
    elif isinstance(value, bool):
        yield keys, not value, f"becomes {str(not value).lower()}", False
    elif isinstance(value, int):
        yield keys, value + 1, f"becomes {value + 1}", True
    elif isinstance(value, str):
        yield keys, another_text(value), "changes", True


def another_text(value: str) -> str:
    """With another last letter or digit, so that it most likely fits the same pattern."""
    for position in reversed(range(len(value))):
        for first, second in ("ab", "AB", "12"):
            character = value[position]
            if (
                character.isascii()
                and character.isalnum()
                and (character.isdigit(), character.isupper()) == (first.isdigit(), first.isupper())
            ):
                return f"{value[:position]}{second if character == first else first}{value[position + 1 :]}"
    return f"{value}a"


def with_value(body: Object, keys: Keys, value: Any) -> Object:
    holder = edited = copy.deepcopy(body)
    for key in keys[:-1]:
        holder = holder[key]  # type: ignore[index]
    if value is REMOVED:
        del holder[keys[-1]]  # type: ignore[arg-type]
    else:
        holder[keys[-1]] = value  # type: ignore[index]
    return edited
