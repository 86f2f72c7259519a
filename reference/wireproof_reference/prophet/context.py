"""What all parts of the core share: the configuration, the time, and the effects of the event in hand."""

import random
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from wireproof_protos.prophet.adapters import Adapter
from wireproof_protos.prophet.settings import Settings
from wireproof_reference.core import Effect, Persist, SetTimer, Tables, Write

Part = TypeVar("Part")


class Refused(Exception):
    """A request gets this as its error. It is raised before anything has changed."""


class Context:
    def __init__(self, settings: Settings, adapter: Adapter, seed: int, parts: Iterable[type]) -> None:
        self.settings = settings
        self.adapter = adapter
        self.random = random.Random(seed)
        self.now = 0.0
        self.effects: list[Effect] = []
        self._writes: list[Write] = []
        self._timers: dict[Hashable, tuple[float, Callable[[], None]]] = {}
        self._parts = {base: part for part in parts for base in part.__mro__}

    def part(self, kind: type[Part]) -> type[Part]:
        """The class to build for one job: `kind`, or the subclass that the core was given for it."""
        return self._parts.get(kind, kind)

    def persist(self, table: str, key: int | bytes, value: bytes | None) -> None:
        self._writes.append(Write(table, key.to_bytes(8, "big") if isinstance(key, int) else key, value))

    def after(self, key: Hashable, seconds: float, action: Callable[[], None]) -> None:
        """Run `action` later, unless a timer with this key is due sooner."""
        due = self.now + seconds
        if key not in self._timers or due < self._timers[key][0]:
            self._timers[key] = (due, action)
            self.effects.append(SetTimer(key, seconds))

    def cancel(self, key: Hashable) -> None:
        if self._timers.pop(key, None):
            self.effects.append(SetTimer(key, None))

    def cancel_all(self) -> None:
        for key in list(self._timers):
            self.cancel(key)

    def fire(self, key: Hashable) -> None:
        if timer := self._timers.pop(key, None):
            timer[1]()

    def take_effects(self) -> list[Effect]:
        """All that one event wrote comes first and as one, so nothing is told that a crash could undo."""
        effects, self.effects = self.effects, []
        if self._writes:
            effects.insert(0, Persist(self._writes))
            self._writes = []
        return effects


def rows(durable: Tables, table: str) -> Iterator[tuple[int, bytes]]:
    """A table whose keys are numbers, in their order."""
    return ((int.from_bytes(key, "big"), value) for key, value in sorted(durable.get(table, {}).items()))
