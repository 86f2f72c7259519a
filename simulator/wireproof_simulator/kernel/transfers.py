"""Bulk data. A link or a disk serves one transfer at a time: urgent ones first, then in the order of their start."""

from collections import OrderedDict
from collections.abc import Callable

from wireproof_simulator.kernel.clock import Clock

Queue = OrderedDict[Callable[[], object], float]
"""The bytes that each transfer has left, by what to call once they have passed."""


class Lane:
    """One direction of a link, or a disk."""

    def __init__(self, clock: Clock, rate: float) -> None:
        self._clock = clock
        self._rate = rate
        self._urgent: Queue = OrderedDict()
        self._others: Queue = OrderedDict()
        self._since = 0.0
        self._alarm = 0

    def add(self, size: float, passed: Callable[[], object], *, urgent: bool = False) -> None:
        goes_first = not self._urgent and (urgent or not self._others)
        if goes_first:
            self._take_stock()
        (self._urgent if urgent else self._others)[passed] = size
        if goes_first:
            self._serve()

    def drop(self, passed: Callable[[], object]) -> None:
        was_first = passed == next(iter(self._urgent or self._others), None)
        self._urgent.pop(passed, None)
        self._others.pop(passed, None)
        if was_first:
            self._serve()

    def set_rate(self, rate: float) -> None:
        if rate != self._rate:
            self._take_stock()
            self._rate = rate
            self._serve()

    def urgent_seconds(self) -> float:
        """Until the urgent bytes that wait now have passed."""
        if not self._urgent:
            return 0.0
        return max(0.0, sum(self._urgent.values()) / self._rate - (self._clock.now - self._since))

    def seconds_left(self) -> float:
        """Until all that waits now has passed."""
        queued = sum(self._urgent.values()) + sum(self._others.values())
        return max(0.0, queued / self._rate - (self._clock.now - self._since))

    def _take_stock(self) -> None:
        if queue := self._urgent or self._others:
            first = next(iter(queue))
            queue[first] = max(0.0, queue[first] - (self._clock.now - self._since) * self._rate)

    def _serve(self) -> None:
        self._alarm += 1
        if queue := self._urgent or self._others:
            self._since = self._clock.now
            self._clock.after(next(iter(queue.values())) / self._rate, self._finish, self._alarm)

    def _finish(self, alarm: int) -> None:
        if alarm == self._alarm:
            passed, _ = (self._urgent or self._others).popitem(last=False)
            self._serve()
            passed()
