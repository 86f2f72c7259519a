"""An operation as a scenario file has it: read, and written back."""

from collections.abc import Mapping
from typing import Any

from wireproof_protos.errors import suggestion
from wireproof_protos.plumbing.validation import Keys
from wireproof_simulator.faults.kind import Selection
from wireproof_simulator.kernel.places import Places
from wireproof_simulator.operations.kind import Operation
from wireproof_simulator.operations.kinds import OPERATION_KINDS
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.entries import Entries, selector_entry
from wireproof_simulator.scenario.registry import world_kinds
from wireproof_simulator.sections import Section, parse
from wireproof_simulator.units import Seconds, time_text


class Start(Section):
    at: Seconds


def read_operation(
    entries: Entries, keys: Keys, entry: Mapping[str, Any], sections: Mapping[str, Any], context: Context
) -> Operation:
    document = entries.document
    name, where, written = entries.take_apart(keys, entry, OPERATION_KINDS, ("at",))
    at = parse(document, keys, Start, {"at": written.pop("at")} if "at" in written else {}).at
    if at >= context.scenario.duration:
        raise document.error([*keys, "at"], "this must be before `duration` is over.")
    kind = parse(document, keys, OPERATION_KINDS[name], written)
    if kind.scopes:
        return Operation(at, kind, *entries.selection([*keys, name], where, kind.scopes), written)
    changes = _changes(entries, [*keys, name], where, sections, context)
    return Operation(at, kind, written={name: where}, changes=changes)


def _changes(
    entries: Entries, keys: Keys, given: Any, sections: Mapping[str, Any], context: Context
) -> dict[str, dict[str, Any]]:
    error = entries.document.error
    if not isinstance(given, dict) or not given:
        raise error(keys, "give settings and their new values, as in {prophet.replicas: 5}.")
    live = {name: changing for name in sections if (changing := world_kinds()[name].changing)}
    paths = [f"{name}.{key}" for name, changing in live.items() for key in changing.keys]
    changes: dict[str, dict[str, Any]] = {}
    for outer, inner in given.items():
        for key, value in inner.items() if outer in live and isinstance(inner, dict) else [(None, inner)]:
            here, path = ([*keys, outer, key], f"{outer}.{key}") if key else ([*keys, outer], str(outer))
            if path not in paths:
                choices = f"These can: {', '.join(paths)}." if paths else "Nothing in this scenario can."
                raise error(here, f"this cannot change during a run.{suggestion(path, paths)} {choices}")
            world, _, setting = path.partition(".")
            if setting in changes.setdefault(world, {}):
                raise error(here, f"{path} is given twice.")
            model = world_kinds()[world].section
            parsed = getattr(parse(entries.document, here, model, {setting: value}, inside=1), setting)
            changes[world][setting] = live[world].resolve(sections[world], setting, parsed, here, context)
    return changes


def operation_entry(operation: Operation, places: Places) -> dict[str, Any]:
    kind, selection = operation.kind, Selection(operation.scope, operation.targets)
    selector = {kind.name: selector_entry(selection, places)} if kind.scopes else {}
    return {"at": time_text(operation.at), **selector, **operation.written}
