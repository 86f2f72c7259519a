"""The one counter that numbers stores, shards, replicas and schedule group rules."""

from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context

TABLE = "ids"
RESERVED = b"reserved"
BLOCK = 1000


class Ids:
    def __init__(self, context: Context, durable: Tables) -> None:
        self._context = context
        self._last = self._reserved = int.from_bytes(durable.get(TABLE, {}).get(RESERVED, b""), "big")

    def allocate(self) -> int:
        if self._last == self._reserved:
            self._reserved += BLOCK
            self._context.persist(TABLE, RESERVED, self._reserved.to_bytes(8, "big"))
        self._last += 1
        return self._last
