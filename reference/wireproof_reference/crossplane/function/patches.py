"""Patches: read a value from one object, transform it, and write it to another."""

from collections.abc import Iterator, Sequence
from typing import Any

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.function import fieldpath, spec
from wireproof_reference.crossplane.function.errors import ComposeError
from wireproof_reference.crossplane.function.fieldpath import MISSING
from wireproof_reference.crossplane.function.gotext import sprintf
from wireproof_reference.crossplane.function.spec import needed
from wireproof_reference.crossplane.function.transforms import transform

_DEPRECATED = {"MergeObject": "MergeObjects", "AppendArray": "ForceMergeObjectsAppendArrays"}


def direction(patch: spec.Patch) -> str:
    """FromComposite, ToComposite, FromEnvironment or ToEnvironment."""
    return patch.type.removeprefix("Combine").removesuffix("FieldPath")


def inline_sets(patches: Sequence[spec.Patch], sets: Sequence[spec.PatchSet]) -> Iterator[spec.Patch]:
    by_name = {patch_set.name: patch_set.patches for patch_set in sets}
    for patch in patches:
        if patch.type != "PatchSet":
            yield patch
        elif patch.patch_set_name not in by_name:
            raise ComposeError(f"there is no patch set {patch.patch_set_name!r}")
        elif any(inner.type == "PatchSet" for inner in by_name[patch.patch_set_name]):
            raise ComposeError(f"the patch set {patch.patch_set_name!r} holds another patch set")
        else:
            yield from by_name[patch.patch_set_name]


def apply_patch(patch: spec.Patch, source: Object, target: Object) -> str | None:
    """Returns the path of a required value that is missing. An optional one only skips the patch."""
    combine: spec.Combine | None = needed(patch.combine, "combine") if patch.type.startswith("Combine") else None
    if combine:
        paths, destination = (
            [v.from_field_path for v in combine.variables],
            needed(patch.to_field_path, "toFieldPath"),
        )
    else:
        paths = [needed(patch.from_field_path, "fromFieldPath")]
        destination = patch.to_field_path or paths[0]

    values = [fieldpath.read(source, path) for path in paths]
    for path, value in zip(paths, values, strict=True):
        if value is MISSING:
            return path if patch.policy.from_field_path == "Required" else None
    value = sprintf(combine.string.fmt, values) if combine else values[0]
    for step in patch.transforms:
        value = transform(step, value)

    if not (places := fieldpath.expand(target, destination)):
        raise ComposeError(f"{destination} matches no field")
    policy = _DEPRECATED.get(patch.policy.to_field_path, patch.policy.to_field_path)
    for place in places:
        fieldpath.write(target, place, _merge(fieldpath.read(target, place), value, policy))
    return None


def _merge(existing: Any, value: Any, policy: str) -> Any:
    if policy == "Replace" or existing in (MISSING, None):
        return value
    if isinstance(existing, dict) and isinstance(value, dict):
        return existing | {key: _merge(existing.get(key), item, policy) for key, item in value.items()}
    if isinstance(existing, list) and isinstance(value, list) and policy.endswith("AppendArrays"):
        return existing + [item for item in value if item not in existing]
    return value if policy.startswith("Force") else existing
