"""How a defect ends its process, which must be the served one and never a simulator that hosts the core."""

import contextlib
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NoReturn


def _end_process(cause: str) -> NoReturn:
    os.write(2, f"panic: {cause}\n".encode())
    os._exit(2)


_ending: ContextVar[Callable[[str], NoReturn]] = ContextVar("ending", default=_end_process)


def panic(cause: object) -> NoReturn:
    """As a Go program ends when nothing recovers."""
    _ending.get()(str(cause))


@contextlib.contextmanager
def panics_go_to(ending: Callable[[str], NoReturn]) -> Iterator[None]:
    token = _ending.set(ending)
    try:
        yield
    finally:
        _ending.reset(token)
