"""Accepts or refuses one object."""

from collections.abc import Callable, Mapping

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.kinds import Kind, is_built_in, kind_in, usual_scope
from wireproof_reference.crossplane.apiserver.metadata import PLAIN_DATA, data_refusals, metadata_refusals
from wireproof_reference.crossplane.apiserver.refusals import Ground, Refusal
from wireproof_reference.crossplane.apiserver.rules import Rules
from wireproof_reference.crossplane.apiserver.schemas import pruned, violations, without_nulls
from wireproof_reference.crossplane.caller.openapi import with_defaults
from wireproof_reference.crossplane.objects import group_and_kind, text


class ApiServer:
    def __init__(
        self, definition_of: Callable[[str, str], Object | None], schemas: Mapping[tuple[str, str], Object]
    ) -> None:
        """`definition_of` finds the CRD or XRD of a group and kind. `schemas` are by apiVersion and kind."""
        self.rules = Rules()
        self._definition_of = definition_of
        self._schemas = schemas
        self._kinds: dict[tuple[str, str], Kind] = {}

    def kind_of(self, body: Object) -> Kind:
        key = text(body, "apiVersion"), text(body, "kind")
        if key not in self._kinds:
            if definition := self._definition_of(*group_and_kind(body)):
                self._kinds[key] = kind_in(definition, *key)
            else:
                schema = PLAIN_DATA.get(key[1]) if key[0] == "v1" else None
                self._kinds[key] = Kind(schema or self._schemas.get(key), usual_scope(*group_and_kind(body)))
        return self._kinds[key]

    def stored(self, body: Object) -> Object:
        """With its defaults, and without what is dropped."""
        if (schema := self.kind_of(body).schema) is None:
            return body
        result: Object = pruned(self.defaulted(without_nulls(body, schema)), schema)
        return result

    def defaulted(self, body: Object) -> Object:
        schema = self.kind_of(body).schema or {}
        # A built-in kind is decoded into a Go type, which takes a null for absent and has defaults of its own.
        built_in = is_built_in(group_and_kind(body)[0])
        result: Object = without_nulls(body, schema) if built_in else with_defaults(body, schema)
        return result

    def refusals(self, body: Object, old: Object | None = None) -> list[Refusal]:
        """Of a server-side apply, as Crossplane sends it. `old` is the object as it is stored, if it exists."""
        return [each for each in self._faults(body, old) if each.ground is not Ground.PRUNED]

    def refusals_of_kubectl(self, body: Object, old: Object | None = None) -> list[Refusal]:
        """`kubectl apply` has nulls dropped, and any unknown field refused."""
        return self._faults(without_nulls(body, self.kind_of(body).schema or {}), old)

    def dropped(self, body: Object) -> list[Refusal]:
        """What a server-side apply loses without an error."""
        schema = self.kind_of(body).schema
        return [each for each in violations(body, schema) if each.ground is Ground.PRUNED] if schema else []

    def _faults(self, body: Object, old: Object | None) -> list[Refusal]:
        kind, found = self.kind_of(body), list(metadata_refusals(body))
        if kind.namespaced and not text(body, "metadata", "namespace"):
            found.append(Refusal(Ground.SCOPE, ("metadata",), f"the kind {body['kind']} needs a namespace"))
        if kind.schema is None:
            unserved = f"{body['apiVersion']} is not served. Its definition has {', '.join(kind.served)}"
            return [*found, Refusal(Ground.UNDECLARED, ("apiVersion",), unserved)] if kind.served else found
        found += (broken := list(violations(self.defaulted(body), kind.schema)))
        if all(each.ground is Ground.PRUNED for each in broken):
            found += self.rules.broken(self.stored(body), old, kind.schema)
            if body["apiVersion"] == "v1" and body["kind"] in PLAIN_DATA:
                found += data_refusals(body)
        return found
