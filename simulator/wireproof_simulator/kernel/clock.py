"""A simpy environment whose queue also takes bare callbacks, which cost a fraction of a simpy event."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any

import simpy

Callback = Callable[..., object]

_AFTER_SIMPY_EVENTS = 2


class Clock(simpy.Environment):
    """At one instant simpy's own events run first, then callbacks by `order`, then as they were scheduled."""

    # A plain attribute in place of simpy's property, since it is read several times for each event.
    now: float = 0.0

    @property
    def _now(self) -> float:
        return self.now

    @_now.setter
    def _now(self, time: float) -> None:
        self.now = time

    def at(self, time: float, callback: Callback, *arguments: Any, order: int = 0) -> None:
        self.push(time, order, callback, arguments)

    def push(self, time: float, order: int, callback: Callback, arguments: tuple[Any, ...]) -> None:
        """`at` without the packing of arguments, for what happens millions of times."""
        assert time >= self.now, "an event was scheduled in the past"
        entry: Any = (time, order + _AFTER_SIMPY_EVENTS, next(self._eid), callback, arguments)
        heappush(self._queue, entry)

    def after(self, delay: float, callback: Callback, *arguments: Any, order: int = 0) -> None:
        self.push(self.now + delay, order, callback, arguments)

    def step(self) -> None:
        """Run the callbacks that precede the next simpy event, and then that event."""
        queue: list[Any] = self._queue
        while queue and queue[0][1] >= _AFTER_SIMPY_EVENTS:
            self.now, _, _, callback, arguments = heappop(queue)
            callback(*arguments)
        super().step()
