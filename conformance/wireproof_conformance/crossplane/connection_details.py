"""The connection details that a cluster would hold for the XR and its resources, given as Secrets."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from wireproof_protos.crossplane import CONNECTION_SECRET_TYPE, RESOURCE_NAME_ANNOTATION
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller import files, manifests
from wireproof_reference.crossplane.objects import group_and_kind, text

_COMPOSITE = ""


@dataclass
class ConnectionDetails:
    by_resource: dict[str, dict[str, bytes]]
    sent: set[str] = field(default_factory=set)

    def add_to(self, observed: pb.State, ready: Collection[str]) -> None:
        """A resource publishes its details only once it is ready, and the XR once they all are."""
        for key, details in self.by_resource.items():
            if key in ready:
                observed.resources[key].connection_details.update(details)
                self.sent.add(key)
            elif key == _COMPOSITE and set(observed.resources) <= set(ready):
                observed.composite.connection_details.update(details)

    @property
    def never_sent(self) -> list[str]:
        return sorted(self.by_resource.keys() - self.sent - {_COMPOSITE})


def is_connection_secret(body: Object) -> bool:
    return group_and_kind(body) == ("", "Secret") and body.get("type") == CONNECTION_SECRET_TYPE


def read_connection_details(paths: Iterable[Path]) -> ConnectionDetails:
    by_resource: dict[str, dict[str, bytes]] = {}
    for document in files.streams(paths):
        secret = document.parse(manifests.Secret)
        key = text(document.data, "metadata", "annotations", RESOURCE_NAME_ANNOTATION)
        if key in by_resource:
            owner = (
                f"the resource {key}"
                if key
                else f"the XR. Name a resource with the annotation {RESOURCE_NAME_ANNOTATION}"
            )
            raise document.error(["metadata"], f"a second Secret for {owner}.")
        by_resource[key] = secret.data | {name: str(value).encode() for name, value in secret.string_data.items()}
    return ConnectionDetails(by_resource)
