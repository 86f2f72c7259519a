"""What is known of a kind: from its CRD or XRD, or because Kubernetes or Crossplane brings it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from wireproof_protos.errors import InputError
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.schemas import PRESERVES, well_formed
from wireproof_reference.crossplane.objects import dig, mapping, text

CRD, XRD = "CustomResourceDefinition", "CompositeResourceDefinition"
LEGACY = "LegacyCluster"

_BUILT_IN_GROUPS = re.compile(
    r"|apps|batch|autoscaling|policy|(rbac\.authorization|networking|storage|scheduling|node|coordination|discovery"
    r"|admissionregistration|apiextensions|apiregistration|certificates|flowcontrol\.apiserver|resource)\.k8s\.io"
)
_CLUSTER_SCOPED = [
    "Namespace",
    "Node",
    "PersistentVolume",
    "ClusterRole",
    "ClusterRoleBinding",
    "StorageClass",
    "CSIDriver",
    "CSINode",
    "VolumeAttachment",
    "VolumeAttributesClass",
    "IngressClass",
    "IPAddress",
    "ServiceCIDR",
    "PriorityClass",
    "RuntimeClass",
    "CustomResourceDefinition",
    "APIService",
    "CertificateSigningRequest",
    "ClusterTrustBundle",
    "FlowSchema",
    "PriorityLevelConfiguration",
    "DeviceClass",
    "ResourceSlice",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
]
# From Crossplane 2 on, these providers keep their namespaced kinds in a group with .m. in it.
_PROVIDER_GROUPS = re.compile(
    r"(.+\.)?((aws|azure|azuread|gcp)(?P<a>\.m)?\.upbound|(helm|kubernetes)(?P<b>\.m)?\.crossplane)\.io"
)

_ANY: Object = {PRESERVES: True}
_TEXT: Object = {"type": "string"}
_OBJECT: Object = {"type": "object", PRESERVES: True}


def _fields(*required: str, **properties: Object) -> Object:
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


_SELECTOR = _fields("matchLabels", matchLabels={"type": "object", "additionalProperties": _TEXT})
_CHOICE: Object = {
    "compositionRef": _fields("name", name=_TEXT),
    "compositionSelector": _SELECTOR,
    "compositionRevisionRef": _fields("name", name=_TEXT),
    "compositionRevisionSelector": _SELECTOR,
    "compositionUpdatePolicy": {"type": "string", "enum": ["Automatic", "Manual"]},
}
_MODERN_SPEC: Object = {"crossplane": _fields(**_CHOICE, resourceRefs=_ANY)}
_LEGACY_SPEC: Object = _CHOICE | {
    "resourceRefs": _ANY,
    "claimRef": _OBJECT,
    "writeConnectionSecretToRef": _fields("name", "namespace", name=_TEXT, namespace=_TEXT),
}
_CLAIM_SPEC: Object = _CHOICE | {
    "resourceRef": _OBJECT,
    "compositeDeletePolicy": {"type": "string", "enum": ["Background", "Foreground"]},
    "writeConnectionSecretToRef": _fields("name", name=_TEXT),
}
_STATUS: Object = {"conditions": {"type": "array", "items": _OBJECT}}
_LEGACY_STATUS: Object = _STATUS | {"connectionDetails": _OBJECT, "claimConditionTypes": _ANY}


@dataclass(frozen=True)
class Kind:
    schema: Object | None
    """None if its definition does not serve that version."""
    namespaced: bool | None
    served: tuple[str, ...] = ()
    """The versions of its group that have it."""


def is_built_in(group: str) -> bool:
    return _BUILT_IN_GROUPS.fullmatch(group) is not None


def usual_scope(group: str, kind: str) -> bool | None:
    """Whether it is namespaced, as far as that can be told without its definition."""
    if is_built_in(group):
        return kind not in _CLUSTER_SCOPED
    if group in ("apiextensions.crossplane.io", "pkg.crossplane.io", "protection.crossplane.io"):
        return (group, kind) == ("protection.crossplane.io", "Usage")
    if provider := _PROVIDER_GROUPS.fullmatch(group):
        return bool(provider["a"] or provider["b"]) and kind != "ClusterProviderConfig"
    return None


def scope_of(xrd: Object) -> str:
    return text(xrd, "spec", "scope") or ("Namespaced" if text(xrd, "apiVersion").endswith("/v2") else LEGACY)


def kinds_defined(definition: Object) -> Iterator[tuple[str, str]]:
    """Group and kind: a CRD's, or those of an XRD's composite and its claim."""
    for names in ("names", "claimNames"):
        if kind := text(definition, "spec", names, "kind"):
            yield text(definition, "spec", "group"), kind


def kind_in(definition: Object, api_version: str, kind: str) -> Kind:
    versions = dig(definition, "spec", "versions")
    served = {text(v, "name"): v for v in (versions if isinstance(versions, list) else []) if dig(v, "served")}
    version = served.get(api_version.rpartition("/")[2])
    try:
        schema = well_formed(mapping(version, "schema", "openAPIV3Schema"))
    except ValueError as error:
        raise InputError(f"the schema of {text(definition, 'metadata', 'name')} is not valid: {error}.") from None
    if definition["kind"] == CRD:
        namespaced = text(definition, "spec", "scope") == "Namespaced"
        return Kind(version and (schema or _OBJECT), namespaced, tuple(served))
    is_claim = kind != text(definition, "spec", "names", "kind")
    legacy = scope_of(definition) == LEGACY
    own = _CLAIM_SPEC if is_claim else _LEGACY_SPEC if legacy else _MODERN_SPEC
    completed = _completed(schema, own, _LEGACY_STATUS if legacy else _STATUS)
    return Kind(version and completed, is_claim or scope_of(definition) == "Namespaced", tuple(served))


def _completed(schema: Object, own_spec: Object, own_status: Object) -> Object:
    """The CRD's schema that Crossplane makes of an XRD's. It copies only these keywords of spec and status."""

    def part(name: str, own: Object, *more: str) -> Object:
        given = mapping(schema, "properties", name)
        copied = {key: given[key] for key in ("required", "oneOf", "x-kubernetes-validations", *more) if key in given}
        return copied | {"type": "object", "properties": mapping(given, "properties") | own}

    longest = dig(schema, "properties", "metadata", "properties", "name", "maxLength")
    name = _TEXT | {"maxLength": min(63, longest) if isinstance(longest, int) else 63}
    members = {"spec": part("spec", own_spec, PRESERVES), "status": part("status", own_status)}
    return _fields("spec", metadata=_fields(name=name), **members) | {
        "x-kubernetes-validations": schema.get("x-kubernetes-validations")
    }
