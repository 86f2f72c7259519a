"""Reads the files that `crossplane render` takes, into what a cluster would hold."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wireproof_protos.crossplane import DEFAULT_PORT, RESOURCE_NAME_ANNOTATION, WATCHED_RESOURCE
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plumbing.documents import Document, parse_documents, read_document, read_documents
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller import composites, manifests
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.openapi import Schemas, with_defaults
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.objects import mapping, text

MAX_LEVELS = 30
"""Protobuf decoders stop at about 32 levels of JSON."""

Blame = Callable[[Sequence[str | int], str], InputError]
"""Makes the error about the value at some keys."""

_RUNTIME = "render.crossplane.io/runtime"


def read_composite(path: Path, xrd: Path | None = None) -> Object:
    """The XR as it would stand in a cluster: with its defaults, a uid and the composite label."""
    documents = _stream(path)
    if len(documents) != 1:
        raise InputError(f"{path}: expected one composite resource, found {len(documents)}.")
    document = documents[0]
    if text(document.data, "kind") in ("Composition", "CompositeResourceDefinition", "Function"):
        raise document.error(["kind"], f"expected a composite resource, found a {document.data['kind']}.")
    identity = document.parse(manifests.Named)
    composite: Object = sendable(document.error, document.data)
    if xrd is None:
        return composites.as_created(composite, None)
    definition = _one_of_kind(xrd, ("CompositeResourceDefinition",))
    return composites.as_created(_as_defined(composite, identity, definition), definition.data)


def read_composition(path: Path, composite: Object, cluster: Cluster) -> list[Step]:
    return read_pipeline(path, composite, cluster)[1]


def read_pipeline(path: Path, composite: Object, cluster: Cluster) -> tuple[Object, list[Step]]:
    """The XR as the Composition's steps observe it, and those steps."""
    document = _one_of_kind(path, ("Composition",))
    spec = document.parse(manifests.Composition).spec
    wanted = f"{spec.composite_type_ref.api_version} {spec.composite_type_ref.kind}"
    if wanted != (given := f"{composite['apiVersion']} {composite['kind']}"):
        raise document.error(["spec", "compositeTypeRef"], f"it composes {wanted}, but the XR is {given}.")
    return composites.bound_to(composite, document.data), read_steps(document, ["spec"], spec, cluster)


def read_operation(path: Path, cluster: Cluster) -> tuple[list[Step], str]:
    """Its steps, and the kind that a WatchOperation waits for if the cluster has no object to set it off."""
    document = _one_of_kind(path, ("Operation", "CronOperation", "WatchOperation"))
    if document.data["kind"] == "Operation":
        return read_steps(document, ["spec"], document.parse(manifests.Operation).spec, cluster), ""
    spec = document.parse(manifests.CronOperation).spec.operation_template.spec
    steps = read_steps(document, ["spec", "operationTemplate", "spec"], spec, cluster)
    if document.data["kind"] == "WatchOperation":
        watch = document.parse(manifests.WatchOperation).spec.watch
        if (watched := _first_watched(watch, cluster)) is None:
            return steps, f"{watch.api_version} {watch.kind}"
        for step in steps:
            step.requirements.resources[WATCHED_RESOURCE].CopyFrom(watched)
    return steps, ""


def _first_watched(watch: manifests.Watch, cluster: Cluster) -> pb.ResourceSelector | None:
    selector = pb.ResourceSelector(api_version=watch.api_version, kind=watch.kind, namespace=watch.namespace)
    selector.match_labels.labels.update(watch.match_labels)
    for body in cluster.matching(selector):
        if name := text(body, "metadata", "name"):
            selector.match_name, selector.namespace = name, text(body, "metadata", "namespace")
            return selector
    return None


def read_functions(path: Path) -> dict[str, str | None]:
    """The address of each function that is already running, and None for one that would need a container."""
    addresses: dict[str, str | None] = {}
    for document in _of_kind(path, ("Function",)):
        function = document.parse(manifests.Named)
        notes = function.metadata.annotations
        address = text(notes, f"{_RUNTIME}-development-target") or f"localhost:{DEFAULT_PORT}"
        addresses[function.metadata.name] = address if notes.get(_RUNTIME) == "Development" else None
    return addresses


def read_observed(paths: Iterable[Path]) -> dict[str, Object]:
    observed: dict[str, Object] = {}
    for document in streams(paths):
        document.parse(manifests.Typed)
        place = ["metadata", "annotations"]
        if not (key := text(document.data, *place, RESOURCE_NAME_ANNOTATION)):
            raise document.error(place, f"an observed resource needs the annotation {RESOURCE_NAME_ANNOTATION}.")
        if key in observed:
            raise document.error(place, f"two observed resources have the resource name {key}.")
        observed[key] = sendable(document.error, document.data)
    return observed


def read_cluster(resources: Iterable[Path], schemas: Path | None, credentials: Iterable[Path]) -> Cluster:
    objects = []
    for document in streams(resources):
        document.parse(manifests.Typed)
        objects.append(sendable(document.error, document.data))
    secrets = {}
    for document in streams(credentials):
        secret = document.parse(manifests.Secret)
        if secret.string_data and not secret.data:
            raise document.error(["stringData"], "crossplane render does not read this. Put base64 under data.")
        secrets[secret.metadata.namespace, secret.metadata.name] = secret.data
    return Cluster(objects, _schemas(schemas) if schemas else {}, secrets)


