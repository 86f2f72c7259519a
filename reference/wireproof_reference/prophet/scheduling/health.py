"""What each store is fit for: taking a replica, giving one up, or leading."""

import math
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.stores import Store

MAX_SNAPSHOTS = 3
MAX_PENDING_REPLICAS = 16
LOW_SPACE = 0.2
"""The share of its disk that a store must have free."""
FEW_REPLICAS, AMPLE_BYTES = 30, 8 << 30
"""A store with fewer replicas and more free space than this is not low on space, whatever its share."""
CROWDED = 0.7
"""The share of its disk above which a store counts as more loaded than it is."""
BUSY_SECONDS = 1.0


class Condition(NamedTuple):
    """What changes seldom. Rankings and waiting shards are revisited only when it does."""

    alive: bool = False
    has_room: bool = False
    crowding: float = 1.0


_WELL = Condition(alive=True, has_room=True)


class StoreLimit:
    """A token bucket for each store. A step may start only on a full one, so the time when it is full says it all."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._full_at: dict[int, float] = {}

    def free_at(self, store: int) -> float:
        return self._full_at.get(store, 0.0)

    def rescale(self, factor: float) -> None:
        """The limit has changed, so what each bucket lacks takes this many times as long."""
        now = self._context.now
        self._full_at = {store: now + (at - now) * factor for store, at in self._full_at.items() if at > now}

    def charge(self, store: int, size: int) -> None:
        steps = 1.0 if size > 20 else 0.2 if size > 1 else 0.0
        start = max(self._context.now, self.free_at(store))
        self._full_at[store] = start + steps * 60 / self._context.settings.store_limit


class Health:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.conditions: dict[int, Condition] = {}
        self.pending: Counter[int] = Counter()
        """How many replicas on each store are still catching up."""
        self.additions = StoreLimit(context)
        self.removals = StoreLimit(context)

    def assess(self, store: Store, count_replicas: Callable[[int], int]) -> Condition:
        stats = store.stats
        if stats is None or not self.is_alive(store):
            return Condition()
        free = stats.available / (stats.capacity or math.inf)
        reserved = store.labels.get("specialuse") in ("hotResource", "reserved")
        if 1 - free <= CROWDED and not reserved:
            return _WELL
        roomy = free >= LOW_SPACE or (stats.available > AMPLE_BYTES and count_replicas(store.id) < FEW_REPLICAS)
        crowding = round(1 + 10 * (1 - free - CROWDED), 1) if 1 - free > CROWDED else 1.0
        return Condition(True, roomy and not reserved, crowding)

    def is_alive(self, store: Store) -> bool:
        silence = self._context.now - store.heard_at
        return store.up and store.stats is not None and silence <= self._context.settings.disconnect_time

    def can_lead(self, store: Store) -> bool:
        return self.is_alive(store) and store.stats is not None and not store.stats.isBusy

    def can_receive_at(self, store: Store) -> float:
        """When a store with room can be sent a replica, or should be looked at again."""
        stats = store.stats
        if (
            stats is None
            or not self.can_lead(store)
            or max(stats.sendingSnapCount, stats.receivingSnapCount, stats.applyingSnapCount) > MAX_SNAPSHOTS
            or self.pending[store.id] > MAX_PENDING_REPLICAS
        ):
            return self._context.now + BUSY_SECONDS
        return self.additions.free_at(store.id)
