"""One case's files, read into what is played."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from wireproof_conformance.composition.inputs.cases import Pair, Pairing
from wireproof_conformance.composition.inputs.manifests import Definitions, documents_in, name_of, of_kind, read
from wireproof_conformance.composition.options import CompositionOptions
from wireproof_conformance.crossplane.connection_details import read_connection_details
from wireproof_conformance.engine.options.secrets import hide_secrets_in
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import Document
from wireproof_protos.plumbing.masking import Masker
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Refusal
from wireproof_reference.crossplane.apiserver.server import ApiServer
from wireproof_reference.crossplane.caller import composites, files, manifests
from wireproof_reference.crossplane.caller.cluster import Cluster
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.objects import dig, group_and_kind, mapping, text

_MOST_REFUSALS_SHOWN = 5


@dataclass(frozen=True)
class Scenario:
    example: Object
    """The XR or the claim, as the user would apply it."""
    composition: Object
    definition: Object | None
    steps: Sequence[Step]
    api: ApiServer
    cluster: Cluster
    context: Object
    observed: dict[str, Object]
    connection_details: dict[str, dict[str, bytes]]
    updates: Sequence[tuple[str, Object]] = ()
    """The example as edited, each with the name of its file."""
    neighbours: Sequence[Object] = ()

    @property
    def is_claim(self) -> bool:
        return text(self.example, "kind") != text(self.composition, "spec", "compositeTypeRef", "kind")

    @cached_property
    def may_be_namespaced(self) -> bool:
        """Without its XRD, nothing says whether an XR that names no namespace would get kubectl's."""
        unplaced = not (self.definition or text(self.example, "metadata", "namespace"))
        return unplaced and composites.is_modern(self.composite_for(self.example))

    def refusals(self, example: Object, old: Object | None = None) -> list[Refusal]:
        return self.api.refusals_of_kubectl(example, old and self.api.stored(old))

    def composite_for(self, example: Object, name: str = "") -> Object:
        """The XR that Crossplane reconciles. `name` is for that of a claim, which gets one of its own."""
        reference = mapping(self.composition, "spec", "compositeTypeRef")
        composite = self.api.stored(example) | {"apiVersion": reference["apiVersion"]}
        if self.is_claim:
            composite = composites.for_claim(composite, reference["kind"])
            composite["metadata"] |= {"name": name} if name else {}
        return composites.bound_to(composites.as_created(composite, self.definition), self.composition)

    def hide_secrets(self, masker: Masker) -> None:
        for data in (*self.cluster.secrets.values(), *self.connection_details.values()):
            for value in data.values():
                masker.hide(value)
        hide_secrets_in(masker, [self.example, self.context, *self.cluster.objects, *self.observed.values()])


def load_scenario(options: CompositionOptions) -> Scenario:
    pair = _only_pair(options)
    cluster = _cluster(options, pair)
    api = ApiServer(
        Definitions([pair.xrd.path if pair.xrd else None, *(options.crds or ())], pair.xr.path).of, cluster.schemas
    )
    example = _admitted(pair.xr, api)
    scenario = Scenario(
        example=example,
        composition=pair.composition.data,
        definition=pair.xrd.data if pair.xrd else None,
        steps=_steps(pair, cluster),
        api=api,
        cluster=cluster,
        context=files.read_context(options.context_values or [], options.context_files or []),
        observed=files.read_observed(options.observed_resources or []),
        connection_details=read_connection_details(options.connection_details or []).by_resource,
    )
    others = [each for each in documents_in([pair.xr.path, *(options.neighbours or ())]) if _is_like(each, example)]
    neighbours = [body for body in (_as_applied(each.data, api) for each in others) if not scenario.refusals(body)]
    return replace(scenario, updates=_updates(options, example, api), neighbours=neighbours)


def _only_pair(options: CompositionOptions) -> Pair:
    pairing = Pairing(options)
    for error in pairing.refused.values():
        raise error
    if pairing.pairs[1:]:
        raise InputError("here only one case can run. Choose it with --xr-name and --composition-name.")
    return pairing.pairs[0]


