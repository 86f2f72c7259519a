"""Other ways to pack one config. A plugin that takes one of them, and not Nomad's, objects to the encoding."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import msgpack

from wireproof_protos.nomad.config import pack, wire_form
from wireproof_protos.nomad.hcl.values import Value


def other_encodings(value: Value) -> Iterator[tuple[str, bytes]]:
    """Each with its description, leaving out those that come to the same bytes."""
    alternatives = {
        "with its nil items left out": msgpack.packb(_without_nil(wire_form(value))),
        "with floats for the numbers that Nomad sends as strings": msgpack.packb(_with_floats(value)),
        "with str16 in place of str8": msgpack.packb(wire_form(value), use_bin_type=False),
    }
    return ((how, packed) for how, packed in alternatives.items() if packed != pack(value))


def _without_nil(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _without_nil(item) for key, item in data.items() if item is not None}
    return list(map(_without_nil, data)) if isinstance(data, list) else data


def _with_floats(value: Value) -> Any:
    if isinstance(value, dict):
        return {key: _with_floats(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    sent = wire_form(value)
    return float(sent) if isinstance(value, Fraction) and isinstance(sent, str) else sent
