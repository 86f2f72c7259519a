"""A fault as a scenario file has it: read, and written back."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from wireproof_protos.plumbing.validation import Keys
from wireproof_simulator.faults.kind import Fault, Selection
from wireproof_simulator.faults.kinds import fault_kinds
from wireproof_simulator.kernel.places import Places
from wireproof_simulator.scenario.entries import Entries, selector_entry
from wireproof_simulator.sections import Section, parse
from wireproof_simulator.units import Period, Seconds, time_text


class Timing(Section):
    at: Seconds
    lasts: Period | None = Field(default=None, alias="for")


def read_fault(entries: Entries, keys: Keys, entry: Mapping[str, Any]) -> Fault:
    document, kinds = entries.document, fault_kinds()
    name, where, written = entries.take_apart(keys, entry, kinds, ("at", "for", "from"))
    kind, others = kinds[name], None
    timing = parse(document, keys, Timing, {key: written.pop(key) for key in ("at", "for") if key in written})
    scope, targets = entries.selection([*keys, name], where, kind.scopes)
    if "from" in written:
        if not kind.has_other_side:
            owners = " and ".join(name for name, other in kinds.items() if other.has_other_side)
            raise document.error(keys, f"`from` goes with {owners}, not with {name}.")
        others = entries.selection([*keys, "from"], written.pop("from"))
    lasts = timing.lasts or kind.lasts
    return Fault(timing.at, parse(document, keys, kind, written), scope, targets, lasts, written, others)


def fault_entry(fault: Fault, places: Places) -> dict[str, Any]:
    selector = selector_entry(Selection(fault.scope, fault.targets), places)
    others = {"from": selector_entry(fault.others, places)} if fault.others else {}
    healing = {"for": time_text(fault.lasts)} if fault.lasts < math.inf else {}
    return {"at": time_text(fault.at), fault.kind.name: selector, **others, **fault.written, **healing}
