"""What the API server asks of any object's metadata, and of the few built-in kinds that hold plain data."""

import base64
import re
from collections.abc import Iterator

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Ground, Refusal
from wireproof_reference.crossplane.apiserver.schemas import PRESERVES, violations
from wireproof_reference.crossplane.caller.apply import valid_name
from wireproof_reference.crossplane.objects import group_and_kind, mapping, text

MOST_ANNOTATION_BYTES = 256 * 1024

_WORD = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_WORD_RULE = "at most 63 letters, digits and - _ . with a letter or digit at each end"
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_DATA_KEY = re.compile(r"[-._a-zA-Z0-9]{1,253}")
_STRICTER_NAMES = {
    ("", "Namespace"): (_DNS_LABEL, "at most 63 lower-case letters, digits and hyphens"),
    ("", "Service"): (
        re.compile(rf"(?=[a-z]){_DNS_LABEL.pattern}"),
        "at most 63 lower-case letters, digits and hyphens, starting with a letter",
    ),
    ("batch", "CronJob"): (re.compile(".{1,52}"), "at most 52 characters"),
    ("batch", "Job"): (re.compile(".{1,63}"), "at most 63 characters"),
}
_TEXT: Object = {"type": "string", "nullable": True}
_TEXTS: Object = {"type": "object", "nullable": True, "additionalProperties": _TEXT}
_ANYTHING: Object = {PRESERVES: True}
_METADATA: Object = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("name", "generateName", "namespace", "uid", "resourceVersion", "selfLink"), _TEXT),
        **dict.fromkeys(("labels", "annotations"), _TEXTS),
        **dict.fromkeys(("generation", "creationTimestamp", "deletionTimestamp"), _ANYTHING),
        **dict.fromkeys(("deletionGracePeriodSeconds", "ownerReferences", "finalizers", "managedFields"), _ANYTHING),
    },
}
PLAIN_DATA: dict[str, Object] = {
    "ConfigMap": {"properties": {"data": _TEXTS, "binaryData": _TEXTS, "immutable": {"type": "boolean"}}},
    "Secret": {"properties": {"data": _TEXTS, "stringData": _TEXTS, "immutable": {"type": "boolean"}, "type": _TEXT}},
}
"""The schemas of these kinds of v1."""


def metadata_refusals(body: Object) -> Iterator[Refusal]:
    metadata = mapping(body, "metadata")
    if malformed := list(violations(metadata, _METADATA, ("metadata",))):
        yield from malformed
        return

    def refusal(problem: str, value: object, *keys: str) -> Refusal:
        return Refusal(Ground.METADATA, ("metadata", *keys), problem, value)

    name = text(metadata, "name")
    pattern, rule = _STRICTER_NAMES.get(group_and_kind(body), (None, ""))
    if not valid_name(name, body) or (pattern and not pattern.fullmatch(name)):
        rule = rule or "at most 253 lower-case letters, digits, hyphens and dots"
        yield refusal(f"{name!r} is no valid name: {rule}", name, "name")
    if (namespace := text(metadata, "namespace")) and not _DNS_LABEL.fullmatch(namespace):
        yield refusal(f"{namespace!r} is no valid namespace", namespace, "namespace")
    if metadata.get("managedFields"):
        yield refusal("an apply must not set it", None, "managedFields")
    labels, annotations = mapping(metadata, "labels"), mapping(metadata, "annotations")
    for member, keys in (("labels", labels), ("annotations", annotations)):
        for key in keys:
            if not _is_qualified(key.lower() if member == "annotations" else key):
                yield refusal(f"{key!r} is no valid key: an optional DNS prefix and /, then {_WORD_RULE}", key, member)
    for key, value in labels.items():
        if value and not _WORD.fullmatch(value):
            yield refusal(f"{value!r} is no valid label value: {_WORD_RULE}", value, "labels", key)
    if sum(len(f"{key}{value or ''}".encode()) for key, value in annotations.items()) > MOST_ANNOTATION_BYTES:
        yield refusal(f"together they exceed {MOST_ANNOTATION_BYTES:,} bytes", None, "annotations")


def data_refusals(body: Object) -> Iterator[Refusal]:
    """Of a ConfigMap or a Secret that fits its schema."""
    encoded = "data" if body["kind"] == "Secret" else "binaryData"
    for member in ("data", "binaryData", "stringData"):
        for key, value in mapping(body, member).items():
            if not _DATA_KEY.fullmatch(key):
                yield Refusal(Ground.VALUE, (member,), f"{key!r} is no valid key: letters, digits and - _ .", key)
            try:
                if member == encoded:
                    base64.b64decode(re.sub(r"[\r\n]", "", value or ""), validate=True)
            except ValueError:
                yield Refusal(Ground.TYPE, (member, key), "the value is not base64")


def _is_qualified(key: str) -> bool:
    prefix, slash, word = key.rpartition("/")
    return bool(_WORD.fullmatch(word)) and (not slash or valid_name(prefix, {}))