def _as_applied(body: Object, api: ApiServer) -> Object:
    """A status is dropped on creation, and so is the namespace of a kind that has none."""
    metadata = {key: value for key, value in mapping(body, "metadata").items() if key != "managedFields"}
    if not metadata.get("name") and (prefix := text(metadata, "generateName")):
        metadata["name"] = f"{prefix[:58]}x7k2p"
    if (namespaced := api.kind_of(body).namespaced) is not None:
        namespace = metadata.pop("namespace", None)
        metadata |= {"namespace": namespace or "default"} if namespaced else {}
    return {key: value for key, value in body.items() if key != "status"} | {"metadata": metadata}


def _admitted(document: Document, api: ApiServer, old: Object | None = None) -> Object:
    body = _as_applied(files.sendable(document.error, document.data), api)
    if refusals := api.refusals_of_kubectl(body, old and api.stored(old)):
        listed = " ".join(re.sub(r"(?<![.?])$", ".", str(each)) for each in refusals[:_MOST_REFUSALS_SHOWN])
        place = str(document.error(refusals[0].keys, "")).partition(": ")[0]
        raise InputError(f"{place}: the API server would refuse this {body['kind']}. {listed}")
    return body


def _is_like(document: Document, example: Object) -> bool:
    return all(document.data[member] == example[member] for member in ("apiVersion", "kind"))


def _updates(options: CompositionOptions, example: Object, api: ApiServer) -> list[tuple[str, Object]]:
    updates = []
    for path in options.update or ():
        name = text(example, "metadata", "name")
        same = [each for each in documents_in([path]) if _is_like(each, example) and name_of(each) == name]
        if not same:
            raise InputError(f"--update {path}: it holds no {example['kind']} named {name}.")
        updates += [(each.path.name, _admitted(each, api, example)) for each in same]
    return updates


def _steps(pair: Pair, cluster: Cluster) -> list[Step]:
    document = pair.composition
    if dig(document.data, "spec", "resources") and not dig(document.data, "spec", "pipeline"):
        raise document.error(["spec"], "Crossplane 2 runs only pipelines. `crossplane beta convert` makes one.")
    spec = document.parse(manifests.Composition).spec
    wanted = pair.xr.data["apiVersion"]
    if pair.xrd:
        versions = dig(pair.xrd.data, "spec", "versions") or ()
        version = next((text(each, "name") for each in versions if dig(each, "referenceable")), None)
        wanted = f"{group_and_kind(pair.xr.data)[0]}/{version}" if version else wanted
    if spec.composite_type_ref.api_version != wanted:
        problem = f"it composes {spec.composite_type_ref.api_version}, but Crossplane looks for {wanted}."
        raise document.error(["spec", "compositeTypeRef"], problem)
    return files.read_steps(document, ["spec"], spec, cluster)


def _cluster(options: CompositionOptions, pair: Pair) -> Cluster:
    """What stands in the XR's own file is applied with it."""
    given = files.read_cluster([], options.required_schemas, [])
    companions = [each for each in read(pair.xr.path).documents if each is not pair.xr]
    objects: dict[tuple[str, ...], Object] = {}
    documents = [*files.streams(options.required_resources or ()), *companions]
    for document in documents:
        document.parse(manifests.Typed)
        body = document.data
        if body["kind"] not in ("Composition", "CompositeResourceDefinition", "CustomResourceDefinition"):
            place = (
                body["apiVersion"],
                body["kind"],
                text(body, "metadata", "namespace"),
                name_of(document) or str(len(objects)),
            )
            objects.setdefault(place, files.sendable(document.error, body))
    secrets = {}
    for document in (*of_kind(documents, "Secret"), *files.streams(options.function_credentials or ())):
        # A repository often holds a Secret with a placeholder where its base64 belongs.
        if any(document is each for each in documents) and name_of(document) not in _credential_names(pair):
            continue
        secret = document.parse(manifests.Secret)
        spelt = {key: str(value).encode() for key, value in secret.string_data.items()}
        secrets[secret.metadata.namespace, secret.metadata.name] = secret.data | spelt
    return Cluster(list(objects.values()), given.schemas, secrets)


def _credential_names(pair: Pair) -> set[str]:
    steps = dig(pair.composition.data, "spec", "pipeline")
    credentials = (dig(step, "credentials") for step in (steps if isinstance(steps, list) else ()))
    return {text(each, "secretRef", "name") for listed in credentials if isinstance(listed, list) for each in listed}
