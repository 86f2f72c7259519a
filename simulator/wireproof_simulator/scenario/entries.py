"""What the entries of `faults` and of `operations` have in common: one kind, its keys, and a selector."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self, TypeVar, get_args

from pydantic import model_validator

from wireproof_protos.errors import suggestion
from wireproof_protos.plumbing.documents import Document
from wireproof_protos.plumbing.validation import Keys
from wireproof_simulator.faults.kind import Scope, Selection
from wireproof_simulator.kernel.places import Places
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.sections import Section, Targets, parse

Kind = TypeVar("Kind", bound=Section)


class Selector(Section):
    machine: Targets = []
    rack: Targets = []
    zone: Targets = []
    service: Targets = []

    @model_validator(mode="after")
    def _has_one_scope(self) -> Self:
        if sum(bool(getattr(self, scope)) for scope in get_args(Scope)) != 1:
            raise ValueError("give exactly one of machine, rack, zone and service, as in {rack: 2}")
        return self


class Entries:
    def __init__(self, document: Document, places: Places, services: Collection[str]) -> None:
        self.document = document
        self._places = places
        self._services = services

    def take_apart(
        self, keys: Keys, entry: Mapping[str, Any], kinds: Mapping[str, type[Kind]], common: Sequence[str]
    ) -> tuple[str, Any, dict[str, Any]]:
        """The name of its kind, what stands under that name, and its other keys: `common` ones and the kind's own."""
        error = self.document.error
        parameters = {key for kind in kinds.values() for key in kind.model_fields}
        for key in entry:
            if key not in (known := [*common, *kinds, *sorted(parameters)]):
                raise error([*keys, key], f"unknown key.{suggestion(str(key), known)}")
        named = [name for name in kinds if entry.get(name) is not None]
        if len(named) != 1:
            raise error(keys, f"give exactly one of {', '.join(kinds)}, as in {next(iter(kinds))}: {{rack: 2}}.")
        [name] = named
        where, fields = entry[name], kinds[name].model_fields
        written = {key: value for key, value in entry.items() if key not in kinds and value is not None}
        if isinstance(where, dict):  # A parameter may stand beside the kind, or beside the selector within it.
            where, movable = dict(where), {*parameters, *common} - {"at", "for", *written}
            written |= {key: where.pop(key) for key in list(where) if key in movable}
        for key in written.keys() - {*fields, *common}:
            owners = ", ".join(name for name, other in kinds.items() if key in other.model_fields)
            raise error(keys, f"`{key}` goes with {owners}, not with {name}.")
        for key, field in fields.items():
            if field.is_required() and key not in written:
                example = f", as in {key}: {field.examples[0]}" if field.examples else ""
                raise error(keys, f"{name} needs `{key}`{example}.")
        return name, where, written

    def selection(self, keys: Keys, data: Any, scopes: Sequence[Scope] = get_args(Scope)) -> Selection:
        selector = parse(self.document, keys, Selector, data)
        scope = next(scope for scope in get_args(Scope) if getattr(selector, scope))
        if scope not in scopes:
            raise self.document.error([*keys, scope], f"{keys[-1]} takes no {scope}. Select by {', '.join(scopes)}.")
        try:
            targets = [
                self._service(each) if scope == "service" else self._places.number(scope, each)
                for each in getattr(selector, scope)
            ]
        except LookupError as error:
            raise self.document.error([*keys, scope], error.args[0]) from None
        return Selection(scope, tuple(dict.fromkeys(targets)))

    def _service(self, name: int | str) -> str:
        services = self._services
        if name in services:
            return str(name)
        if owner := next((key for key, world in world_kinds().items() if name in world.services), None):
            raise LookupError(f"the service {name} needs a `{owner}` section.")
        raise LookupError(
            f"there is no service {name}.{suggestion(str(name), services)} Choose from {', '.join(services)}."
        )


def selector_entry(selection: Selection, places: Places) -> dict[str, Any]:
    targets = [places.text(selection.scope, target) for target in selection.targets]
    return {selection.scope: targets if len(targets) > 1 else targets[0]}
