"""What must hold in the Crossplane world.

What is desired is read straight from the XR and the Composition, and never from the function or the pipeline.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import Invariant, Violation
from wireproof_simulator.worlds.crossplane.api import Change, Composite
from wireproof_simulator.worlds.crossplane.reconcile import Result

KEPT = Invariant(
    "desired-resources-kept", "No resource is deleted that its XR and Composition still ask for.", loses_data=True
)
SERIAL = Invariant("one-reconcile-per-composite", "No composite is in two reconciles at once.")
READY = Invariant("composites-ready", "Every composite ends up synced, ready and complete.", "convergence")
COLLECTED = Invariant("undesired-resources-collected", "No resource stays that is no longer asked for.", "convergence")
AT_REST = Invariant("composites-at-rest", "Every composite reaches a reconcile that changes nothing.", "convergence")
INVARIANTS = (KEPT, SERIAL, READY, COLLECTED, AT_REST)

_STEP = re.compile(r"\[['\"]?(.+?)['\"]?\]|([^.\[]+)")


class _Seen(NamedTuple):
    """A composite as its reconcile found it."""

    body: Object
    steps: Sequence[Step]
    version: int


class Inspector:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._reconciling: dict[Composite, _Seen] = {}
        self._suspects: dict[Composite, None] = {}
        """Those that have changed since they were last found in order."""

    def changed(self, change: Change, composite: Composite, key: str) -> None:
        self._suspects[composite] = None
        if change is Change.RESOURCE_DELETED:
            # An edit that asks for the resource again may come too late for a reconcile that is under way.
            seen = self._reconciling[composite]
            if key in _asked_for(seen.body, seen.steps, composite):
                self._simulation.violate(KEPT.name, composite.subject, f"{key} was deleted, and it is still asked for")

    def began(self, composite: Composite, waited: float) -> None:
        if composite in self._reconciling:
            self._simulation.violate(SERIAL.name, composite.subject, "a reconcile began while another was under way")
        self._reconciling[composite] = _Seen(composite.body, composite.steps, composite.version)

    def ended(self, composite: Composite, generation: int, result: Result) -> None:
        changed_nothing = self._reconciling.pop(composite).version == composite.version
        if composite in self._suspects and changed_nothing and not _finding(composite):
            del self._suspects[composite]

    def control_plane_crashed(self) -> None:
        self._reconciling.clear()

    def unconverged(self) -> Iterator[Violation]:
        for composite in self._suspects:
            invariant, message = _finding(composite) or (AT_REST, "no reconcile has found it as the last one left it")
            yield Violation(invariant.name, composite.subject, message)


def _finding(composite: Composite) -> tuple[Invariant, str] | None:
    conditions = {each["type"]: each for each in _read(composite.body, "status.conditions") or ()}
    if "Synced" not in conditions:
        return READY, "it has never been reconciled"
    if conditions["Synced"]["status"] != "True":
        return READY, f"its last reconcile failed: {conditions['Synced'].get('message')}"
    asked = _asked_for(composite.body, composite.steps, composite)
    if missing := sorted(asked - composite.resources.keys()):
        return READY, f"{missing[0]} does not exist"
    if conditions["Ready"]["status"] != "True":
        unready = [key for key, resource in composite.resources.items() if not resource.ready]
        return READY, f"{unready[0]} is not ready" if unready else "it is not ready, though all its resources are"
    if left := sorted(key for key in composite.resources.keys() - asked if not key.endswith("-connection-secret")):
        return COLLECTED, f"{left[0]} still exists"
    return None


def _asked_for(body: Object, steps: Sequence[Step], composite: Composite) -> set[str]:
    keys: set[str] = set()
    for template in (template for step in steps for template in (step.input or {}).get("resources", ())):
        name, path = template["name"], template.get("countFromFieldPath")
        if path is None:
            keys.add(name)
        elif isinstance(count := _read(body, path), int | float) and 0 <= count < 1e6:
            keys.update(f"{name}-{number}" for number in range(int(count)))
        else:
            # A count that makes no sense does not ask for anything to go.
            keys.update(key for key in composite.resources if key.startswith(f"{name}-"))
    return keys


def _read(value: Any, path: str) -> Any:
    for bracketed, plain in _STEP.findall(path):
        if isinstance(value, list) and bracketed.isdecimal() and int(bracketed) < len(value):
            value = value[int(bracketed)]
        else:
            value = value.get(bracketed or plain) if isinstance(value, dict) else None
    return value
