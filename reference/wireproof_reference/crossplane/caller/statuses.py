"""A composed resource as it would be observed at each stage of its life."""

import copy
import uuid
from enum import Enum

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import conditions, dig, group_and_kind, mapping, merged, text

TIME = "2025-01-01T00:00:00Z"
MANAGED_FIELDS = [{"manager": "crossplane", "operation": "Apply", "time": TIME}]

_WITHOUT_STATUS = {("", kind) for kind in ("ConfigMap", "Secret", "ServiceAccount")}


class Stage(Enum):
    CREATED = "without a status"
    UNREADY = "not ready"
    READY = "ready"
    REGRESSED = "no longer ready"

    @property
    def next(self) -> "Stage":
        return Stage.UNREADY if self is Stage.CREATED else Stage.READY


def status_is_known(applied: Object, sample: Object | None) -> bool:
    """Whether its ready status is real, rather than made up."""
    return group_and_kind(applied) in _WITHOUT_STATUS or any(
        (condition.get("type"), condition.get("status")) == ("Ready", "True") for condition in conditions(sample or {})
    )


def as_observed(applied: Object, stage: Stage, sample: Object | None) -> Object:
    """`sample` is the user's own copy. From READY on, it supplies what cannot be made up."""
    settled = stage in (Stage.READY, Stage.REGRESSED)
    known = {name: value for name, value in (sample or {}).items() if name != "metadata"} if settled else {}
    annotations = mapping(sample, "metadata", "annotations") if settled else {}
    server_owned = {
        "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{applied['kind']}.{text(applied, 'metadata', 'name')}")),
        "resourceVersion": str(1000 + list(Stage).index(stage)),
        "generation": 1,
        "creationTimestamp": TIME,
        "managedFields": MANAGED_FIELDS,
        "annotations": annotations | mapping(applied, "metadata", "annotations"),
    }
    body: Object = copy.deepcopy(merged(merged(known, applied), {"metadata": server_owned}))
    if stage is not Stage.CREATED and group_and_kind(body) not in _WITHOUT_STATUS:
        body["status"] = _status(body, ready=stage is Stage.READY)
    return body


def _status(body: Object, *, ready: bool) -> Object:
    own = ["Ready"]
    status = mapping(body, "status")
    if group_and_kind(body)[0] == "apps":
        own.append("Available")
        wanted = dig(body, "spec", "replicas")
        count = (1 if wanted is None else wanted) if ready else 0
        status |= dict.fromkeys(("replicas", "readyReplicas", "availableReplicas", "updatedReplicas"), count)
    state = {
        "status": str(ready),
        "reason": "Available" if ready else "Unavailable",
        "lastTransitionTime": TIME,
    }
    synced = {"type": "Synced", "status": "True", "reason": "ReconcileSuccess", "lastTransitionTime": TIME}
    by_type = {text(condition, "type"): condition for condition in (synced, *conditions(body))}
    return status | {"conditions": list((by_type | {kind: {"type": kind, **state} for kind in own}).values())}
