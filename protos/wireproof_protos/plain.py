"""Messages as JSON data that a person can read: bounded in size, and free of secrets."""

import base64
import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from wireproof_protos.wellknown import from_struct

MAX_TEXT = 2_000
MAX_ITEMS = 100
SHORTEST_SECRET = 4
REDACTED = "[redacted]"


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


class Masker:
    """Keeps secrets out of text and data, and bounds their size."""

    def __init__(self) -> None:
        self._spellings: list[str] = []

    def hide(self, secret: bytes) -> None:
        """Masks this value from now on. A very short one would match ordinary words, and is not masked."""
        if len(secret.strip()) >= SHORTEST_SECRET:
            text = secret.decode(errors="replace").strip()
            spellings = {text, base64.b64encode(secret).decode(), secret.hex(), secret[: MAX_TEXT // 2].hex()}
            spellings |= {json.dumps(text, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False)}
            self._spellings = sorted({*self._spellings, *spellings}, key=lambda known: (-len(known), known))

    def text(self, text: str, limit: int = MAX_TEXT) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, REDACTED)
        if len(text) > limit:
            text = f"{text[:limit]}... ({len(text):,} characters)"
        return text.encode(errors="backslashreplace").decode()

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if not isinstance(value, dict | list):
            return value
        more = [f"... {len(value) - MAX_ITEMS:,} more"] if len(value) > MAX_ITEMS else []
        if isinstance(value, list):
            return [*map(self.data, value[:MAX_ITEMS]), *more]
        kept = {self.text(key): self.data(item) for key, item in list(value.items())[:MAX_ITEMS]}
        return kept | dict.fromkeys(more)
