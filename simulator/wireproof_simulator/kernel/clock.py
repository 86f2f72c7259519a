"""A simpy environment that also takes bare callbacks, for the messages and timers of which a run has millions."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from copy import copy
from heapq import heappop, heappush
from itertools import count
from typing import Any

import simpy
from simpy.events import NORMAL, EventPriority

Callback = Callable[..., object]
Process = Generator[simpy.Event, Any, None]

_SEQUENCE_BITS = 44


class _Call(simpy.Event):
    time: float
    callback: Callback
    arguments: tuple[Any, ...]


class Clock(simpy.Environment):
    """At one instant processes run first, then callbacks by `order`, then as they were scheduled."""

    now: float = 0
    """A copy of simpy's property, which is too slow to be read several times for each event."""

    def __init__(self) -> None:
        super().__init__()
        self._enqueue: Callable[[Any, Any, float], None] = super().schedule
        self._sequence = count(NORMAL + 1)
        # Only an event that has succeeded can be scheduled with a priority. Making one costs more than most callbacks.
        self._succeeded = _Call(self).succeed()
        self._spare: list[_Call] = []
        self._callbacks = [self._fire]

    def schedule(self, event: simpy.Event, priority: EventPriority = NORMAL, delay: float = 0) -> None:
        if delay:
            event.callbacks.insert(0, self._read_time)
        self._enqueue(event, priority, delay)

    def at(self, time: float, callback: Callback, *arguments: Any, order: int = 0) -> None:
        self.push(time, order, callback, arguments)

    def after(self, delay: float, callback: Callback, *arguments: Any) -> None:
        self.push(self.now + delay, 0, callback, arguments)

    def wait(self, seconds: float) -> simpy.Event:
        """A timeout that takes its turn among the callbacks of its instant."""
        event = self.event()
        self.after(seconds, event.succeed)
        return event

    def push(self, time: float, order: int, callback: Callback, arguments: tuple[Any, ...], rank: Any = 0) -> None:
        """`at` without the packing of arguments."""
        now = self.now
        delay, rank = time - now, rank or order << _SEQUENCE_BITS | next(self._sequence)
        assert delay >= 0, "an event was scheduled in the past"
        if now + delay != time:
            # simpy adds the delay to the time, which can miss by the last digit. From past half the way it cannot.
            delay, callback, arguments = 0.75 * delay, self.push, (time, order, callback, arguments, rank)
            time = now + delay
        call: Any = self._spare.pop() if self._spare else copy(self._succeeded)
        call.callbacks, call.time = self._callbacks, time
        call.callback, call.arguments = callback, arguments
        self._enqueue(call, rank, delay)

    @contextmanager
    def rewound(self) -> Iterator[Callable[[float], None]]:
        """Back at the start, to make up for callbacks that were left out and that nothing else depends on.

        It gives a function that runs those which are due before a time. The rest join the queue at the end.
        """
        calls: list[tuple[float, int, _Call]] = []

        def run_until(time: float) -> None:
            while calls and calls[0][0] < time:
                self._fire(heappop(calls)[2])
            self.now = time

        now, enqueue = self.now, self._enqueue
        self.now, self._enqueue = 0.0, lambda call, rank, _: heappush(calls, (call.time, rank, call))
        try:
            yield run_until
        finally:
            self.now, self._enqueue = now, enqueue
        for time, rank, call in calls:
            self.push(time, 0, call.callback, call.arguments, rank)
            self._spare.append(call)

    def _fire(self, call: _Call) -> None:
        self.now = call.time
        self._spare.append(call)
        call.callback(*call.arguments)

    def _read_time(self, _: simpy.Event) -> None:
        self.now = float(super().now)  # The trace would tell 60 from 60.0.
