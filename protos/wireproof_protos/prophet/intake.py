"""Bounds the memory that a peer can make us spend.

The frame limit does not: a peer can send frames without end, and two bytes on the wire can parse into a hundred.
"""

import contextlib
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

VALUE_BYTES = 128
"""About what one value takes once it has been parsed."""

MAX_HELD_BYTES = 256 * 1024 * 1024
"""Room for two init events of the largest size, with the smallest shards."""

_MESSAGE_BYTES = 2048
_NOT_WORTH_COUNTING = 256
_LENGTH_DELIMITED = 2
_FIXED_SIZES = {1: 8, 5: 4}
_CONTINUATION_BYTES = bytes(range(0x80, 0x100))


class TooMuch(Exception):
    pass


class Allowance:
    """The memory that received messages may take between two calls of `renew`."""

    def __init__(self) -> None:
        self.spent = 0

    def renew(self) -> None:
        self.spent = 0

    def spend(self, body: bytes, kind: type[Message]) -> None:
        """For a body that is about to be parsed. Raises `refusal()` if it cannot be afforded."""
        left = MAX_HELD_BYTES - self.spent
        small = len(body) <= _NOT_WORTH_COUNTING
        values = len(body) // 4 if small else count_values(body, kind, left // VALUE_BYTES)
        cost = _MESSAGE_BYTES + len(body) + values * VALUE_BYTES
        if cost > left:
            raise self.refusal(f"more than can be kept in {MAX_HELD_BYTES >> 20} MiB of memory")
        self.spent += cost

    def refusal(self, what: str) -> Exception:
        return TooMuch(what)


def count_values(data: bytes, kind: type[Message], limit: int) -> int:
    """The values in a message at every depth, without parsing it. Counting stops soon after `limit`, or at a fault."""
    count = 0
    unread: list[tuple[int, int, Any]] = [(0, len(data), kind.DESCRIPTOR)]
    with contextlib.suppress(IndexError):
        while unread and count <= limit:
            at, end, descriptor = unread.pop()
            fields = descriptor.fields_by_number
            while at < end and count <= limit:
                count += 1
                tag, at = _varint(data, at)
                if tag & 7 == 0:
                    _, at = _varint(data, at)
                elif tag & 7 != _LENGTH_DELIMITED:
                    at += _FIXED_SIZES.get(tag & 7, 0)
                else:
                    length, start = _varint(data, at)
                    at = min(start + length, end)
                    if not length or (field := fields.get(tag >> 3)) is None:
                        continue
                    if field.message_type:
                        unread.append((start, at, field.message_type))
                    elif field.type not in (FieldDescriptor.TYPE_BYTES, FieldDescriptor.TYPE_STRING):
                        count += len(data[start:at].translate(None, _CONTINUATION_BYTES))
    return count


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[at]
        value, at = value | (byte & 0x7F) << shift, at + 1
        if byte < 0x80:
            break
    return value, at
