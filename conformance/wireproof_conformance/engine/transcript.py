"""The record of what was sent and received, and its bounded, secret-free rendering."""

import dataclasses
import json
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any, Literal

from wireproof_protos.plain import plain
from wireproof_protos.plumbing import interrupts
from wireproof_protos.plumbing.masking import Masker
from wireproof_reports.model import Step

MAX_ENTRIES = 2_000
"""Kept for each check, counting from the end."""
MAX_BODY_BYTES = 128 * 1024 * 1024
"""The size of the bodies kept for each check."""
MAX_STEPS_SHOWN = 40
MAX_BODY_TEXT = 20_000


@dataclasses.dataclass(frozen=True)
class Entry:
    direction: Literal["sent", "received", "note"]
    title: str
    body: object = None
    """A message, plain data, or a function that returns one. It is rendered only if it is shown."""
    size: int = 0
    """About how much memory the body holds on to."""


class Redactor(Masker):
    """Renders the entries that leave a run."""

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
        interrupts.checkpoint()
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
