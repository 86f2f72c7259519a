"""Bulk data. Each machine sends one transfer at a time and receives one at a time, in the order in which they began."""

from collections import OrderedDict
from collections.abc import Callable

from wireproof_simulator.kernel.clock import Clock


class Lane:
    """One direction of one machine's link."""

    def __init__(self, clock: Clock, rate: float) -> None:
        self._clock = clock
        self._rate = rate
        self._queue: OrderedDict[Callable[[], object], float] = OrderedDict()
        """The bytes that each transfer has left, by what to call once they have passed."""
        self._since = 0.0
        self._alarm = 0

    def add(self, size: float, passed: Callable[[], object]) -> None:
        self._queue[passed] = size
        if len(self._queue) == 1:
            self._serve()

    def drop(self, passed: Callable[[], object]) -> None:
        was_first = passed == next(iter(self._queue), None)
        self._queue.pop(passed, None)
        if was_first:
            self._serve()

    def set_rate(self, rate: float) -> None:
        if rate != self._rate:
            if first := next(iter(self._queue), None):
                self._queue[first] = max(0.0, self._queue[first] - (self._clock.now - self._since) * self._rate)
            self._rate = rate
            self._serve()

    def _serve(self) -> None:
        self._alarm += 1
        if self._queue:
            self._since = self._clock.now
            self._clock.after(next(iter(self._queue.values())) / self._rate, self._finish, self._alarm)

    def _finish(self, alarm: int) -> None:
        if alarm == self._alarm:
            passed, _ = self._queue.popitem(last=False)
            self._serve()
            passed()
