"""YAML as sigs.k8s.io/yaml turns it into JSON, which is how kubectl and Crossplane read a manifest."""

import base64
import math
import re
import struct
from decimal import Decimal
from typing import Any

import yaml
from yaml.composer import Composer

TAG = "tag:yaml.org,2002:"
_PLAIN = ""
"""Stands for the tag of a scalar with no tag and no quotes, whose type follows from its spelling."""

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{f"{sign}.{word}": float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "Inf", "INF")},
}
_INTEGERS = (
    (re.compile(r"[-+]?0[xX][0-9a-fA-F]+"), 16),
    (re.compile(r"[-+]?0([oO][0-7])?[0-7]*"), 8),
    (re.compile(r"[-+]?0[bB][01]+|0b[-+][01]+"), 2),
    (re.compile(r"[-+]?[1-9][0-9]{0,19}"), 10),
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_TIMESTAMP = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)?)?")
_TYPES = {f"{TAG}bool": bool, f"{TAG}int": int, f"{TAG}float": float, f"{TAG}null": type(None)}
_INT64 = range(-(2**63), 2**63)


def plain_value(text: str) -> Any:
    """What a scalar with no tag and no quotes stands for."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-0123456789" and not _FRACTION.fullmatch(text):
        return text
    digits = text.replace("_", "")
    for spelling, base in _INTEGERS:
        if spelling.fullmatch(digits):
            number = int(digits.removeprefix("0b") if base == 2 else digits, base)
            if number in _INT64 or (0 < number < 2**64 and "+" not in digits):
                return number
    return float(digits) if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)) else text


class KubernetesLoader(Composer, yaml.CBaseLoader):
    """libyaml parses, as its port to Go does. PyYAML's composer takes over because an anchor may be defined again."""

    def __init__(self, text: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        Composer.__init__(self)

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent) and event.anchor:
            self.anchors.pop(event.anchor, None)
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.ScalarEvent):
            node.tag = event.tag or (f"{TAG}str" if event.style else _PLAIN)
        if isinstance(event, yaml.AliasEvent) and _is_merge(index) and not isinstance(node, yaml.MappingNode):
            raise _error(index, "an alias after << must stand for a mapping")
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.construct_document(item) for item in node.value]
        mapping: dict[str, Any] = {}
        # Whatever comes later wins, also a merge over the keys before it.
        for key, value in node.value:
            if _is_merge(key):
                for source in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(source, yaml.MappingNode):
                        raise _error(source, "<< takes a mapping or a list of mappings")
                    mapping |= self.construct_document(source)
            else:
                mapping[self._key(key)] = self.construct_document(value)
        return mapping

    def _scalar(self, node: yaml.ScalarNode) -> Any:
        text = str(self.construct_scalar(node))
        if node.tag == f"{TAG}binary":
            decoded = base64.b64decode(re.sub("[\r\n]", "", text), validate=True).decode(errors="surrogateescape")
            return re.sub("[\udc80-\udcff]", "\N{REPLACEMENT CHARACTER}", decoded)
        if node.tag == f"{TAG}timestamp" and not _TIMESTAMP.fullmatch(text):
            raise _error(node, "the value does not fit its tag !!timestamp")
        if node.tag != _PLAIN and node.tag not in _TYPES:
            return text
        value = plain_value(text)
        if node.tag == f"{TAG}float" and type(value) is int and value in _INT64:
            return float(value)
        if node.tag != _PLAIN and type(value) is not _TYPES[node.tag]:
            raise _error(node, f"the value does not fit its tag !!{node.tag.removeprefix(TAG)}")
        return value

    def _key(self, node: yaml.Node) -> str:
        match key := self.construct_document(node):
            case str():
                return key
            case bool():
                return str(key).lower()
            case int() if key in _INT64:
                return str(key)
            case float():
                return _as_float32(key)
        raise _error(node, "Kubernetes cannot use this as a key. Put it in quotes")


def _is_merge(key: object) -> bool:
    return isinstance(key, yaml.ScalarNode) and key.value == "<<" and key.tag in (_PLAIN, "!", f"{TAG}merge")


def _as_float32(number: float) -> str:
    """As Go prints it with the fewest digits."""

    def narrowed(value: float) -> float:
        return float(struct.unpack("f", struct.pack("f", value))[0])

    if not math.isfinite(number := narrowed(number)):
        return str(number).replace("inf", ".inf").replace("nan", ".nan")
    shortest = next(text for places in range(9) if narrowed(float(text := f"{number:.{places}e}")) == number)
    return format(Decimal(shortest), "f") if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _error(node: yaml.Node, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
