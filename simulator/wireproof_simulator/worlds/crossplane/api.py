"""The API server: composites and their composed resources. It is durable, and no fault reaches it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.caller.statuses import Stage, as_observed
from wireproof_reference.crossplane.objects import condition_status
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.crossplane.memo import Memo


class Change(StrEnum):
    CREATED = "composite-created"
    EDITED = "composite-edited"
    STATUS = "composite-status"
    RESOURCE_CREATED = "resource-created"
    RESOURCE_UPDATED = "resource-updated"
    RESOURCE_READY = "resource-ready"
    RESOURCE_DELETED = "resource-deleted"


@dataclass(eq=False, slots=True)
class Resource:
    applied: Object
    """What Crossplane wrote."""
    body: Object
    """With what the API server and the provider added."""
    ready: bool = False


@dataclass(eq=False, slots=True)
class Composite:
    """A body is replaced and never changed, so whoever holds one has a snapshot."""

    number: int
    subject: str
    body: Object
    """Copies that are alike share their bodies, which bear the name of the first."""
    steps: Sequence[Step]
    samples: Mapping[str, Object]
    memo: Memo
    resources: dict[str, Resource] = field(default_factory=dict)
    generation: int = 0
    """Rises with each edit."""
    version: int = 0
    """Rises with each change to it or to one of its resources."""


Watcher = Callable[[Change, Composite, str], object]
"""Also gets the key of the resource, if the change is to one."""


class ApiServer:
    def __init__(self, simulation: Simulation) -> None:
        self.composites: list[Composite] = []
        self.watchers: list[Watcher] = []
        self._simulation = simulation

    def create(
        self,
        name: str,
        body: Object,
        steps: Sequence[Step],
        samples: Mapping[str, Object],
        existing: Mapping[str, Object],
        memo: Memo,
    ) -> Composite:
        """`existing` are resources that are applied and ready from the start."""
        composite = Composite(len(self.composites), f"composite {name}", body, steps, samples, memo)
        for key, applied in existing.items():
            composite.resources[key] = Resource(applied, as_observed(applied, Stage.READY, None), ready=True)
        self.composites.append(composite)
        self._changed(Change.CREATED, composite)
        return composite

    def edit(self, composite: Composite, body: Object, steps: Sequence[Step]) -> None:
        if body != composite.body or steps is not composite.steps:
            composite.body, composite.steps = body, steps
            composite.generation += 1
            self._changed(Change.EDITED, composite, "", f"generation {composite.generation}")

    def write_status(self, composite: Composite, status: Object) -> None:
        if status != composite.body.get("status"):
            body = composite.body = composite.memo.body(_with_status, composite.body, status)
            conditions = (f"{kind}={condition_status(body, kind)}" for kind in ("Synced", "Ready"))
            self._changed(Change.STATUS, composite, "", *conditions)

    def apply(self, composite: Composite, key: str, applied: Object) -> None:
        resource = composite.resources.get(key)
        stage = Stage.READY if resource and resource.ready else Stage.CREATED
        body = composite.memo.body(as_observed, applied, stage, composite.samples.get(key))
        if resource:
            resource.applied, resource.body = applied, body
        else:
            composite.resources[key] = Resource(applied, body)
        self._changed(Change.RESOURCE_UPDATED if resource else Change.RESOURCE_CREATED, composite, key, key)

    def mark_ready(self, composite: Composite, key: str) -> None:
        resource = composite.resources[key]
        resource.ready = True
        resource.body = composite.memo.body(as_observed, resource.applied, Stage.READY, composite.samples.get(key))
        self._changed(Change.RESOURCE_READY, composite, key, key)

    def delete(self, composite: Composite, key: str) -> None:
        del composite.resources[key]
        self._changed(Change.RESOURCE_DELETED, composite, key, key)

    def _changed(self, change: Change, composite: Composite, key: str = "", *details: str) -> None:
        composite.version += 1
        self._simulation.record(change.value, composite.subject, *details)
        for watcher in self.watchers:
            watcher(change, composite, key)


def _with_status(body: Object, status: Object) -> Object:
    return body | {"status": status}
