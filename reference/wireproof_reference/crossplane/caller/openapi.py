"""OpenAPI schemas: finding them by kind, and applying their defaults."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import dig, mapping, text

_REFERENCE_PREFIX = "#/components/schemas/"


class Schemas(Mapping[tuple[str, str], Object]):
    """Schemas by apiVersion and kind. References are inlined on look-up, as a whole API is large."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, str], tuple[Object, str]] = {}

    def add(self, document: Object) -> None:
        components = mapping(document, "components", "schemas")
        for name, schema in components.items():
            kinds = dig(schema, "x-kubernetes-group-version-kind")
            for kind in kinds if isinstance(kinds, list) else [kinds] if kinds else []:
                api_version = f"{text(kind, 'group')}/{text(kind, 'version')}".removeprefix("/")
                self._places[api_version, text(kind, "kind")] = components, name

    def __getitem__(self, key: tuple[str, str]) -> Object:
        components, name = self._places[key]
        inlined: Object = _inlined(components[name], components, (name,))
        return inlined

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def _inlined(value: Any, components: Object, within: tuple[str, ...]) -> Any:
    if isinstance(value, list):
        return [_inlined(item, components, within) for item in value]
    if not isinstance(value, dict):
        return value
    rest = dict(value)
    # Kubernetes wraps a reference in allOf so that it can carry a description.
    if isinstance(wrapped := rest.get("allOf"), list) and len(wrapped) == 1 and text(wrapped[0], "$ref"):
        rest["$ref"] = rest.pop("allOf")[0]["$ref"]
    if not text(rest, "$ref"):
        return {key: _inlined(item, components, within) for key, item in rest.items()}
    name = rest.pop("$ref").removeprefix(_REFERENCE_PREFIX)
    if name in within or name not in components:
        return {"type": "object"}
    return _inlined(mapping(components, name) | rest, components, (*within, name))


def with_defaults(value: Any, schema: Object) -> Any:
    """As the API server fills them in: only inside objects that are there, or are defaults themselves."""
    if isinstance(value, list):
        return [with_defaults(item, mapping(schema, "items")) for item in value]
    if not isinstance(value, dict):
        return value
    properties, filled = mapping(schema, "properties"), dict(value)
    for name in properties:
        member = mapping(properties, name)
        absent = name not in filled or (filled[name] is None and not member.get("nullable"))
        if absent and "default" in member:
            filled[name] = copy.deepcopy(member["default"])
    others = mapping(schema, "additionalProperties")
    return {name: with_defaults(item, mapping(properties, name) or others) for name, item in filled.items()}
