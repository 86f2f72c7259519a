"""Pairs an XR with its XRD and its Compositions, as Crossplane would."""

from collections.abc import Sequence

from wireproof_conformance.composition.inputs.manifests import name_of, nearest_by_name
from wireproof_protos.errors import suggestion
from wireproof_protos.plumbing.documents import Document
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.kinds import kind_in, kinds_defined
from wireproof_reference.crossplane.caller.openapi import with_defaults
from wireproof_reference.crossplane.objects import group_and_kind, mapping, text

_REMEDY = "Add the file that holds it, or leave the example out with --exclude."


def definition_for(xr: Document, definitions: Sequence[Document]) -> Document | None:
    defining = (each for each in definitions if group_and_kind(xr.data) in kinds_defined(each.data))
    return next(nearest_by_name(defining, xr.path), None)


def composed_kind(composition: Document) -> tuple[str, str]:
    return group_and_kind(mapping(composition.data, "spec", "compositeTypeRef"))


def compatible(xr: Document, xrd: Document | None, compositions: Sequence[Document]) -> list[Document]:
    kind = next(kinds_defined(xrd.data)) if xrd else group_and_kind(xr.data)
    return list(nearest_by_name((each for each in compositions if composed_kind(each) == kind), xr.path))


def selected(xr: Document, xrd: Document | None, candidates: Sequence[Document]) -> list[Document]:
    """All among which Crossplane would draw one. Raises InputError if there is none."""
    definition: Object = xrd.data if xrd else {}
    schema = kind_in(definition, xr.data["apiVersion"], xr.data["kind"]).schema if xrd else None
    spec = mapping(with_defaults(xr.data, schema or {}), "spec")
    choice = mapping(spec, "crossplane") or spec
    labels = mapping(choice, "compositionSelector", "matchLabels")
    name = text(definition, "spec", "enforcedCompositionRef", "name") or text(choice, "compositionRef", "name")
    if not name and not choice.get("compositionSelector"):
        name = text(definition, "spec", "defaultCompositionRef", "name")
    names = list(map(name_of, candidates))
    if name:
        if name not in names:
            hint = suggestion(name, names) or f" {_REMEDY}"
            raise xr.error(["spec"], f"it gets the Composition {name}, which no file holds.{hint}")
        return [candidates[names.index(name)]]
    fitting = [each for each in candidates if labels.items() <= mapping(each.data, "metadata", "labels").items()]
    if not fitting:
        wanted = ", ".join(f"{key}={value}" for key, value in labels.items())
        raise xr.error(["spec"], f"no Composition has the labels {wanted}: not {', '.join(names)}. {_REMEDY}")
    # Examples for `crossplane render` each bring their own.
    return [each for each in fitting if each.path.parent == xr.path.parent] or fitting


def spellings(xr: Document) -> list[str]:
    """What --xr-name may be, the shortest first."""
    names = [name_of(xr), f"{text(xr.data, 'metadata', 'namespace')}/{name_of(xr)}".removeprefix("/")]
    return [*names, *(f"{xr.data['kind']}/{name}" for name in names)]
