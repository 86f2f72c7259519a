"""Starts wireproof's own reference servers as forks of one process that has already imported them.

A reference spends most of a short life on imports, and the trials of the defects start about a thousand.
"""

import gc
import multiprocessing
import os
import runpy
import sys
import threading
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection, wait
from typing import IO

OWN_SERVER = (sys.executable, "-P", "-m", "wireproof", "serve")
"""-P keeps the user's folder out of the import path."""

_CONTEXT = multiprocessing.get_context("forkserver")
_ENABLED = threading.Event()
_POLLING = threading.Lock()
"""A fork's status can be read only once, and starting one polls all the others."""


def fork_own_servers() -> None:
    """From now on, in this process."""
    _CONTEXT.set_forkserver_preload([__name__, "wireproof.main", "wireproof_reference.preload"])
    _ENABLED.set()


def can_fork(argv: Sequence[str]) -> bool:
    return _ENABLED.is_set() and tuple(argv[: len(OWN_SERVER)]) == OWN_SERVER


class Fork:
    """As much of a Popen as a Process needs."""

    def __init__(self, argv: Sequence[str], environment: Mapping[str, str], *, open_stdin: bool) -> None:
        (its_in, our_in), (our_out, its_out), (our_err, its_err), (ready, its_ready) = (
            _CONTEXT.Pipe(duplex=False) for _ in range(4)
        )
        arguments = argv[len(OWN_SERVER) - 1 :], dict(environment), (its_in, its_out, its_err), its_ready
        self._process = _CONTEXT.Process(target=_become_wireproof, args=arguments)
        with its_in, its_out, its_err, its_ready, _POLLING:
            self._process.start()
        with ready, our_in, our_out, our_err:
            wait([ready])  # Until then it has no process group to signal.
            self.stdin: IO[bytes] | None = os.fdopen(os.dup(our_in.fileno()), "wb") if open_stdin else None
            self.stdout: IO[bytes] = os.fdopen(os.dup(our_out.fileno()), "rb")
            self.stderr: IO[bytes] = os.fdopen(os.dup(our_err.fileno()), "rb")
        self.pid = self._process.pid or 0

    def poll(self) -> int | None:
        with _POLLING:
            return self._process.exitcode

    def wait(self) -> None:
        while self.poll() is None:
            wait([self._process.sentinel])


def _become_wireproof(
    arguments: Sequence[str], environment: Mapping[str, str], streams: Sequence[Connection], ready: Connection
) -> None:
    os.setsid()
    ready.close()
    gc.freeze()
    for number, stream in enumerate(streams):
        with stream:
            os.dup2(stream.fileno(), number)
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["wireproof", *arguments]
    runpy.run_module("wireproof", run_name="__main__")
