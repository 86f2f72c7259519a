"""What Crossplane looks up for a function: objects, schemas and Secrets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object, to_struct
from wireproof_reference.crossplane.objects import mapping, text


class LookUpError(Exception):
    """A look-up that fails the step, as opposed to one that finds nothing."""


@dataclass(frozen=True)
class Cluster:
    objects: Sequence[Object] = ()
    schemas: Mapping[tuple[str, str], Object] = field(default_factory=dict)
    """By apiVersion and kind."""
    secrets: Mapping[tuple[str, str], Mapping[str, bytes]] = field(default_factory=dict)
    """By namespace and name."""

    def resources(self, selector: pb.ResourceSelector) -> pb.Resources:
        _require_type(selector)
        if selector.HasField("match_name") and not selector.match_name:
            raise LookUpError("a selector has an empty match_name")
        return pb.Resources(items=[pb.Resource(resource=to_struct(body)) for body in self.matching(selector)])

    def matching(self, selector: pb.ResourceSelector) -> list[Object]:
        return sorted(
            (body for body in self.objects if _selects(selector, body)),
            key=lambda body: f"{text(body, 'metadata', 'namespace')}/{text(body, 'metadata', 'name')}",
        )

    def schema(self, selector: pb.SchemaSelector) -> pb.Schema:
        _require_type(selector)
        schema = self.schemas.get((selector.api_version, selector.kind))
        return pb.Schema() if schema is None else pb.Schema(openapi_v3=to_struct(schema))

    def credentials(self, namespace: str, name: str) -> pb.Credentials:
        if (namespace, name) not in self.secrets:
            raise LookUpError(f"there is no Secret {namespace}/{name}")
        return pb.Credentials(credential_data=pb.CredentialData(data=self.secrets[namespace, name]))


def _require_type(selector: pb.ResourceSelector | pb.SchemaSelector) -> None:
    if not selector.api_version or selector.api_version.count("/") > 1 or not selector.kind:
        raise LookUpError(f"a selector has api_version {selector.api_version!r} and kind {selector.kind!r}")


def _selects(selector: pb.ResourceSelector, body: Object) -> bool:
    if (body.get("apiVersion"), body.get("kind")) != (selector.api_version, selector.kind):
        return False
    namespace = text(body, "metadata", "namespace")
    in_namespace = namespace in ("", selector.namespace)
    if selector.HasField("match_name"):
        return in_namespace and text(body, "metadata", "name") == selector.match_name
    labels = mapping(body, "metadata", "labels")
    has_labels = all(labels.get(key) == value for key, value in selector.match_labels.labels.items())
    return has_labels and (in_namespace or not selector.namespace)
