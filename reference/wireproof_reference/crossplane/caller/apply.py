"""What Crossplane observes before a pipeline run, and what it writes after one."""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from wireproof_protos.crossplane import CLAIM_LABELS, COMPOSITE_LABEL, RESERVED_CONDITIONS, RESOURCE_NAME_ANNOTATION
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, from_struct, to_struct
from wireproof_reference.crossplane.caller.composites import is_modern
from wireproof_reference.crossplane.caller.pipeline import Fault, Outcome
from wireproof_reference.crossplane.objects import conditions, dig, group_and_kind, mapping, merged, text

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_LABEL}(\.{_LABEL})*")
_RBAC_KINDS = ("Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding")
_UNDETERMINED = "A fatal error occurred before the status of this condition could be determined."
_STATUS_WORDS = {pb.STATUS_CONDITION_TRUE: "True", pb.STATUS_CONDITION_FALSE: "False"}


class ApplyError(Exception):
    """The run fails before anything is written."""

    def __init__(self, problem: str, key: str = "", member: str = "") -> None:
        super().__init__(problem)
        self.key = key
        self.member = member
        """Which part of the resource under that key is at fault."""


@dataclass(frozen=True)
class Plan:
    apply: dict[str, Object]
    """Whole objects by key. A field that is not here any more is removed."""
    delete: list[str]
    status: Object
    connection_details: dict[str, bytes]
    unready: list[str]
    ready: bool
    ready_is_explicit: bool = False
    warnings: list[str] = field(default_factory=list)


def observe(composite: Object, composed: Iterable[Object]) -> pb.State:
    state = pb.State(composite=pb.Resource(resource=to_struct(composite)))
    for body in composed:
        if _controller(body) not in ("", text(composite, "metadata", "uid")):
            continue
        if not (key := text(body, "metadata", "annotations", RESOURCE_NAME_ANNOTATION)):
            raise ApplyError(f"{text(body, 'metadata', 'name')} lacks the annotation {RESOURCE_NAME_ANNOTATION}")
        state.resources[key].resource.CopyFrom(to_struct(body))
    return state


def valid_name(name: str, body: Object) -> bool:
    group, kind = group_and_kind(body)
    if group == "rbac.authorization.k8s.io" and kind in _RBAC_KINDS:
        name = name.replace(":", "")
    return len(name) <= 253 and _SUBDOMAIN.fullmatch(name) is not None


def plan(composite: Object, observed: Mapping[str, Object], desired: pb.State) -> Plan:
    """Raises ApplyError."""
    bodies = {key: _as_json(from_struct(desired.resources[key].resource)) for key in sorted(desired.resources)}
    namespace = text(composite, "metadata", "namespace")
    unready = [key for key in bodies if desired.resources[key].ready != pb.READY_TRUE]
    override = desired.composite.ready
    return Plan(
        apply={key: _prepared(key, body, composite, observed.get(key)) for key, body in bodies.items()},
        delete=sorted(key for key in observed.keys() - bodies.keys() if _controller(observed[key])),
        status=mapping(_as_json(from_struct(desired.composite.resource)), "status"),
        # Modern composites compose a Secret instead.
        connection_details={} if is_modern(composite) else dict(desired.composite.connection_details),
        unready=unready,
        ready=override == pb.READY_TRUE or (override != pb.READY_FALSE and not unready),
        ready_is_explicit=override != pb.READY_UNSPECIFIED,
        warnings=[
            f"{key} is moved to the composite's namespace {namespace}"
            for key, body in bodies.items()
            if namespace and text(observed.get(key, body), "metadata", "namespace") not in ("", namespace)
        ],
    )


