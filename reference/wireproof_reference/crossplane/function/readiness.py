"""When an observed resource is ready: by the checks of its template, or by what its kind means."""

from collections.abc import Callable, Sequence

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.function import fieldpath, spec
from wireproof_reference.crossplane.function.gotext import is_number
from wireproof_reference.crossplane.function.spec import needed
from wireproof_reference.crossplane.objects import condition_status, dig, group_and_kind


def passes_checks(checks: Sequence[spec.ReadinessCheck], body: Object) -> bool:
    return all(_passes(check, body) for check in checks) if checks else _holds(body, "Ready")


def _passes(check: spec.ReadinessCheck, body: Object) -> bool:
    if check.type == "None":
        return True
    if check.type == "MatchCondition":
        wanted: spec.ConditionMatch = needed(check.match_condition, "matchCondition")
        return condition_status(body, wanted.type) == wanted.status
    value = fieldpath.read(body, needed(check.field_path, "fieldPath"))
    match check.type:
        case "NonEmpty":
            return value is not fieldpath.MISSING
        case "MatchString":
            return bool(value == needed(check.match_string, "matchString"))
        case "MatchInteger":
            return is_number(value) and value == needed(check.match_integer, "matchInteger")
        case "MatchTrue" | "MatchFalse":
            return value is (check.type == "MatchTrue")


def is_ready(body: Object) -> bool:
    """Automatic readiness, for a resource that no template speaks for."""
    built_in = _BUILT_IN.get(group_and_kind(body))
    return _holds(body, "Ready") if built_in is None else bool(built_in(body))


def _holds(body: Object, condition: str) -> bool:
    return condition_status(body, condition) == "True"


def _all_replicas(body: Object, *counts: str, wanted: tuple[str, str] = ("spec", "replicas")) -> bool:
    number = dig(body, *wanted)
    return all((dig(body, "status", count) or 0) == (1 if number is None else number) for count in counts)


def _has_ingress(body: Object) -> object:
    return dig(body, "status", "loadBalancer", "ingress")


def _pod(body: Object) -> bool:
    phase = dig(body, "status", "phase")
    return phase == "Succeeded" or (phase == "Running" and _holds(body, "Ready"))


def _stateful_set(body: Object) -> bool:
    rolled_out = dig(body, "status", "currentRevision") == dig(body, "status", "updateRevision")
    return rolled_out and _all_replicas(body, "readyReplicas", "currentReplicas")


_BUILT_IN: dict[tuple[str, str], Callable[[Object], object]] = {
    **{("", kind): lambda body: True for kind in ("ConfigMap", "Namespace", "Secret", "ServiceAccount")},
    ("", "PersistentVolumeClaim"): lambda body: dig(body, "status", "phase") == "Bound",
    ("", "Pod"): _pod,
    ("", "Service"): lambda body: dig(body, "spec", "type") != "LoadBalancer" or _has_ingress(body),
    ("apps", "DaemonSet"): lambda body: _all_replicas(
        body,
        "numberReady",
        "numberAvailable",
        "updatedNumberScheduled",
        wanted=("status", "desiredNumberScheduled"),
    ),
    ("apps", "Deployment"): lambda body: (
        _all_replicas(body, "updatedReplicas", "availableReplicas") and _holds(body, "Available")
    ),
    ("apps", "ReplicaSet"): lambda body: _all_replicas(body, "availableReplicas"),
    ("apps", "StatefulSet"): _stateful_set,
    ("autoscaling", "HorizontalPodAutoscaler"): lambda body: _holds(body, "ScalingActive"),
    ("batch", "CronJob"): lambda body: dig(body, "spec", "suspend") or dig(body, "status", "lastSuccessfulTime"),
    ("batch", "Job"): lambda body: _holds(body, "Complete"),
    ("networking.k8s.io", "Ingress"): _has_ingress,
}
