"""One command that the driver runs beside a task, on pipes or on a terminal."""

import asyncio
import contextlib
import os
import signal
import subprocess
import termios
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from wireproof_reference.nomad.plugin.supervisor import identity_of
from wireproof_reference.nomad.plugin.system import Abort, Execute, Executed, Input, Output, Resize

_POLL_SECONDS = 0.02
_END_OF_INPUT = b"\x04"


class ExecSession:
    def __init__(self, order: Execute, tell: Callable[[object], None]) -> None:
        self._order = order
        self._tell = tell
        self._process: subprocess.Popen[bytes] | None = None
        self._error = ""
        # A command that does not read must not hold up the driver.
        self._writer = ThreadPoolExecutor(1)
        if order.terminal:
            ours, theirs = os.openpty()
            self._input, self._outputs, handed = os.dup(ours), {ours: "stdout"}, [theirs] * 3
        else:
            (stdin, self._input), (from_out, stdout), (from_err, stderr) = os.pipe(), os.pipe(), os.pipe()
            self._outputs, handed = {from_out: "stdout", from_err: "stderr"}, [stdin, stdout, stderr]
        self._open = True
        try:
            self._process = self._spawn(*handed)
        except (OSError, KeyError, ValueError) as error:
            self._error = f"cannot start {order.command.argv[0]}: {error}"
        finally:
            for descriptor in set(handed):
                os.close(descriptor)

    def _spawn(self, stdin: int, stdout: int, stderr: int) -> subprocess.Popen[bytes]:
        command, usual = self._order.command, os.sched_getaffinity(0)
        # A child takes its cores from the thread that starts it.
        os.sched_setaffinity(0, command.cores or usual)
        try:
            return subprocess.Popen(
                command.argv,
                env=command.environment,
                cwd=command.directory,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                **identity_of(command.user),
            )
        finally:
            os.sched_setaffinity(0, usual)

    def take(self, order: Input | Resize | Abort) -> None:
        if isinstance(order, Abort):
            self._kill()
        elif self._open and isinstance(order, Resize):
            with contextlib.suppress(termios.error, OverflowError):
                termios.tcsetwinsize(self._input, (order.rows, order.columns))
        elif self._open and isinstance(order, Input):
            self._writer.submit(
                os.write, self._input, order.data + _END_OF_INPUT * (order.close and self._order.terminal)
            )
            if order.close:
                self._close_input()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        for descriptor in self._outputs:
            loop.add_reader(descriptor, self._read, descriptor)
        while self._process and self._process.poll() is None:
            await asyncio.sleep(_POLL_SECONDS)
        self._kill()
        self._close_input()
        for descriptor in list(self._outputs):
            os.set_blocking(descriptor, False)
            while descriptor in self._outputs:
                self._read(descriptor)
        self._tell(Executed(self._order.key, self._process.returncode if self._process else 0, self._error))

    def _read(self, descriptor: int) -> None:
        # A terminal says with an error that its other end is closed.
        with contextlib.suppress(OSError):
            if data := os.read(descriptor, 65536):
                self._tell(Output(self._order.key, self._outputs[descriptor], data))
                return
        asyncio.get_running_loop().remove_reader(descriptor)
        del self._outputs[descriptor]
        os.close(descriptor)

    def _close_input(self) -> None:
        if self._open:
            self._open = False
            self._writer.submit(os.close, self._input)
            self._writer.shutdown(wait=False)

    def _kill(self) -> None:
        if self._process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
