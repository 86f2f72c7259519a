"""Ctrl-C, SIGTERM, SIGHUP and a deadline end the work at once, and never the clean-up or the writing of a report.

An exception at an arbitrary place can leave a lock taken for ever. So a signal only sets a flag, the work runs on a
thread of its own, and the thread that waits for it watches the flag. This module imports nothing heavy, as it is in
force while the rest is loaded.
"""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

PATIENCE_SECONDS = 15.0
"""A signal this long after the first gets through anywhere, in case the clean-up itself is stuck."""
GRACE_SECONDS = 2.0
"""How long work that was told to stop has to reach a checkpoint and unwind, before it is left behind."""
POLL_SECONDS = 0.05

Value = TypeVar("Value")


class OutOfTime(KeyboardInterrupt):
    """A deadline ends the work as Ctrl-C does."""


@dataclass
class _Signals:
    first_at: float | None = None
    raised: bool = False

    def receive(self, *_: object) -> None:
        self.first_at = self.first_at or time.monotonic()
        if time.monotonic() - self.first_at > PATIENCE_SECONDS:
            self.raise_if_any()

    def raise_if_any(self) -> None:
        if self.first_at:
            self.raised = True
            raise KeyboardInterrupt


_signals: ContextVar[_Signals | None] = ContextVar("signals", default=None)
_told_to_stop: ContextVar[threading.Event | None] = ContextVar("told_to_stop", default=None)


@contextlib.contextmanager
def held() -> Iterator[None]:
    """A signal is raised by `wait` or `run` within the block, or else at its end. Only the main thread gets any."""
    if _signals.get() or threading.current_thread() is not threading.main_thread():
        yield
        return
    token = _signals.set(signals := _Signals())
    try:
        with handled_by(signals.receive):
            yield
    finally:
        _signals.reset(token)
    if not signals.raised:
        signals.raise_if_any()


@contextlib.contextmanager
def handled_by(handler: Callable[..., object]) -> Iterator[None]:
    """A signal that is ignored, or has somebody else's handler, is left as it is."""
    usual = (signal.SIG_DFL, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) in usual:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextlib.contextmanager
def ignored_by_us_alone() -> Iterator[None]:
    """`nohup` and a shell's background job ignore signals. A program that we start inherits that, but no handler."""
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(number) is signal.SIG_IGN and threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield


def wait(future: futures.Future[Value], until: float = math.inf) -> Value:
    """Its result. Raises KeyboardInterrupt after a signal, and OutOfTime once the monotonic clock reads `until`."""
    while not futures.wait([future], POLL_SECONDS).done:
        _raise_if_over(until)
    return future.result()


def run(work: Callable[[], Value], until: float = math.inf, *, on_stop: Callable[[], None] = lambda: None) -> Value:
    """As `wait`, for work on a new thread. After `on_stop`, that ends at its next `checkpoint`."""
    future, stop = futures.Future[Value](), threading.Event()

    def working() -> None:
        _told_to_stop.set(stop)
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    with held():
        _raise_if_over(until)
        # A daemon, since a process must be able to end while its work is stuck.
        threading.Thread(target=working, daemon=True).start()
        try:
            return wait(future, until)
        except KeyboardInterrupt:
            on_stop()
            stop.set()
            futures.wait([future], GRACE_SECONDS)
            raise


def checkpoint() -> None:
    """In work that was told to stop, raises KeyboardInterrupt. Only once, so that the work can clean up."""
    if (stop := _told_to_stop.get()) and stop.is_set():
        stop.clear()
        raise KeyboardInterrupt


def _raise_if_over(until: float) -> None:
    if signals := _signals.get():
        signals.raise_if_any()
    if time.monotonic() >= until:
        raise OutOfTime
