"""The record of state changes and decisions, and its hash."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, TextIO

RECENT_EVENTS = 200_000
RECENT_MESSAGES = 50_000

Entry = tuple[float, str, str, tuple[Any, ...]]
Arrival = tuple[float, str, object, object, object]
"""A message's time, its subject, who sent it, who got it, and the message."""


class Trace:
    def __init__(self, file: TextIO | None = None) -> None:
        self._hash = hashlib.sha256()
        self._recent: deque[Entry] = deque(maxlen=RECENT_EVENTS)
        self._file = file
        self.messages: deque[Arrival] = deque(maxlen=RECENT_MESSAGES)
        """For the diagram of a violation. They are no part of the hash, since idle ones may be left out."""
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

    def last_events(self, subject: str, sentences: Mapping[str, str], limit: int = 20) -> list[str]:
        entries = [entry for entry in self._recent if entry[2] == subject][-limit:]
        return [f"{time:.3f}s {_sentence(event, details, sentences)}" for time, event, _, details in entries]


def _sentence(event: str, details: tuple[Any, ...], sentences: Mapping[str, str]) -> str:
    return (
        sentences[event].format(*details, all=", ".join(map(str, details)))
        if event in sentences
        else " ".join((event, *map(str, details)))
    )