def composite_conditions(composite: Object, outcome: Outcome, result: Plan | str) -> list[Object]:
    """The composite's conditions after a run that gave a plan, or that failed with a message."""
    desired = conditions({"status": result.status}) if isinstance(result, Plan) else []
    by_type = {text(condition, "type"): condition for condition in (*desired, *conditions(composite))}
    generation = dig(composite, "metadata", "generation")

    def put(kind: str, status: str, reason: str, message: str = "", *, own: bool = True) -> None:
        by_type[kind] = {"type": kind, "status": status, "reason": reason} | ({"message": message} if message else {})
        by_type[kind] |= {"observedGeneration": generation} if generation and own else {}

    put("Responsive", "True", "WatchCircuitClosed")
    if isinstance(result, str):
        for kind in by_type.keys() - RESERVED_CONDITIONS:
            put(kind, "Unknown", "FatalError", _UNDETERMINED)
    # What the functions reported is lost if their output cannot be applied.
    for reported in outcome.conditions if outcome.failure or isinstance(result, Plan) else ():
        if reported.type not in RESERVED_CONDITIONS:
            status = _STATUS_WORDS.get(reported.status, "Unknown")
            put(reported.type, status, reported.reason, reported.message, own=False)
    if isinstance(result, str):
        if (failure := outcome.failure) and failure.fault is Fault.FATAL:
            step = f'pipeline step "{failure.step.name}"'
            result = f"cannot compose resources: {step} returned a fatal result: {failure.detail}"
        put("Synced", "False", "ReconcileError", result)
    else:
        put("Synced", "True", "ReconcileSuccess")
        waiting = "" if result.ready_is_explicit else f"Unready resources: {_first_three(result.unready)}"
        put("Ready", *(("True", "Available") if result.ready else ("False", "Creating", waiting)))
    return list(by_type.values())


def unreadable_members(body: Object) -> list[str]:
    """Of its labels and its annotations, those that Crossplane drops altogether because one is not text."""
    given = {member: dig(body, "metadata", member) or {} for member in ("labels", "annotations")}
    return [
        member
        for member, entries in given.items()
        if not (isinstance(entries, dict) and all(isinstance(value, str | None) for value in entries.values()))
    ]


def _first_three(names: list[str]) -> str:
    if len(names) < 3:
        return ", ".join(names)
    listed, last = (names[:2], names[2]) if len(names) == 3 else (names[:3], f"{len(names) - 3} more")
    return f"{', '.join(listed)}, and {last}"


def _as_json(value: Any) -> Any:
    """Go's protobuf turns the numbers that JSON lacks into text."""
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def _controller(body: Object) -> str:
    owners = dig(body, "metadata", "ownerReferences")
    return next((text(o, "uid") for o in owners if dig(o, "controller")), "") if isinstance(owners, list) else ""


def _prepared(key: str, body: Object, composite: Object, existing: Object | None) -> Object:
    if not (key and text(body, "apiVersion") and text(body, "kind")):
        raise ApplyError(f"resource {key!r} lacks a key, an apiVersion or a kind", key, "kind")
    owner = mapping(composite, "metadata")
    if _controller(body) not in ("", text(owner, "uid")):
        raise ApplyError(f"resource {key} is controlled by another object", key, "ownerReferences")

    metadata = dict(mapping(body, "metadata"))
    for member in ("labels", "annotations"):
        readable = {} if member in unreadable_members(body) else mapping(metadata, member)
        metadata[member] = {name: value or "" for name, value in readable.items()}
    if existing is not None:
        for name in ("name", "namespace", "generateName"):
            metadata.pop(name, None)
            if kept := text(existing, "metadata", name):
                metadata[name] = kept
    if namespace := text(owner, "namespace"):
        metadata["namespace"] = namespace
    root = text(owner, "labels", COMPOSITE_LABEL) or text(owner, "name")
    if not text(metadata, "name"):
        prefix = metadata["generateName"] = text(metadata, "generateName") or f"{root}-"
        suffix = hashlib.sha256(f"{text(owner, 'uid')}{key}".encode()).hexdigest()[:12]
        metadata["name"] = f"{prefix.removesuffix('-')[:50]}-{suffix}"
    if not valid_name(metadata["name"], body):
        raise ApplyError(f"resource {key} has the invalid name {metadata['name']!r}", key, "name")

    claim = {label: text(owner, "labels", label) for label in CLAIM_LABELS}
    claim = claim if all(claim.values()) else {}
    reference = {name: composite.get(name) for name in ("apiVersion", "kind")}
    reference |= {
        "name": owner.get("name"),
        "uid": owner.get("uid"),
        "controller": True,
        "blockOwnerDeletion": True,
    }
    others = metadata.get("ownerReferences") if isinstance(metadata.get("ownerReferences"), list) else None
    added = {
        "annotations": {RESOURCE_NAME_ANNOTATION: key},
        "labels": {COMPOSITE_LABEL: root, **claim},
        "ownerReferences": [*(o for o in others or [] if dig(o, "uid") != owner.get("uid")), reference],
    }
    return {name: value for name, value in body.items() if name != "status"} | {"metadata": merged(metadata, added)}
