"""A client's routing table. Prophet pushes every change to it, for as long as the two reach each other."""

from typing import NamedTuple

from wireproof_reference.prophet.shards import Ranges, Shard, Shards


class Route(NamedTuple):
    shard: int
    leader: int
    """A store, or 0 if none is known."""
    stores: tuple[int, ...]


class Routes:
    """It is Prophet's own records, less what has changed since the client last heard."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._as_last_heard: Ranges | None = None
        self._changed: set[int] = set()

    def route(self, key: bytes) -> Route | None:
        shard = (self._as_last_heard and self._as_last_heard.at(key)) or self._shards.at(0, key)
        return Route(shard.id, shard.leader.store, tuple([each.store for each in shard.replicas])) if shard else None

    def follow(self, shards: Shards | None) -> None:
        """Those of the Prophet that the client reaches now, if it reaches one."""
        if shards and self._as_last_heard:
            self._shards.observers.remove(self._miss)
            self._as_last_heard, self._changed = None, set()
        if shards:
            self._shards = shards
        elif not self._as_last_heard:
            self._as_last_heard = Ranges()
            self._shards.observers.append(self._miss)

    def _miss(self, old: Shard | None, new: Shard | None) -> None:
        assert self._as_last_heard
        if old and old.owns_range and old.id not in self._changed:
            self._as_last_heard.by_start[old.start] = old
        self._changed.update(each.id for each in (old, new) if each)
