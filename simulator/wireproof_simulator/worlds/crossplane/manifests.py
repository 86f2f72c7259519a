"""Reads the XR and Composition files of a scenario, and refuses those that the simulated parts cannot serve."""

import copy
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wireproof_protos.crossplane import COMPOSITE_LABEL
from wireproof_protos.plumbing.validation import Keys
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller import files
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.function import fieldpath, spec
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reference.crossplane.objects import merged, text
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.worlds.crossplane.rehearsal import rehearse
from wireproof_simulator.worlds.crossplane.section import Crossplane

BUILT_IN = Path(__file__).with_name("built_in")
MANIFESTS = "crossplane"
"""Their key among what a scenario has loaded."""


@dataclass(frozen=True)
class Manifests:
    composite: Object
    steps: Sequence[Step]
    revisions: Sequence[Sequence[Step] | None]
    """For each edit."""
    cluster: Cluster
    samples: Mapping[str, Object]
    """Ready composed resources, by key."""

    @property
    def pipelines(self) -> list[Sequence[Step]]:
        return [self.steps, *filter(None, self.revisions)]

    def name_of_copy(self, number: int) -> str:
        return f"{text(self.composite, 'metadata', 'name')}-{number}"

    def copy_of_composite(self, number: int) -> Object:
        name = self.name_of_copy(number)
        identity = {"name": name, "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, name)), "labels": {COMPOSITE_LABEL: name}}
        body: Object = merged(self.composite, {"metadata": identity})
        return {key: value for key, value in body.items() if key != "status"}


def edited(composite: Object, fields: Mapping[str, Any]) -> Object:
    """Raises ComposeError if a path does not fit."""
    body = composite | {"spec": copy.deepcopy(composite.get("spec") or {})}
    for path, value in fields.items():
        fieldpath.write(body, fieldpath.parse(path), value)
    return body


def stores_composite(stores: int) -> tuple[Object, list[Step]]:
    composite = edited(files.read_composite(BUILT_IN / "stores.yaml"), {"spec.stores": stores})
    return composite, files.read_composition(BUILT_IN / "stores-composition.yaml", composite, Cluster())


def read_manifests(section: Crossplane, context: Context) -> Manifests:
    def one(key: str) -> Path | None:
        name = getattr(section, key)
        return context.file(["crossplane", key], name) if name is not None else None

    def several(key: str) -> list[Path]:
        return [context.file(["crossplane", key, place], name) for place, name in enumerate(getattr(section, key))]

    if section.xr and not section.composition:
        raise context.error(["crossplane", "xr"], "an XR needs its Composition. Add `composition`.")
    if section.composition and not section.xr:
        raise context.error(["crossplane", "composition"], "a Composition needs an XR to copy. Add `xr`.")
    composite = files.read_composite(one("xr") or BUILT_IN / "app.yaml", one("xrd"))
    cluster = files.read_cluster(
        several("required_resources"), one("required_schemas"), several("function_credentials")
    )

    def steps_of(keys: Keys, name: str) -> list[Step]:
        steps = files.read_composition(context.file(keys, name), composite, cluster)
        _check_inputs(keys, steps, context)
        return steps

    manifests = Manifests(
        composite,
        steps_of(["crossplane", "composition"], section.composition)
        if section.composition
        else files.read_composition(BUILT_IN / "app-composition.yaml", composite, cluster),
        [
            steps_of(["crossplane", "edits", position, "composition"], edit.composition) if edit.composition else None
            for position, edit in enumerate(section.edits)
        ],
        cluster,
        files.read_observed(several("observed_resources")),
    )
    _check_each_version(manifests, section, context)
    return manifests


def _check_inputs(keys: Keys, steps: Sequence[Step], context: Context) -> None:
    for step in steps:
        try:
            spec.parse_input(step.input or {})
        except ComposeError as error:
            problem = f"every step runs on the reference function, which cannot read that of {step.name}: {error}"
            remedy = "It takes the input of function-patch-and-transform, or none."
            raise context.error(keys, f"{problem.rstrip('.')}. {remedy}") from None


def _check_each_version(manifests: Manifests, section: Crossplane, context: Context) -> None:
    """An edit may make the pipeline fail, since that is worth simulating. A status that we lack is no finding."""
    composite, steps = manifests.copy_of_composite(0), manifests.steps
    if failure := _failure(["crossplane", "composition"], composite, steps, manifests, context):
        raise context.error(["crossplane", "composition"], f"it fails even without faults: {failure}.")
    for position, (edit, revision) in enumerate(zip(section.edits, manifests.revisions, strict=True)):
        keys: Keys = ["crossplane", "edits", position]
        for path, value in edit.fields.items():
            if not path.startswith("spec."):
                raise context.error([*keys, "set", path], "only fields under spec can be set, as in spec.size.")
            try:
                composite = edited(composite, {path: value})
            except ComposeError as error:
                raise context.error([*keys, "set", path], f"{error}.") from None
        files.sendable(context.error, composite["spec"] if edit.fields else None, [*keys, "set"], levels=1)
        steps = revision or steps
        _failure(keys, composite, steps, manifests, context)


def _failure(keys: Keys, composite: Object, steps: Sequence[Step], manifests: Manifests, context: Context) -> str:
    end = rehearse(composite, steps, manifests.cluster, manifests.samples)
    if end.waiting_for:
        remedy = "Statuses are made up, unless `observed_resources` gives resources as they look when ready."
        raise context.error(keys, f"the composite would never be ready: {end.waiting_for}. {remedy}")
    return end.failure
