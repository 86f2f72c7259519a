"""Ctrl-C, SIGTERM and SIGHUP end the work at once, and never the clean-up or the writing of a report.

Signals reach only the main thread, so on any other these blocks do nothing. This module imports nothing heavy,
as it is in force while the rest is loaded.
"""

import _thread
import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn

SAME_REQUEST_SECONDS = 1.0
"""A terminal and a wrapper that forwards signals each deliver the same Ctrl-C."""
PATIENCE_SECONDS = 15.0
"""A signal this long after the first gets through anywhere, in case the clean-up itself is stuck."""
REMINDER_SECONDS = 0.01
"""How soon a signal that came at a bad moment is sent again."""

_FRAGILE_PACKAGES = sys.stdlib_module_names | {"grpc", "pluggy", "_pytest"}
"""An exception at an arbitrary place in these can leave a hook half run, or a lock taken for ever."""
_NEVER_WITHIN = {"__enter__", "_acquire_restore", "__del__"}
"""The first two return with a lock that only their caller releases. An exception in the last is lost."""
_SIGHTINGS_OF_A_WAIT = 4
"""At one instruction of one call. Three different signals can be handled in a row with no step between."""


class _Reminder:
    """Repeats a signal to the main thread. It starts within a handler, where `threading` may be in use."""

    def __init__(self) -> None:
        self.due: int | None = None
        self._open, self._started = _thread.allocate_lock(), _thread.allocate_lock()
        self._sending = _thread.allocate_lock()
        self._open.acquire()

    def repeat(self, number: int) -> None:
        self.due = number
        if self._started.acquire(blocking=False):
            _thread.start_new_thread(self._run, (threading.get_ident(),))

    def close(self) -> None:
        """Nothing is sent once this returns."""
        self._sending.acquire()
        self._open.release()

    def _run(self, main_thread: int) -> None:
        while not self._open.acquire(timeout=REMINDER_SECONDS):
            if (number := self.due) and self._sending.acquire(blocking=False):
                signal.pthread_kill(main_thread, number)
                self._sending.release()


class _Signals:
    def __init__(self) -> None:
        self.holding = False
        self.first_at: float | None = None
        self.raised_at: float | None = None
        self.reminder = _Reminder()
        self._place: tuple[FrameType, int] | None = None
        self._sightings = 0

    def receive(self, number: int, frame: FrameType | None) -> None:
        now = time.monotonic()
        self.first_at = self.first_at or now
        self.reminder.due = None
        if self.raised_at is not None and now - self.raised_at < SAME_REQUEST_SECONDS:
            return
        if now - self.first_at <= PATIENCE_SECONDS:
            if self.holding:
                return
            if frame and not self._may_raise_in(frame):
                self.reminder.repeat(number)
                return
        self.interrupt()

    def release(self) -> None:
        if self.first_at and not self.raised_at and not self.holding:
            self.interrupt()

    def interrupt(self) -> NoReturn:
        self.raised_at, self.reminder.due = time.monotonic(), None
        raise KeyboardInterrupt

    def _may_raise_in(self, frame: FrameType) -> bool:
        """Within a fragile package, only where it waits: there it is ready for an exception."""
        place, module = (frame, frame.f_lasti), frame.f_globals.get("__name__", "")
        self._sightings = self._sightings + 1 if place == self._place else 1
        self._place = place
        # A frame of this module can be a handler that was itself called from a fragile place.
        if module == __name__ or frame.f_code.co_name in _NEVER_WITHIN:
            return False
        return module.partition(".")[0] not in _FRAGILE_PACKAGES or self._sightings >= _SIGHTINGS_OF_A_WAIT


_active: list[_Signals] = []


@contextlib.contextmanager
def held() -> Iterator[None]:
    """A signal waits for the end of the block, or for an `allowed` block within it."""
    with _scope(holding=True):
        yield


@contextlib.contextmanager
def allowed() -> Iterator[None]:
    """Any of the signals raises KeyboardInterrupt."""
    with _scope(holding=False):
        yield


def raise_if_asked() -> None:
    """Between steps of the work: a signal may still wait for a safe place, or a library may have swallowed it."""
    if _active and _active[0].first_at and threading.current_thread() is threading.main_thread():
        _active[0].interrupt()


@contextlib.contextmanager
def _scope(*, holding: bool) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with contextlib.nullcontext(_active[0]) if _active else _handling() as signals:
        before = signals.holding
        try:
            signals.holding = holding
            signals.release()
            yield
        except Exception:
            if not holding:
                raise_if_asked()
            raise
        finally:
            signals.holding = before
        signals.release()


@contextlib.contextmanager
def _handling() -> Iterator[_Signals]:
    """A signal that is ignored, or has somebody else's handler, is left as it is."""
    signals = _Signals()
    earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    taken = [number for number, handler in earlier.items() if handler in (signal.SIG_DFL, signal.default_int_handler)]
    _active.append(signals)
    try:
        for number in taken:
            signal.signal(number, signals.receive)
        yield signals
    finally:
        signals.reminder.close()
        _active.clear()
        for number in taken:
            signal.signal(number, earlier[number])
