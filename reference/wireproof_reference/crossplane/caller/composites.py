"""What Crossplane adds to a composite resource before a function sees it."""

import hashlib
import uuid
from collections.abc import Iterable

from wireproof_protos.crossplane import CLAIM_LABELS, COMPOSITE_LABEL
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import dig, mapping, merged, text

_SECRET = "writeConnectionSecretToRef"
_POLICY = "compositionUpdatePolicy"
_LEGACY_MEMBERS = (
    *(_SECRET, _POLICY, "claimRef", "resourceRefs"),
    *("compositionRef", "compositionSelector", "compositionRevisionRef", "compositionRevisionSelector"),
)
CROSSPLANE_MEMBERS = ("crossplane", *_LEGACY_MEMBERS)
"""What Crossplane itself keeps in a composite's spec."""


def is_modern(composite: Object) -> bool:
    """A v2 composite keeps Crossplane's own members under spec.crossplane, and a legacy one directly under spec."""
    return dig(composite, "spec", "crossplane") is not None


def for_claim(claim: Object, kind: str) -> Object:
    name, namespace = text(claim, "metadata", "name"), text(claim, "metadata", "namespace") or "default"
    spec = mapping(claim, "spec")
    own = {_SECRET, "compositeDeletePolicy", "resourceRef"}
    if spec.get(_POLICY) != "Manual":
        own.add("compositionRevisionRef")
    reference = {"apiVersion": claim["apiVersion"], "kind": claim["kind"], "name": name, "namespace": namespace}
    labels = _unreserved(claim, "labels") | dict(zip(CLAIM_LABELS, (name, namespace), strict=True))
    annotations = _unreserved(claim, "annotations")
    return {
        "apiVersion": claim["apiVersion"],
        "kind": kind,
        "metadata": {"name": name, "labels": labels} | ({"annotations": annotations} if annotations else {}),
        "spec": {member: value for member, value in spec.items() if member not in own} | {"claimRef": reference},
    }


def as_created(given: Object, definition: Object | None) -> Object:
    """With a uid and the composite label, and laid out for its scope if that is known."""
    name = text(given, "metadata", "name")
    assigned = {"uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, name)), "labels": {COMPOSITE_LABEL: name}}
    metadata = {key: value for key, value in given["metadata"].items() if value is not None}
    composite = given | {"metadata": merged(assigned, metadata)}
    if definition is None:
        modern = is_modern(composite) or bool(text(metadata, "namespace"))
        return _with_defaults(composite, {_POLICY: "Automatic"}, modern=True) if modern else composite
    usual_scope = "Namespaced" if text(definition, "apiVersion").endswith("/v2") else "LegacyCluster"
    modern = (text(definition, "spec", "scope") or usual_scope) != "LegacyCluster"
    policy = text(definition, "spec", "defaultCompositionUpdatePolicy") or "Automatic"
    return _with_defaults(composite, {_POLICY: policy}, modern=modern)


def bound_to(composite: Object, composition: Object) -> Object:
    """Once Crossplane has selected the Composition. With no sign of a legacy XR it is modern, as render assumes."""
    secrets = text(composition, "spec", "writeConnectionSecretsToNamespace")
    legacy = secrets or any(member in mapping(composite, "spec") for member in _LEGACY_MEMBERS)
    modern = is_modern(composite) or not legacy
    members: Object = {_POLICY: "Automatic"}
    if name := text(composition, "metadata", "name"):
        revision = f"{name}-{hashlib.sha256(name.encode()).hexdigest()[:7]}"
        members |= {"compositionRef": {"name": name}, "compositionRevisionRef": {"name": revision}}
    if secrets and not modern:
        members[_SECRET] = {"name": text(composite, "metadata", "uid"), "namespace": secrets}
    return _with_defaults(composite, members, modern=modern)


def referring_to(composite: Object, composed: Iterable[Object]) -> Object:
    """With the resourceRefs through which Crossplane finds these resources."""
    places = ("name",) if text(composite, "metadata", "namespace") else ("name", "namespace")
    references = [
        {"apiVersion": text(body, "apiVersion"), "kind": text(body, "kind")}
        | {place: value for place in places if (value := text(body, "metadata", place))}
        for body in composed
    ]
    if not references:
        return composite
    members = {"resourceRefs": sorted(references, key=lambda reference: "".join(reference.values()))}
    result: Object = merged(composite, {"spec": {"crossplane": members} if is_modern(composite) else members})
    return result


def _with_defaults(composite: Object, members: Object, *, modern: bool) -> Object:
    spec = mapping(composite, "spec")
    holder = mapping(spec, "crossplane") if modern else spec
    filled = holder | {member: value for member, value in members.items() if holder.get(member) is None}
    return composite | {"spec": spec | {"crossplane": filled} if modern else filled}


def _unreserved(claim: Object, member: str) -> Object:
    entries = mapping(claim, "metadata", member).items()
    return {key: value for key, value in entries if not key.partition("/")[0].endswith(("kubernetes.io", "k8s.io"))}
