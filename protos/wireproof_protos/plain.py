"""Messages as JSON data that a person can read."""

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from wireproof_protos.plumbing.masking import MAX_TEXT
from wireproof_protos.wellknown import from_struct


def plain(value: Any) -> Any:
    """Messages, bytes and containers as JSON data. Unlike json_format, it accepts every message."""
    if isinstance(value, Message):
        if value.DESCRIPTOR.full_name == "google.protobuf.Struct":
            return plain(from_struct(value))  # type: ignore[arg-type]
        return {field.name: _plain_field(field, content) for field, content in value.ListFields()}
    if isinstance(value, bytes):
        try:
            if (text := value.decode()).isprintable():
                return text
        except UnicodeDecodeError:
            pass
        return f"0x{value[: MAX_TEXT // 2].hex()}" + (f"... ({len(value):,} bytes)" * (len(value) > MAX_TEXT // 2))
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=json.dumps)
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return str(value)


def _plain_field(field: Any, content: Any) -> Any:
    if isinstance(content, Mapping) and not isinstance(content, Message):
        return plain(dict(sorted(content.items())))
    if field.type != FieldDescriptor.TYPE_ENUM:
        return plain(content)
    names = {value.number: value.name for value in field.enum_type.values}
    return names.get(content, content) if isinstance(content, int) else [names.get(n, n) for n in content]
