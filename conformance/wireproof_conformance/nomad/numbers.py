"""Finds the numbers in a message that JSON cannot hold."""

import math
from collections.abc import Iterator, Mapping, MutableSequence

from google.protobuf.message import Message


def not_finite(value: object, place: str) -> Iterator[tuple[str, float]]:
    """Each with its place."""
    if isinstance(value, Message):
        for field, content in value.ListFields():
            yield from not_finite(content, f"{place}.{field.name}")
    elif isinstance(value, Mapping | MutableSequence):
        for key, item in sorted(value.items()) if isinstance(value, Mapping) else enumerate(value):
            yield from not_finite(item, f"{place}[{key}]")
    elif isinstance(value, float) and not math.isfinite(value):
        yield place, value
