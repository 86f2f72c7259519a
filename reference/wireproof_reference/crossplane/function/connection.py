"""Connection details: where each comes from, and the Secret that carries them for a modern composite."""

import base64
from collections.abc import Iterator, Mapping

from wireproof_protos.crossplane import CONNECTION_SECRET_TYPE
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.function import fieldpath, spec
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reference.crossplane.function.gotext import as_json
from wireproof_reference.crossplane.function.patches import apply_patch
from wireproof_reference.crossplane.function.spec import needed
from wireproof_reference.crossplane.objects import text


def extract(template: spec.Template, body: Object, request: pb.RunFunctionRequest) -> Iterator[tuple[str, bytes]]:
    """From an observed resource. A detail whose source is missing is left out."""
    secret = request.observed.resources[template.name].connection_details
    for detail in template.connection_details:
        value: bytes | None
        match detail.type:
            case "FromValue":
                value = needed(detail.value, "value").encode()
            case "FromConnectionSecretKey":
                value = secret.get(needed(detail.from_connection_secret_key, "fromConnectionSecretKey"))
            case "FromCredential":
                value = _credential(needed(detail.from_credential, "fromCredential"), request)
            case "FromFieldPath":
                found = fieldpath.read(body, needed(detail.from_field_path, "fromFieldPath"))
                missing = found is fieldpath.MISSING
                value = None if missing else (found if isinstance(found, str) else as_json(found)).encode()
        if value is not None:
            yield detail.name, value


def _credential(wanted: spec.CredentialKey, request: pb.RunFunctionRequest) -> bytes:
    credentials = request.credentials.get(wanted.name)
    if credentials is None or wanted.key not in credentials.credential_data.data:
        raise ComposeError(f"the step has no credential {wanted.name} with the key {wanted.key}")
    return credentials.credential_data.data[wanted.key]


def connection_secret(
    composite: Object, reference: spec.SecretReference | None, details: Mapping[str, bytes]
) -> Object:
    place = {"name": reference.name, "namespace": reference.namespace} if reference else {}
    for patch in reference.patches if reference else []:
        apply_patch(patch, composite, place)
    own = ("spec", "writeConnectionSecretToRef")
    name = text(composite, *own, "name") or text(place, "name") or f"{text(composite, 'metadata', 'name')}-connection"
    namespace = (
        text(composite, *own, "namespace") or text(place, "namespace") or text(composite, "metadata", "namespace")
    )
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "type": CONNECTION_SECRET_TYPE,
        "data": {key: base64.b64encode(value).decode() for key, value in details.items()},
    }
