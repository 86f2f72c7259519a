"""A program in a process group of its own, all of which ends with it."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

import psutil

from wireproof_conformance.engine.process.forking import Fork, can_fork
from wireproof_conformance.engine.process.program import Program
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts

LONGEST_FIRST_LINE = 64 * 1024


class Executor:
    """Runs a shell command if this process dies without dismissing it, as after SIGKILL."""

    def __init__(self, will: str) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"read -r _; {will}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        with self._shell:
            self._shell.kill()


class Process(Program):
    def __init__(
        self, argv: Sequence[str], environment: Mapping[str, str | None] | None = None, *, open_stdin: bool = False
    ) -> None:
        """`environment` adds to our own; a value of None removes that variable."""
        super().__init__(shlex.join(argv))
        merged = {**os.environ, **(environment or {})}
        variables = {name: value for name, value in merged.items() if value is not None}
        try:
            self._popen: subprocess.Popen[bytes] | Fork = (
                Fork(argv, variables, open_stdin=open_stdin)
                if can_fork(argv)
                else subprocess.Popen(
                    argv,
                    env=variables,
                    stdin=subprocess.PIPE if open_stdin else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
            )
        except OSError as error:
            raise InputError(
                f"cannot start {argv[0]}: {error.strerror}. --exec runs a program directly, without a shell; "
                "check its path and that it is executable."
            ) from None
        self.pid = self._popen.pid
        self._executor = Executor(f"kill -s KILL -- -{self.pid}")
        self._stdout_start, self._stdout_open = b"", True
        for stream in filter(None, (self._popen.stdout, self._popen.stderr)):
            self._read_in_background(self._chunks(stream))

    @property
    def exit_status(self) -> int | None:
        return self._popen.poll()

    @property
    def handles(self) -> dict[str, object]:
        return {"pid": self.pid}

    def first_line(self, timeout: float) -> bytes:
        """Standard output through its first newline, or what came before the time, stream or limit ended."""
        with self._changed:
            self._changed.wait_for(self._first_line_settled, timeout)
            return b"".join(self._stdout_start.partition(b"\n")[:2])

    def send_signal(self, number: int) -> None:
        if self.exit_status is None:
            os.kill(self.pid, number)

    def _terminate(self) -> None:
        self._signal_group(signal.SIGTERM)

    def _kill(self) -> None:
        self._signal_group(signal.SIGKILL)
        with interrupts.held():
            self._popen.wait()
            self._executor.dismiss()
        if self._popen.stdin:
            self._popen.stdin.close()

    def _signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def _first_line_settled(self) -> bool:
        start = self._stdout_start
        return b"\n" in start or len(start) >= LONGEST_FIRST_LINE or not self._stdout_open

    def _chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        is_stdout = stream is self._popen.stdout
        with stream:
            while chunk := os.read(stream.fileno(), 65536):
                yield chunk
                if is_stdout and not self._first_line_settled():
                    with self._changed:
                        self._stdout_start += chunk
                        self._changed.notify_all()
        if is_stdout:
            with self._changed:
                self._stdout_open = False
                self._changed.notify_all()


def kill_marked(variable: str, value: str, seconds: float = 2.0) -> None:
    """Descendants that left a process group still have its environment."""
    deadline = time.monotonic() + seconds
    while (strays := list(processes_with(variable, value))) and time.monotonic() < deadline:
        for pid in strays:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.02)


def processes_with(variable: str, value: str) -> Iterator[int]:
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get(variable) == value:
            yield process.pid
