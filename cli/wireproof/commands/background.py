"""Runs wireproof commands side by side, each in a process of its own."""

import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor


class Background:
    """`close` ends those that still run and waits for them, so that each can clean up."""

    def __init__(self, at_once: int) -> None:
        self._pool = ThreadPoolExecutor(at_once)
        self._lock = threading.Lock()
        self._processes: list[subprocess.Popen[str]] = []
        self._closed = False

    def start(self, arguments: Sequence[str]) -> Future[str]:
        """The future gives what the command wrote to standard error."""
        return self._pool.submit(self._run, arguments)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes:
                process.terminate()
        self._pool.shutdown()

    def _run(self, arguments: Sequence[str]) -> str:
        with self._lock:
            if self._closed:
                return ""
            # In a session of its own it misses the terminal's Ctrl-C, and so is interrupted only once.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wireproof", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                start_new_session=True,
            )
            self._processes.append(process)
        return process.communicate()[1]