def read_context(values: Iterable[str], files: Iterable[str]) -> Object:
    """From KEY=VALUE and KEY=FILE pairs. Values win."""
    context = {}
    for key, name in _pairs("--context-files", "FILE", files):
        document = read_document(Path(name), kubernetes=True)
        context[key] = sendable(document.error, document.data)
    for key, value in _pairs("--context-values", "VALUE", values):
        documents = parse_documents(value.encode(errors="replace"), Path(f"--context-values {key}"), kubernetes=True)
        context[key] = sendable(documents[0].error, documents[0].data) if documents else None
    return context


def _pairs(flag: str, word: str, pairs: Iterable[str]) -> Iterator[tuple[str, str]]:
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise InputError(f"{flag} takes KEY={word}, not {pair!r}.")
        yield key, value


def _stream(path: Path) -> list[Document]:
    """A file's documents, or those of a folder's YAML files. A List, as kubectl prints it, is unpacked."""
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.suffix.lower() in (".yaml", ".yml"))
        if not files:
            raise InputError(f"{path}: this folder has no .yaml or .yml file.")
    documents = []
    for document in (d for file in files for d in read_documents(file, kubernetes=True)):
        listed = text(document.data, "kind") == "List" and isinstance(document.data.get("items"), list)
        documents += [Document(document.path, item) for item in document.data["items"]] if listed else [document]
    if not documents:
        raise InputError(f"{path}: there is no object in it. Check how it was written, or leave the option out.")
    return documents


def streams(paths: Iterable[Path]) -> list[Document]:
    return [document for path in paths for document in _stream(path)]


def _of_kind(path: Path, kinds: Sequence[str]) -> list[Document]:
    """At least one. People keep other objects in the same file, and those are passed over."""
    documents = _stream(path)
    if not (matching := [document for document in documents if text(document.data, "kind") in kinds]):
        found = ", ".join(text(document.data, "kind") or "a document with no kind" for document in documents)
        raise InputError(f"{path}: expected kind {kinds[0]}, found {found}.")
    return matching


def _one_of_kind(path: Path, kinds: Sequence[str]) -> Document:
    first, *others = _of_kind(path, kinds)
    if others:
        raise others[0].error([], f"a second {kinds[0]}. Give a file with only the one to use.")
    return first


def sendable(error: Blame, value: Any, keys: Sequence[str | int] = (), levels: int = 0) -> Any:
    """The value, if a request can carry it."""
    if levels > MAX_LEVELS:
        raise error(keys, f"nested deeper than the {MAX_LEVELS} levels that fit in a request.")
    if isinstance(value, int | float) and (abs(value) > 1e308 or math.isnan(value)):
        raise error(keys, "JSON has no such number. Put it in quotes.")
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            sendable(error, item, (*keys, key), levels + 1)
    return value


def read_steps(document: Document, keys: list[str], spec: manifests.PipelineSpec, cluster: Cluster) -> list[Step]:
    steps = []
    for position, step in enumerate(spec.pipeline):
        place: list[str | int] = [*keys, "pipeline", position]
        secrets = {
            credential.name: (credential.secret_ref.namespace, credential.secret_ref.name)
            for credential in step.credentials
            if credential.source == "Secret" and credential.secret_ref
        }
        _require_secrets(document, place, secrets, cluster)
        given = sendable(document.error, step.input, [*place, "input"])
        steps.append(Step(step.step, step.function_ref.name, given, secrets, _declared(step.requirements)))
    return steps


def _require_secrets(
    document: Document, place: list[str | int], secrets: Mapping[str, tuple[str, str]], cluster: Cluster
) -> None:
    for secret in secrets.values():
        if secret not in cluster.secrets:
            name, known = "/".join(secret), map("/".join, cluster.secrets)
            problem = f"the Secret {name} is missing.{suggestion(name, known)} Give it with --function-credentials."
            raise document.error([*place, "credentials"], problem)


def _declared(requirements: manifests.StepRequirements) -> pb.Requirements:
    declared = pb.Requirements()
    for wanted in requirements.required_resources:
        selector = pb.ResourceSelector(api_version=wanted.api_version, kind=wanted.kind, namespace=wanted.namespace)
        if wanted.name:
            selector.match_name = wanted.name
        elif wanted.match_labels is not None:
            selector.match_labels.CopyFrom(pb.MatchLabels(labels=wanted.match_labels))
        declared.resources[wanted.requirement_name].CopyFrom(selector)
    for schema in requirements.required_schemas:
        declared.schemas[schema.requirement_name].CopyFrom(
            pb.SchemaSelector(api_version=schema.api_version, kind=schema.kind)
        )
    return declared


def _schemas(folder: Path) -> Schemas:
    schemas = Schemas()
    for file in sorted(folder.rglob("*.json")) if folder.is_dir() else [folder]:
        schemas.add(read_document(file, kubernetes=True).data)
    if not schemas:
        raise InputError(f"{folder}: no OpenAPI v3 schema here has an x-kubernetes-group-version-kind.")
    return schemas


def _as_defined(given: Object, identity: manifests.Named, xrd: Document) -> Object:
    """With the XRD's defaults. A claim becomes the composite that Crossplane would make for it."""
    spec = mapping(xrd.data, "spec")
    kind, claim_kind = text(spec, "names", "kind"), text(spec, "claimNames", "kind")
    versions = spec["versions"] if isinstance(spec.get("versions"), list) else []
    version = next((v for v in versions if f"{spec.get('group')}/{text(v, 'name')}" == identity.api_version), None)
    if version is None or identity.kind not in (kind, claim_kind):
        raise xrd.error(["spec"], f"it does not define {identity.api_version} {identity.kind}.")
    composite: Object = with_defaults(given, mapping(version, "schema", "openAPIV3Schema"))
    if identity.kind != kind:
        composite = composites.for_claim(composite, kind)
    sendable(xrd.error, composite)
    return composite
