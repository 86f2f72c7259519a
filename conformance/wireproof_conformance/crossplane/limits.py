"""How much of a function's responses the suite takes in. What is beyond that is inconclusive, never a failure."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import Message

from wireproof_conformance.engine.process.memory import MemoryAllowance
from wireproof_protos.crossplane import MAX_MESSAGE_BYTES
from wireproof_protos.pb import crossplane as pb

LARGEST_RESPONSE_BYTES = 2 * MAX_MESSAGE_BYTES
"""Beyond what Crossplane accepts, so that a response which is a little too large can be measured."""
MOST_ENTRIES = 5_000
MOST_VALUES = 100_000
SMALL_BYTES = 32 * 1024


def too_much(response: pb.RunFunctionResponse, size: int, memory: MemoryAllowance) -> str:
    """Why it is not examined, or nothing. Size alone says little: two bytes can hold a value."""
    asked = response.requirements
    lists = (response.desired.resources, response.results, response.conditions)
    if sum(map(len, (*lists, asked.resources, asked.extra_resources, asked.schemas))) > MOST_ENTRIES:
        return f"more than {MOST_ENTRIES:,} resources, results, conditions and requirements"
    if size <= SMALL_BYTES:
        return ""
    if memory.used_up:
        return f"{size:,} bytes, after earlier ones had taken up {memory}"
    if any(count > MOST_VALUES for count, _ in enumerate(_values(response), 1)):
        return f"more than {MOST_VALUES:,} values"
    return ""


def _values(value: Any) -> Iterator[None]:
    """One for each element of a list or a map, at any depth."""
    if isinstance(value, Message):
        for _, content in value.ListFields():
            yield from _values(content)
    elif not isinstance(value, str | bytes | int | float):
        for item in value.values() if hasattr(value, "values") else value:
            yield None
            yield from _values(item)
