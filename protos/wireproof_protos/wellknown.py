"""Protobuf's well-known types as the private pool defines them, and Struct to and from plain data.

These classes are not the ones in google.protobuf: cross between the two as bytes or plain data.
"""

from typing import TYPE_CHECKING, Any

from wireproof_protos.pool import POOL, message_class

if TYPE_CHECKING:
    from google.protobuf.duration_pb2 import Duration
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.struct_pb2 import ListValue, Struct, Value
else:
    Duration, Empty, ListValue, Struct, Value = (
        message_class(POOL.FindMessageTypeByName(f"google.protobuf.{name}"))
        for name in ("Duration", "Empty", "ListValue", "Struct", "Value")
    )

__all__ = ["Duration", "Empty", "ListValue", "Object", "Struct", "Value", "from_struct", "to_struct"]

Object = dict[str, Any]
"""A JSON object."""

LARGEST_EXACT_INTEGER = 2**53


def to_struct(data: Object) -> Struct:
    struct = Struct()
    struct.update(data)
    return struct


def from_struct(struct: Struct) -> Object:
    """Plain data with sorted keys and whole numbers as int. Unlike json_format, it never raises.

    A Value with no kind becomes NaN, the other thing that JSON cannot express.
    """
    fields = struct.fields
    return {key: _from_value(fields[key]) for key in sorted(fields)}


def _from_value(value: Value) -> Any:
    match value.WhichOneof("kind"):
        case "string_value":
            return value.string_value
        case "struct_value":
            return from_struct(value.struct_value)
        case "number_value":
            number = value.number_value
            return int(number) if number.is_integer() and abs(number) <= LARGEST_EXACT_INTEGER else number
        case "bool_value":
            return value.bool_value
        case "list_value":
            return [_from_value(item) for item in value.list_value.values]
        case "null_value":
            return None
        case _:
            return float("nan")
