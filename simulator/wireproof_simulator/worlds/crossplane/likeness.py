"""Whether the copies of an XR differ in nothing that can show in a run.

A copy has its own name, uid and composite label. Crossplane carries them into the metadata of its resources, and no
further. So they show only if the function reads metadata, or in a key or a message that is made from them.
"""

from collections.abc import Iterable, Iterator

from wireproof_protos.crossplane import COMPOSITE_LABEL
from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.caller.apply import valid_name
from wireproof_reference.crossplane.caller.pipeline import Step
from wireproof_reference.crossplane.function import fieldpath, spec
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reference.crossplane.objects import mapping, text

_HARMLESS_TO_SET = {"name", "namespace", "labels", "annotations"}
"""Of a resource's metadata. A generateName or an owner can fail a run in a way that depends on the XR's uid."""


def are_alike(copy: Object, steps: Iterable[Step]) -> bool:
    """For the reference function, and the copies whose names are as long as this one's. In doubt they are not."""
    name = text(copy, "metadata", "name")
    # An invalid name is quoted in the failure, and a long one is cut short.
    if len(name) > 50 or not valid_name(name, {}):
        return False
    try:
        return all(_is_blind(part) for step in steps for part in _parts(spec.parse_input(step.input or {})))
    except ComposeError:
        return False


def _parts(value: object) -> Iterator[spec.Part]:
    if isinstance(value, spec.Part):
        yield value
        value = [member for _, member in value]
    for item in value if isinstance(value, list) else ():
        yield from _parts(item)


def _is_blind(part: spec.Part) -> bool:
    # The key of the connection Secret holds the XR's name, and a schema may judge a resource's name.
    if isinstance(part, spec.Template) and (
        part.connection_details or part.check_schema or mapping(part.base, "metadata").keys() - _HARMLESS_TO_SET
    ):
        return False
    return all(
        (_is_harmless_to_set if member == "to_field_path" else _is_common)(fieldpath.parse(path))
        for member, path in part
        if member.endswith("field_path") and path
    )


def _is_common(path: fieldpath.Path) -> bool:
    """Whether all copies, and all copies of a resource, hold the same there."""
    match path:
        case ("metadata", "labels", label, *_):
            return label != COMPOSITE_LABEL
        case ("metadata", "annotations" | "namespace", *_):
            return True
    return path[0] not in ("metadata", "*")


def _is_harmless_to_set(path: fieldpath.Path) -> bool:
    match path:
        case ("metadata", member, *_):
            return member in _HARMLESS_TO_SET
    return path[0] not in ("metadata", "*")
