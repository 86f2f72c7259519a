"""What wireproof started, be it a process or a container: how it ended, and its bounded output."""

import re
import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable

from wireproof_conformance.engine.process.environment import without_environment
from wireproof_conformance.engine.sockets import wait_for

KEPT_BYTES = 8 * 1024
"""Of the start and of the end of the output."""


class Program(ABC):
    poll_seconds = 0.01

    def __init__(self, command: str) -> None:
        self.command = command
        self._stopped = self._ended_by_us = False
        self._changed = threading.Condition()
        self._head, self._tail, self._total = b"", b"", 0
        self._readers: list[threading.Thread] = []

    @property
    @abstractmethod
    def exit_status(self) -> int | None:
        """None while it runs; negative for a signal."""

    @property
    @abstractmethod
    def handles(self) -> dict[str, object]:
        """What another command can know it by, as the values of placeholders."""

    @abstractmethod
    def send_signal(self, number: int) -> None:
        """To the program alone, as a supervisor would."""

    @abstractmethod
    def _terminate(self) -> None:
        """Ask it to end."""

    @abstractmethod
    def _kill(self) -> None:
        """End all that is left of it, and wait for that."""

    @property
    def ending(self) -> str:
        status = self.exit_status
        if status is None:
            return "still running"
        if self._ended_by_us:
            return "stopped by wireproof"
        if status >= 0:
            return f"exited with status {status}"
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"

    @property
    def output(self) -> str:
        """As a report may show it."""
        return without_environment(self.raw_output)

    @property
    def raw_output(self) -> str:
        """Standard output and error together."""
        if self.exit_status is not None:
            self._finish_reading(0.2)
        with self._changed:
            head, tail, total = self._head, self._tail, self._total
        if total == len(head) + len(tail):
            return (head + tail).decode(errors="replace")
        # Half a word may be half a secret, which nothing would recognise.
        head, tail = re.sub(rb"(?<!\S)\S{1,200}\Z", b"", head), re.sub(rb"\A\S{1,200}(?!\S)", b"", tail)
        gap = f"\n... {total - len(head) - len(tail):,} bytes left out ...\n".encode()
        return (head + gap + tail).decode(errors="replace")

    def last_words(self) -> str:
        """A sentence to append to a message about why the program failed."""
        lines = [line.strip() for line in self.output.splitlines() if any(map(str.isalnum, line))]
        # Most programs end on the cause; a Go panic starts with it, and a usage error ends on a hint.
        cause = [line for line in lines if line.lower().startswith(("panic:", "fatal error:"))]
        cause += [line for line in lines if re.search("error|unknown|unrecognized", line, re.IGNORECASE)][-1:]
        return f" It printed: {(cause or lines[-1:])[0][:300]}" if lines else " It printed nothing."

    def wait(self, timeout: float) -> int | None:
        """Its exit status, if it ends in time."""
        wait_for(lambda: self.exit_status is not None, timeout, self.poll_seconds)
        return self.exit_status

    def stop(self, grace: float = 2.0) -> None:
        """With no grace there is no SIGTERM first, as in a power cut."""
        if self._stopped:
            return
        running = self.exit_status is None
        # An earlier stop may have ended it and then been interrupted.
        self._ended_by_us |= running
        try:
            if grace and running:
                self._terminate()
                self.wait(grace)
        finally:
            self._kill()
            self._stopped = True

    def _read_in_background(self, chunks: Iterable[bytes]) -> None:
        self._readers.append(reader := threading.Thread(target=self._keep, args=(chunks,), daemon=True))
        reader.start()

    def _finish_reading(self, seconds: float) -> None:
        for reader in self._readers:
            reader.join(seconds)

    def _keep(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            with self._changed:
                room = KEPT_BYTES - len(self._head)
                self._head += chunk[:room]
                self._tail = (self._tail + chunk[room:])[-KEPT_BYTES:]
                self._total += len(chunk)
