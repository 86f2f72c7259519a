"""Ctrl-C, SIGTERM and SIGHUP end the checks at once, and never the clean-up or the writing of a report.

Signals reach only the main thread, so on any other these blocks do nothing. This module imports nothing heavy,
as it is in force while the rest is loaded.
"""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

SAME_REQUEST_SECONDS = 1.0
"""A terminal and a wrapper that forwards signals each deliver the same Ctrl-C."""
PATIENCE_SECONDS = 15.0
"""A signal this long after the first gets through anywhere, in case the clean-up itself is stuck."""


class _Signals:
    def __init__(self) -> None:
        self.holding = False
        self.first_at: float | None = None
        self.raised_at: float | None = None

    def receive(self, number: int, frame: object) -> None:
        now = time.monotonic()
        self.first_at = self.first_at or now
        repeated = self.raised_at is not None and now - self.raised_at < SAME_REQUEST_SECONDS
        if not repeated and (not self.holding or now - self.first_at > PATIENCE_SECONDS):
            self.raised_at = now
            raise KeyboardInterrupt

    def release(self) -> None:
        if self.first_at and not self.raised_at and not self.holding:
            self.raised_at = time.monotonic()
            raise KeyboardInterrupt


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
    """Raised at an arbitrary place in a library, KeyboardInterrupt can get lost or turn into another error."""
    if _active and _active[0].first_at and threading.current_thread() is threading.main_thread():
        raise KeyboardInterrupt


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
        _active.clear()
        for number in taken:
            signal.signal(number, earlier[number])
