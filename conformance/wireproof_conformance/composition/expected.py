"""The user's own expectations: reading them, comparing by subset, and writing them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from wireproof_conformance.composition.inputs.manifests import documents_in
from wireproof_conformance.composition.life.record import XR, Reconcile
from wireproof_protos.crossplane import RESOURCE_NAME_ANNOTATION
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing.atomic import write_atomically
from wireproof_protos.plumbing.documents import Document, dump_documents, read_documents
from wireproof_protos.plumbing.masking import REDACTED, Masker
from wireproof_protos.plumbing.secret_places import secrets_in_data
from wireproof_protos.plumbing.validation import key_path
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Keys
from wireproof_reference.crossplane.caller import manifests
from wireproof_reference.crossplane.objects import conditions, mapping, merged, text

ANY = "(any)"
"""Stands for a value that has to be there, such as a secret."""
_ABSENT = object()
_NEVER_EXPECTED = ("", "Composition", "CompositeResourceDefinition", "CustomResourceDefinition", "Function")
# What `crossplane render` prints, and another run or a cluster has otherwise.
_OF_ONE_RUN = ("resourceRefs", "lastTransitionTime", "observedGeneration")


def read_expected(path: Path) -> list[Document]:
    documents = documents_in([path]) if path.is_dir() else read_documents(path, kubernetes=True)
    for document in documents:
        if not _key_of(document.data):
            document.parse(manifests.Typed)
    if not (
        documents := [
            each for each in documents if not text(each.data, "apiVersion").startswith("render.crossplane.io/")
        ]
    ):
        raise InputError(f"--expect {path}: it holds no resource. Add --update-expected to write them.")
    return documents


def differences(expected: list[Document], end: Reconcile) -> Iterator[str]:
    """One line for each. A resource without the annotation that names it is compared with the closest of its kind."""
    actual = {XR: end.after.composite} | {key: each.applied for key, each in end.after.resources.items()}
    free = {key: body for key, body in actual.items() if key not in {_key_of(each.data) or None for each in expected}}
    for document in expected:
        wanted = _comparable(document.data)
        if key := _key_of(wanted):
            candidates = {key: actual[key]} if key in actual else {}
        else:
            candidates = {key: body for key, body in free.items() if body["kind"] == wanted["kind"]}
        if not candidates:
            hint = suggestion(key, filter(None, actual)).replace(" Did", ". Did")
            yield f"{key} is not composed{hint}" if key else f"no further {wanted['kind']} is composed"
            continue
        found = {key: list(_differing(wanted, _comparable_with(body, wanted), ())) for key, body in candidates.items()}
        closest = min(found, key=lambda key: len(found[key]))
        free.pop(closest, None)
        yield from (f"{closest or 'the XR'}: {line}" for line in found[closest])


def _key_of(body: Any) -> str:
    return text(body, "metadata", "annotations", RESOURCE_NAME_ANNOTATION)


def _comparable(body: Object) -> Object:
    metadata = {key: value for key, value in mapping(body, "metadata").items() if key not in ("ownerReferences", "uid")}
    if "generateName" in metadata:
        metadata.pop("name", None)
    return body | {"metadata": metadata}


def _comparable_with(body: Object, wanted: Object) -> Object:
    """A Secret's values are compared, but not shown."""
    if body["kind"] != "Secret":
        return body
    return body | {
        member: {key: value if mapping(wanted, member).get(key) == value else REDACTED for key, value in values.items()}
        for member in ("data", "stringData")
        if (values := mapping(body, member))
    }


def _differing(wanted: Any, found: Any, keys: Keys) -> Iterator[str]:
    if keys == ("status", "conditions") and isinstance(wanted, list):
        by_type = {text(each, "type"): each for each in conditions({"status": {"conditions": found}})}
        for each in wanted:
            yield from _differing(each, by_type.get(text(each, "type"), _ABSENT), (*keys, text(each, "type")))
    elif isinstance(wanted, dict) and (isinstance(found, dict) or (wanted and found is _ABSENT)):
        for key, item in wanted.items():
            if not (key in _OF_ONE_RUN and ("conditions" in keys or key == "resourceRefs")):
                yield from _differing(item, mapping(found).get(key, _ABSENT), (*keys, key))
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        for position, pair in enumerate(zip(wanted, found, strict=True)):
            yield from _differing(*pair, (*keys, position))
    elif not _is_as_wanted(wanted, found):
        yield f"{key_path(keys)} is {_shown(found)}, not {_shown(_ABSENT if wanted is None else wanted)}"


def _is_as_wanted(wanted: Any, found: Any) -> bool:
    if wanted is None or found in (None, _ABSENT):
        return wanted is None and found in (None, _ABSENT)
    return wanted == ANY or (wanted == found and isinstance(wanted, bool) == isinstance(found, bool))


def _shown(value: Any) -> str:
    return "absent" if value is _ABSENT else json.dumps(value, ensure_ascii=False)


def require_replaceable(path: Path, inputs: Iterable[Path], example: Object) -> None:
    """Only expectations are overwritten."""

    def is_something_else(body: Any) -> bool:
        an_example = text(body, "kind") == example["kind"] and "status" not in body and not _key_of(body)
        return an_example or (text(body, "kind") in _NEVER_EXPECTED and not _key_of(body))

    if path.exists():
        bodies = [each.data for each in read_documents(path, kubernetes=True)]
        if any(map(is_something_else, bodies)) or any(map(path.samefile, inputs)):
            raise InputError(f"--update-expected would overwrite {path}, which holds something else. Name another.")


def write_expected(path: Path, end: Reconcile, masker: Masker) -> None:
    """What the pipeline returned, without what Crossplane adds and without secrets."""
    composite = end.after.composite
    status = {key: value for key, value in mapping(composite, "status").items() if key != "conditions"}
    status["conditions"] = [{"type": each["type"], "status": each["status"]} for each in conditions(composite)]
    documents = [{"apiVersion": composite["apiVersion"], "kind": composite["kind"], "status": status}]
    for key, resource in end.after.resources.items():
        body = {name: value for name, value in end.desired[key].items() if name != "status"}
        named = {
            name: resource.applied["metadata"][name] for name in ("name", "namespace") if text(body, "metadata", name)
        }
        if text(resource.applied, "metadata", "generateName"):
            body["metadata"] = {name: value for name, value in mapping(body, "metadata").items() if name != "name"}
            named.pop("name", None)
        whole = merged(body, {"metadata": named | {"annotations": {RESOURCE_NAME_ANNOTATION: key}}})
        documents.append({name: whole[name] for name in ("apiVersion", "kind", "metadata")} | whole)
    secrets = set(secrets_in_data(documents))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, dump_documents([_without_secrets(each, masker, secrets) for each in documents]))
    except OSError as error:
        raise InputError(f"{path}: cannot write the expected resources: {error.strerror}.") from None


def _without_secrets(value: Any, masker: Masker, secrets: set[bytes]) -> Any:
    if isinstance(value, Mapping):
        hidden = ("data", "stringData") if value.get("kind") == "Secret" else ()
        return {
            key: dict.fromkeys(mapping(item), ANY) if key in hidden else _without_secrets(item, masker, secrets)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_without_secrets(item, masker, secrets) for item in value]
    is_secret = isinstance(value, str) and (value.encode() in secrets or masker.text(value, len(value) + 99) != value)
    return ANY if is_secret else value
