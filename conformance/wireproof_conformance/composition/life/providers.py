"""The controllers of composed resources: what each resource looks like at each stage of its life."""

import re
from typing import Any

from wireproof_conformance.composition.inputs.scenario import Scenario
from wireproof_conformance.composition.life.made_up import ADDRESS, NUMBER, MadeUp
from wireproof_conformance.composition.life.reads import Reads
from wireproof_conformance.composition.life.record import EXTERNAL_NAME, Resource
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.kinds import is_built_in
from wireproof_reference.crossplane.apiserver.schemas import PRESERVES
from wireproof_reference.crossplane.caller.statuses import TIME, Stage, as_observed
from wireproof_reference.crossplane.objects import (
    condition_status,
    conditions,
    dig,
    group_and_kind,
    mapping,
    merged,
    text,
)

_BALANCED = {"loadBalancer": {"ingress": [{"ip": ADDRESS}]}}
_HEALTHY = {"health": {"status": "Healthy"}, "sync": {"status": "Synced"}}
_PACKAGE: tuple[tuple[str, ...], Object] = (("Installed", "Healthy"), {})
# Kinds that show in another way than a Ready condition that they work: their conditions, and the rest of their status.
_OWN_SIGNS: dict[tuple[str, str], tuple[tuple[str, ...], Object]] = {
    ("", "Namespace"): ((), {"phase": "Active"}),
    ("", "PersistentVolume"): ((), {"phase": "Bound"}),
    ("", "PersistentVolumeClaim"): ((), {"phase": "Bound"}),
    ("", "Pod"): (("Ready",), {"phase": "Running"}),
    ("", "Service"): ((), _BALANCED),
    ("apps", "DaemonSet"): ((), {}),
    ("apps", "Deployment"): (("Available", "Progressing"), {}),
    ("apps", "ReplicaSet"): ((), {}),
    ("apps", "StatefulSet"): ((), {"currentRevision": "1", "updateRevision": "1"}),
    ("autoscaling", "HorizontalPodAutoscaler"): (("AbleToScale", "ScalingActive"), {}),
    ("batch", "CronJob"): ((), {"lastScheduleTime": TIME, "lastSuccessfulTime": TIME}),
    ("batch", "Job"): (("Complete",), {"succeeded": 1}),
    ("networking.k8s.io", "Ingress"): ((), _BALANCED),
    ("apiextensions.k8s.io", "CustomResourceDefinition"): (("Established",), {}),
    ("apiextensions.crossplane.io", "CompositeResourceDefinition"): (("Established",), {}),
    ("argoproj.io", "Application"): ((), _HEALTHY),
    ("gateway.networking.k8s.io", "Gateway"): (("Accepted", "Programmed"), {}),
    ("gateway.networking.k8s.io", "HTTPRoute"): ((), {"parents": []}),
    **{("pkg.crossplane.io", kind): _PACKAGE for kind in ("Provider", "Function", "Configuration")},
}
_COUNTS = (
    *("replicas", "readyReplicas", "availableReplicas", "updatedReplicas", "currentReplicas"),
    *("desiredNumberScheduled", "numberReady", "numberAvailable", "updatedNumberScheduled"),
)
_SETTINGS = re.compile(r"(Cluster)?ProviderConfig|(Environment|Store|DeploymentRuntime|Image)Config|Composition")
_USUAL_DETAILS = ("username", "password", "endpoint", "port")


