"""The shards that are to be checked: soon, or once an obstacle is out of the way."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from pyroaring import BitMap64

from wireproof_reference.prophet.context import Context

CHECK_SECONDS = 0.05
CHECK_BATCH = 1000
MIN_DELAY_SECONDS = 0.001


class Wait(NamedTuple):
    reason: str
    subject: Hashable = None
    """Shards with the same reason and subject queue together."""
    until: float | None = None
    """When to try again. None leaves that to an event."""
    setting: str = ""
    """The one that makes it wait, if any does."""


NO_STORE = Wait("no store can take a replica")
NO_BETTER_STORE = Wait("no store would spread the replicas better")


class Agenda:
    def __init__(self, context: Context, check: Callable[[int], Sequence[Wait]]) -> None:
        self._context = context
        self._check = check
        self._dirty = BitMap64()
        self._content = BitMap64()
        self._queues: dict[Hashable, OrderedDict[int, None]] = {}
        self.obstacles: dict[int, Sequence[Wait]] = {}
        """What each waiting shard waits for."""

    def add(self, id_: int) -> None:
        self._dirty.add(id_)
        self._content.discard(id_)
        self._context.after("check", CHECK_SECONDS, self._check_dirty)

    def add_all(self, ids: Iterable[int], content: Iterable[int] = ()) -> None:
        """Those that are known to be `content` take their turn, and are looked at only if they are added again."""
        added = BitMap64(ids)
        self._dirty |= added
        self._content -= added
        self._content |= BitMap64(content)
        self._check_soon()

    def release(self, wait: Wait) -> None:
        """Check every shard of a queue."""
        self.add_all(list(self._queues.get(wait[:2], ())))

    def resume(self, wait: Wait, seconds: float = CHECK_SECONDS) -> None:
        """Check the shards of a queue until one meets the same obstacle again."""
        if wait[:2] in self._queues:
            self._context.after(wait[:2], max(seconds, MIN_DELAY_SECONDS), lambda: self._work_through(wait))

    def _check_soon(self) -> None:
        if self._dirty:
            self._context.after("check", CHECK_SECONDS, self._check_dirty)

    def _check_dirty(self) -> None:
        batch = self._dirty[:CHECK_BATCH]
        self._dirty -= batch
        for id_ in batch - self._content if self._content else batch:
            self._visit(id_)
        self._content -= batch
        self._check_soon()

    def _work_through(self, wait: Wait) -> None:
        for _ in range(CHECK_BATCH):
            if not (queue := self._queues.get(wait[:2])):
                return
            id_ = next(iter(queue))
            self._visit(id_)
            if id_ in self._queues.get(wait[:2], ()):
                return
        self.resume(wait)

    def _visit(self, id_: int) -> None:
        if id_ in self.obstacles:
            for key in {wait[:2] for wait in self.obstacles.pop(id_)}:
                del self._queues[key][id_]
                if not self._queues[key]:
                    del self._queues[key]
        if waits := self._check(id_):
            self.obstacles[id_] = waits
        for wait in waits:
            self._queues.setdefault(wait[:2], OrderedDict())[id_] = None
            if wait.until is not None:
                self.resume(wait, wait.until - self._context.now)
