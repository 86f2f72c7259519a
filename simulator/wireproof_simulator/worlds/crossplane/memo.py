"""What has been worked out for one composite, kept for those that are like it.

Bodies are never changed, and here equal ones are one object. So they are looked up by identity, which costs nothing.
"""

from collections.abc import Callable, Hashable
from typing import Any

from wireproof_protos.wellknown import Object

MOST_BODIES = 10_000
"""Composites with many resources have too many states to keep them all."""


class Memo:
    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[Any, object]] = {}
        self._bodies: dict[str, Object] = {}
        self._kept = 0

    def recall(self, key: Hashable) -> Any:
        """None if it is not known."""
        known = self._known.get(key)
        return known and known[0]

    def keep(self, key: Hashable, value: object, *, sources: object, bodies: int = 1) -> None:
        """`sources` holds the objects whose ids are in the key, so that no others get those ids."""
        if self._kept > MOST_BODIES:
            self._known.clear()
            self._bodies.clear()
            self._kept = 0
        self._known[key] = value, sources
        self._kept += bodies

    def body(self, make: Callable[..., Object], *arguments: object) -> Object:
        """What a pure function makes of these very objects."""
        key = make, *map(id, arguments)
        body: Object | None = self.recall(key)
        if body is None:
            body = make(*arguments)
            # Unlike ==, the text tells 1 from True.
            body = self._bodies.setdefault(repr(body), body)
            self.keep(key, body, sources=arguments)
        return body


class NoMemo(Memo):
    """For a composite that is like no other."""

    def keep(self, key: Hashable, value: object, *, sources: object, bodies: int = 1) -> None:
        pass

    def body(self, make: Callable[..., Object], *arguments: object) -> Object:
        return make(*arguments)


NO_MEMO = NoMemo()