class Providers:
    def __init__(self, scenario: Scenario) -> None:
        self.reads = Reads(scenario.steps)
        self.made_up = MadeUp()
        self._scenario = scenario

    def is_inert(self, key: str, body: Object) -> bool:
        """Whether nothing ever writes its status."""
        (group, kind), schema = group_and_kind(body), self._scenario.api.kind_of(body).schema
        if (group, kind) in _OWN_SIGNS or mapping(self._sample(key, body), "status"):
            return False
        without = schema is not None and not schema.get(PRESERVES) and not self.status_schema(body)
        return without or is_built_in(group) or _SETTINGS.fullmatch(kind) is not None

    def has_ready_condition(self, key: str, body: Object) -> bool:
        if any(each.get("type") == "Ready" for each in conditions(self._sample(key, body))):
            return True
        if signs := _OWN_SIGNS.get(group_and_kind(body)):
            return "Ready" in signs[0]
        schema = self.status_schema(body)
        possible = not schema or schema.get(PRESERVES) or "conditions" in mapping(schema, "properties")
        return bool(possible) and not self.is_inert(key, body) and not _SETTINGS.fullmatch(body["kind"])

    def is_known(self, key: str, body: Object) -> bool:
        """Whether its status is the real one."""
        return self.is_inert(key, body) or bool(mapping(self._sample(key, body), "status"))

    def resource(self, key: str, applied: Object, stage: Stage, before: Resource | None = None) -> Resource:
        """As it is stored once that was applied, or once its controller has brought it to that stage."""
        inert, sample = self.is_inert(key, applied), self._sample(key, applied)
        stage = Stage.READY if inert else stage
        settled = stage in (Stage.READY, Stage.REGRESSED)
        body = as_observed(self._scenario.api.stored(applied), stage, sample)
        body.pop("status", None)
        metadata = body["metadata"]
        external = text(before and before.stored, "metadata", "annotations", EXTERNAL_NAME)
        if before and text(before.applied, "metadata", "annotations", EXTERNAL_NAME):
            external = ""  # It was Crossplane's to set, and so to remove.
        if dig(body, "spec", "forProvider") is not None and (external or settled):
            metadata["annotations"] = {EXTERNAL_NAME: external or self.made_up.text(key, "id")} | metadata[
                "annotations"
            ]
        if before:
            metadata["resourceVersion"] = str(int(before.stored["metadata"]["resourceVersion"]) + 1)
            changed = before.applied.get("spec") != applied.get("spec")
            metadata["generation"] = before.stored["metadata"]["generation"] + changed
        if stage is not Stage.CREATED and not inert:
            body["status"] = self._status(key, body, stage)
        return Resource(applied, body, stage, inert, self._details(key, body) if settled else {})

    def _sample(self, key: str, body: Object) -> Object:
        given = self._scenario.observed.get(key, {})
        return given if group_and_kind(given) == group_and_kind(body) else {}

    def _status(self, key: str, body: Object, stage: Stage) -> Object:
        sample, ready = self._sample(key, body), stage is Stage.READY
        signs, working = _OWN_SIGNS.get(group_and_kind(body), ((), {}))
        status: Object = {"atProvider": {}} if dig(body, "spec", "forProvider") is not None else {}
        if stage is not Stage.UNREADY:
            status = merged(self._values(key, body), mapping(sample, "status"))
        if group_and_kind(body)[0] == "apps":
            wanted = dig(body, "spec", "replicas")
            count = 1 if wanted is None else wanted
            status |= dict.fromkeys(_COUNTS, count if ready else 0) | {
                "replicas": count,
                "desiredNumberScheduled": count,
            }
            status["observedGeneration"] = body["metadata"]["generation"]
        status = merged(status, working) if ready else {k: v for k, v in status.items() if k not in working}
        states = dict.fromkeys(signs, str(ready))
        if self.has_ready_condition(key, body):
            states |= {"Synced": "True", "Ready": str(ready)}
            awaited = (read for read in self.reads.of(key) if read.keys[0] == "conditions" and ready)
            states |= {str(read.keys[1]): read.wanted for read in awaited}
        kept = [each for each in conditions(sample) if each.get("type") not in states and stage is not Stage.UNREADY]
        listed = [*kept, *(_condition(kind, state) for kind, state in states.items())]
        return {k: v for k, v in status.items() if k != "conditions"} | ({"conditions": listed} if listed else {})

    def _values(self, key: str, body: Object) -> Object:
        """A ready sample is the whole truth. Any other status is made up from the CRD and from what is read."""
        if condition_status(self._sample(key, body), "Ready") == "True":
            return {}
        schema = self.status_schema(body)
        status: Object = self.made_up.from_schema(key, schema) if schema else {}
        if isinstance(asked := dig(body, "spec", "forProvider"), dict):
            known = mapping(schema, "properties", "atProvider", "properties")
            ids = {name: self.made_up.text(key, name) for name in ("id", "arn") if name in known or not schema}
            echoed = {name: value for name, value in asked.items() if name in known or not schema}
            status = merged(status, {"atProvider": echoed | ids})
        return self.made_up.with_reads(key, status, self.reads.of(key), schema or None)

    def status_schema(self, body: Object) -> Object:
        return mapping(self._scenario.api.kind_of(body).schema, "properties", "status")

    def _details(self, key: str, body: Object) -> dict[str, bytes]:
        """Crossplane finds them only through the resource's own reference to a Secret."""
        if key in self._scenario.connection_details:
            return self._scenario.connection_details[key]
        if not text(body, "spec", "writeConnectionSecretToRef", "name"):
            return {}
        names = {*_USUAL_DETAILS, *(name for owner, name in self.reads.details if owner in (key, None))}
        return {name: (str(NUMBER) if name == "port" else self.made_up.text(key, name)).encode() for name in names}


def _condition(kind: str, status: Any) -> Object:
    reason = "ReconcileSuccess" if kind == "Synced" else "Available" if status == "True" else "Unavailable"
    return {"type": kind, "status": status, "reason": reason, "lastTransitionTime": TIME}
