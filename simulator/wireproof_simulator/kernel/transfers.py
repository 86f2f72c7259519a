"""Bulk data. A link or a disk serves one transfer at a time: urgent ones first, then in the order of their start."""

from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass

from wireproof_simulator.kernel.clock import Clock


@dataclass(slots=True, eq=False)
class Booking:
    """Urgent bytes. Nothing overtakes them, so their `end` is known at once, and only a fault moves it."""

    size: float
    end: float
    moved: Callable[[], object] | None


class Lane:
    """One direction of a link, or a disk."""

    def __init__(self, clock: Clock, rate: float) -> None:
        self.free_at = 0.0
        """When all urgent bytes will have passed."""
        self._clock = clock
        self._rate = rate
        self._bookings: deque[Booking] = deque()
        self._queue: OrderedDict[Callable[[], object], float] = OrderedDict()
        """The bytes that each other transfer has left, by what to call once they have passed."""
        self._since = 0.0
        """From when on the first of those is served."""
        self._alarm = 0

    def book(self, size: float, moved: Callable[[], object] | None = None) -> Booking:
        now, start, bookings = self._clock.now, self.free_at, self._bookings
        if start <= now:
            start = now
            bookings.clear()
            if self._queue:
                self._take_stock()
        else:
            while bookings[0].end <= now:
                bookings.popleft()
        self.free_at = self._since = end = start + size / self._rate
        bookings.append(booking := Booking(size, end, moved))
        return booking

    def cancel(self, booking: Booking) -> None:
        if booking.end > self._clock.now:
            self._bookings.remove(booking)
            self._plan_anew(self._rate)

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
            self._plan_anew(rate)

    def seconds_left(self) -> float:
        """Until all that waits now has passed."""
        return max(0.0, self._since + sum(self._queue.values()) / self._rate - self._clock.now)

    def _plan_anew(self, rate: float) -> None:
        now = end = self._clock.now
        self._take_stock()
        self._bookings = deque([each for each in self._bookings if each.end > now])
        for booking in self._bookings:
            booking.size = min(booking.size, (booking.end - now) * self._rate)
            booking.end = end = end + booking.size / rate
        self.free_at, self._rate = end, rate
        self._serve()
        for booking in self._bookings:
            if booking.moved:
                booking.moved()

    def _take_stock(self) -> None:
        if self._queue and (served := self._clock.now - self._since) > 0:
            first = next(iter(self._queue))
            self._queue[first] = max(0.0, self._queue[first] - served * self._rate)

    def _serve(self) -> None:
        self._alarm += 1
        self._since = max(self._clock.now, self.free_at)
        if self._queue:
            self._clock.at(self._first_ends_at(), self._finish, self._alarm)

    def _first_ends_at(self) -> float:
        return self._since + next(iter(self._queue.values())) / self._rate

    def _finish(self, alarm: int) -> None:
        if alarm != self._alarm:
            return
        if (end := self._first_ends_at()) > self._clock.now:  # Urgent bytes have come between.
            self._clock.at(end, self._finish, alarm)
        else:
            passed, _ = self._queue.popitem(last=False)
            self._serve()
            passed()
