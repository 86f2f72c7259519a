"""Values by shard id, of which a run of a million shards reads only a few."""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any, TypeVar

from pyroaring import BitMap64

Value = TypeVar("Value")


class Lazy(MutableMapping[int, Value]):
    """No value may be None."""

    def __init__(self, made: dict[int, Value] | None = None) -> None:
        self.unread = BitMap64()
        """The ids whose values are made when they are first asked for."""
        self._made = made or {}

    def offer(self, ids: BitMap64, make: Callable[[int], Value]) -> None:
        self.unread, self._make = ids.copy(), make

    def get(self, id_: int, default: Any = None) -> Any:
        value = self._made.get(id_)
        if value is None:
            if id_ not in self.unread:
                return default
            self.unread.discard(id_)
            value = self._made[id_] = self._make(id_)
        return value

    def __getitem__(self, id_: int) -> Value:
        value: Value | None = self._made.get(id_) or self.get(id_)
        if value is None:
            raise KeyError(id_)
        return value

    def __setitem__(self, id_: int, value: Value) -> None:
        if id_ not in self._made:
            self.unread.discard(id_)
        self._made[id_] = value

    def __delitem__(self, id_: int) -> None:
        if self._made.pop(id_, None) is None:
            self.unread.remove(id_)

    def __contains__(self, id_: Any) -> bool:
        return id_ in self._made or id_ in self.unread

    def __iter__(self) -> Iterator[int]:
        return iter([*self._made, *self.unread])

    def __len__(self) -> int:
        return len(self._made) + len(self.unread)
