"""A fault as a scenario file has it: read, and written back."""

import math
from collections.abc import Collection, Mapping
from typing import Any, Self, get_args

from pydantic import Field, model_validator

from wireproof_protos.errors import suggestion
from wireproof_protos.plumbing.documents import Document
from wireproof_protos.plumbing.validation import Keys
from wireproof_simulator.faults.kind import Fault, Scope
from wireproof_simulator.faults.kinds import fault_kinds
from wireproof_simulator.kernel.places import Places
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.sections import Section, Targets, parse
from wireproof_simulator.units import Period, Seconds, time_text


class Timing(Section):
    at: Seconds
    lasts: Period | None = Field(default=None, alias="for")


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


def read_fault(
    document: Document, keys: Keys, entry: Mapping[str, Any], places: Places, services: Collection[str]
) -> Fault:
    kinds = fault_kinds()
    parameters = {key for kind in kinds.values() for key in kind.model_fields}
    for key in entry:
        if key not in (known := ["at", "for", *kinds, *sorted(parameters)]):
            raise document.error([*keys, key], f"unknown key.{suggestion(key, known)}")
    named = [kind for name, kind in kinds.items() if entry.get(name) is not None]
    if len(named) != 1:
        raise document.error(keys, f"give exactly one of {', '.join(kinds)}, as in crash: {{rack: 2}}.")
    [kind] = named
    # A parameter may stand beside the kind, or beside the selector within it.
    where = entry[kind.name]
    written = {key: value for key, value in entry.items() if key in parameters and value is not None}
    if isinstance(where, dict):
        where = dict(where)
        written |= {key: where.pop(key) for key in list(where) if key in parameters and key not in written}
    for key in written.keys() - kind.model_fields.keys():
        owners = " and ".join(name for name, other in kinds.items() if key in other.model_fields)
        raise document.error(keys, f"`{key}` goes with {owners}, not with {kind.name}.")
    for key, field in kind.model_fields.items():
        if field.is_required() and key not in written:
            example = f", as in {key}: {field.examples[0]}" if field.examples else ""
            raise document.error(keys, f"{kind.name} needs `{key}`{example}.")

    timing = parse(document, keys, Timing, {key: entry[key] for key in ("at", "for") if key in entry})
    selector = parse(document, [*keys, kind.name], Selector, where)
    scope = next(scope for scope in get_args(Scope) if getattr(selector, scope))
    try:
        targets = [
            _service(each, services) if scope == "service" else places.number(scope, each)
            for each in getattr(selector, scope)
        ]
    except LookupError as error:
        raise document.error([*keys, kind.name, scope], error.args[0]) from None
    lasts = timing.lasts or math.inf
    return Fault(timing.at, parse(document, keys, kind, written), scope, tuple(dict.fromkeys(targets)), lasts, written)


def _service(name: int | str, services: Collection[str]) -> str:
    if name in services:
        return str(name)
    if owner := next((key for key, world in world_kinds().items() if name in world.services), None):
        raise LookupError(f"the service {name} needs a `{owner}` section.")
    raise LookupError(
        f"there is no service {name}.{suggestion(str(name), services)} Choose from {', '.join(services)}."
    )


def fault_entry(fault: Fault, places: Places) -> dict[str, Any]:
    targets = [places.text(fault.scope, target) for target in fault.targets]
    selector = {fault.scope: targets if len(targets) > 1 else targets[0]}
    healing = {"for": time_text(fault.lasts)} if fault.lasts < math.inf else {}
    return {"at": time_text(fault.at), fault.kind.name: selector, **fault.written, **healing}
