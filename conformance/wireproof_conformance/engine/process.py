"""A program that wireproof started: its bounded output, and an end to all of its process group."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from typing import IO

from wireproof_protos.errors import InputError

KEPT_BYTES = 8 * 1024
"""Of the start and of the end of the output."""
LONGEST_FIRST_LINE = 64 * 1024


class Process:
    def __init__(
        self, argv: Sequence[str], environment: Mapping[str, str | None] | None = None, *, open_stdin: bool = False
    ) -> None:
        """`environment` adds to our own; a value of None removes that variable."""
        self.command = shlex.join(argv)
        merged = {**os.environ, **(environment or {})}
        try:
            self._popen = subprocess.Popen(
                argv,
                env={name: value for name, value in merged.items() if value is not None},
                stdin=subprocess.PIPE if open_stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(
                f"cannot start {argv[0]}: {error.strerror}. --exec runs a program directly, without a shell; "
                "check its path and that it is executable."
            ) from None
        self.pid = self._popen.pid
        self._stopped = self._ended_by_us = False
        self._changed = threading.Condition()
        self._head, self._tail, self._total = b"", b"", 0
        self._stdout_start, self._stdout_open = b"", True
        self._readers = [
            threading.Thread(target=self._read, args=(stream,), daemon=True)
            for stream in (self._popen.stdout, self._popen.stderr)
        ]
        for reader in self._readers:
            reader.start()

    @property
    def exit_status(self) -> int | None:
        """None while it runs; negative for a signal."""
        return self._popen.poll()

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
        """Standard output and error together."""
        if self.exit_status is not None:
            for reader in self._readers:
                reader.join(0.2)
        with self._changed:
            left_out = self._total - len(self._head) - len(self._tail)
            gap = f"\n... {left_out:,} bytes left out ...\n".encode() if left_out else b""
            return (self._head + gap + self._tail).decode(errors="replace")

    def last_words(self) -> str:
        """A sentence to append to a message about why the program failed."""
        lines = [line.strip() for line in self.output.splitlines() if any(map(str.isalnum, line))]
        # Most programs end on the cause; a Go panic starts with it, and a usage error ends on a hint.
        cause = [line for line in lines if line.lower().startswith(("panic:", "fatal error:"))]
        cause += [line for line in lines if re.search("error|unknown|unrecognized", line, re.IGNORECASE)][-1:]
        return f" It printed: {(cause or lines[-1:])[0][:300]}" if lines else " It printed nothing."

    def first_line(self, timeout: float) -> bytes:
        """Standard output through its first newline, or what came before the time, stream or limit ended."""
        with self._changed:
            self._changed.wait_for(self._first_line_settled, timeout)
            return b"".join(self._stdout_start.partition(b"\n")[:2])

    def wait(self, timeout: float) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._popen.wait(timeout)
        return None

    def send_signal(self, number: int) -> None:
        """To the program alone, as a supervisor would."""
        self._popen.send_signal(number)

    def stop(self, grace: float = 2.0) -> None:
        """End the process group. With no grace there is no SIGTERM first, as in a power cut."""
        if self._stopped:
            return
        self._ended_by_us = self.exit_status is None
        try:
            if grace and self._ended_by_us:
                self._signal_group(signal.SIGTERM)
                self.wait(grace)
        finally:
            self._signal_group(signal.SIGKILL)
            self._popen.wait()
            if self._popen.stdin:
                self._popen.stdin.close()
            self._stopped = True

    def _signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def _first_line_settled(self) -> bool:
        start = self._stdout_start
        return b"\n" in start or len(start) >= LONGEST_FIRST_LINE or not self._stdout_open

    def _read(self, stream: IO[bytes]) -> None:
        is_stdout = stream is self._popen.stdout
        with stream:
            while chunk := os.read(stream.fileno(), 65536):
                with self._changed:
                    if is_stdout and not self._first_line_settled():
                        self._stdout_start += chunk
                        self._changed.notify_all()
                    room = KEPT_BYTES - len(self._head)
                    self._head += chunk[:room]
                    self._tail = (self._tail + chunk[room:])[-KEPT_BYTES:]
                    self._total += len(chunk)
        if is_stdout:
            with self._changed:
                self._stdout_open = False
                self._changed.notify_all()
