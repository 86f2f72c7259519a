"""Definitions that allow nearly any spec and status."""

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.objects import merged

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# Crossplane keeps only the declared fields of an XRD's status.
_STATUS = _ANYTHING | {
    "properties": {"database": {"type": "string"}, "readyShare": {"x-kubernetes-preserve-unknown-fields": True}}
}


def _definition(api_version: str, of: str, group: str, kind: str, scope: str, version: Object) -> Object:
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": _ANYTHING, "status": _STATUS}}}
    versions = [{"name": "v1", "served": True, "schema": schema, **version}]
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
    return {"apiVersion": api_version, "kind": of, "metadata": {"name": f"{plural}.{group}"}, "spec": spec}


def crd(group: str, kind: str) -> Object:
    version = {"storage": True, "subresources": {"status": {}}}
    return _definition("apiextensions.k8s.io/v1", "CustomResourceDefinition", group, kind, "Namespaced", version)


def xrd(group: str, kind: str, scope: str = "Namespaced") -> Object:
    api_version = f"apiextensions.crossplane.io/{'v1' if scope == 'LegacyCluster' else 'v2'}"
    return _definition(api_version, "CompositeResourceDefinition", group, kind, scope, {"referenceable": True})


DEFINITIONS = [
    crd("sql.example.org", "Database"),
    crd("storage.example.org", "Bucket"),
    xrd("platform.example.org", "App"),
    merged(
        xrd("platform.example.org", "LegacyApp", "LegacyCluster"),
        {"spec": {"claimNames": {"kind": "LegacyAppClaim", "plural": "legacyappclaims"}}},
    ),
    xrd("platform.example.org", "CountedApp"),
]
