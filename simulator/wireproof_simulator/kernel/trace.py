"""The record of state changes and decisions, and its hash."""

import hashlib
import json
from collections import deque
from collections.abc import Callable
from typing import Any, TextIO

RECENT_EVENTS = 200_000

Entry = tuple[float, str, str, tuple[Any, ...]]


class Trace:
    def __init__(self, file: TextIO | None = None) -> None:
        self._hash = hashlib.sha256()
        self._recent: deque[Entry] = deque(maxlen=RECENT_EVENTS)
        self._file = file
        self.listeners: list[Callable[[Entry], object]] = []

    def add(self, entry: Entry) -> None:
        self._hash.update(repr(entry).encode())
        self._recent.append(entry)
        for listener in self.listeners:
            listener(entry)
        if self._file:
            line = dict(zip(("time", "event", "subject", "details"), entry, strict=True))
            print(json.dumps(line, default=repr), file=self._file)

    def digest(self) -> str:
        return self._hash.hexdigest()

    def last_events(self, subject: str, limit: int = 20) -> list[str]:
        entries = [entry for entry in self._recent if entry[2] == subject][-limit:]
        return [" ".join((f"{time:.3f}s", event, *map(str, details))) for time, event, _, details in entries]
