"""The record of what was sent and received, and its bounded, secret-free rendering."""

import base64
import dataclasses
import json
import math
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from wireproof_protos.wellknown import from_struct
from wireproof_reports.model import Step

MAX_ENTRIES = 2_000
"""Kept for each check, counting from the end."""
MAX_BODY_BYTES = 128 * 1024 * 1024
"""The size of the bodies kept for each check."""
MAX_STEPS_SHOWN = 40
MAX_TEXT = 2_000
MAX_ITEMS = 100
MAX_BODY_TEXT = 20_000
SHORTEST_SECRET = 4
REDACTED = "[redacted]"


@dataclasses.dataclass(frozen=True)
class Entry:
    direction: Literal["sent", "received", "note"]
    title: str
    body: object = None
    """A message, plain data, or a function that returns one. It is rendered only if it is shown."""
    size: int = 0
    """About how much memory the body holds on to."""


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


class Redactor:
    """Keeps secrets out of whatever leaves the run, and bounds its size."""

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

    def body(self, entry: Entry) -> Any:
        """The entry's body as JSON data."""
        body = entry.body() if callable(entry.body) else entry.body
        return self.text(body, MAX_BODY_TEXT) if isinstance(body, str) else self.data(plain(body))

    def step(self, entry: Entry) -> Step:
        body = self.body(entry)
        if body is not None and not isinstance(body, str):
            body = self.text(json.dumps(body, indent=2, ensure_ascii=False), MAX_BODY_TEXT)
        return Step(direction=entry.direction, title=self.text(entry.title), body=body or "")

    def steps(self, entries: Sequence[Entry]) -> list[Step]:
        left_out = len(entries) - MAX_STEPS_SHOWN
        shown = [self.step(entry) for entry in entries[-MAX_STEPS_SHOWN:]]
        return [Step(direction="note", title=f"{left_out} earlier steps"), *shown] if left_out > 0 else shown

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


class Transcript:
    """The entries of the running check. Any thread may add to it."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._size = 0
        self._start = 0
        self._lock = threading.Lock()

    def add(self, entry: Entry) -> Entry:
        with self._lock:
            self._entries.append(entry)
            self._size += entry.size
            while len(self._entries) > MAX_ENTRIES or (self._size > MAX_BODY_BYTES and len(self._entries) > 2):
                self._size -= self._entries.popleft().size
                self._start = max(0, self._start - 1)
        return entry

    def sent(self, title: str, body: object = None, size: int = 0) -> Entry:
        return self.add(Entry("sent", title, body, size))

    def received(self, title: str, body: object = None, size: int = 0) -> Entry:
        return self.add(Entry("received", title, body, size))

    def note(self, title: str, body: object = None) -> Entry:
        return self.add(Entry("note", title, body))

    def start_exchange(self) -> None:
        """What came before has no bearing on a failure from here on."""
        with self._lock:
            self._start = len(self._entries)

    def exchange(self) -> list[Entry]:
        with self._lock:
            return list(self._entries)[self._start :]

    def drain(self) -> list[Entry]:
        with self._lock:
            entries = list(self._entries)
            self._entries.clear()
            self._size = self._start = 0
        return entries
