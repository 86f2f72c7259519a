"""Runs the host against a real program."""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

from wireproof_protos.errors import InputError
from wireproof_reference.core import Peer, Received
from wireproof_reference.drivers.grpc_transport import GrpcTransport
from wireproof_reference.nomad.host.core import LAUNCHER, Exited, HostCore, Launch, Printed, Stop

_POLL_SECONDS = 0.02


def load_plugin(core: HostCore, argv: Sequence[str], *, serve_seconds: float = 0.0) -> None:
    """Load a plugin, keep it this long once its fate is known, and stop it. `core` then holds the outcome."""
    with tempfile.TemporaryDirectory(prefix="wireproof-") as folder:
        asyncio.run(_load(core, argv, folder, serve_seconds))


async def _load(core: HostCore, argv: Sequence[str], folder: str, serve_seconds: float) -> None:
    transport = _Launcher(core, argv, folder)
    transport.host.start()
    try:
        await transport.until(lambda: core.fate is not None)
        await asyncio.sleep(0 if core.finished else serve_seconds)
        transport.host.deliver(Received(LAUNCHER, Stop()))
        await transport.until(lambda: core.finished)
    finally:
        transport.kill()


class _Launcher(GrpcTransport):
    def __init__(self, core: HostCore, argv: Sequence[str], folder: str) -> None:
        super().__init__(core, ())
        self._argv = argv
        # A plugin that is killed leaves its socket there.
        self._environment = {**os.environ, "TMPDIR": folder}
        self._process: asyncio.subprocess.Process | None = None
        self._life: asyncio.Task[None] | None = None

    def send(self, peer: Peer, message: Any) -> None:
        if peer != LAUNCHER:
            super().send(peer, message)
        elif isinstance(message, Launch):
            self._life = asyncio.create_task(self._live(message))
        else:
            self.kill()

    def kill(self) -> None:
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._life and self._life.done():
                self._life.result()
            await asyncio.sleep(_POLL_SECONDS)

    async def _live(self, launch: Launch) -> None:
        environment = {
            name: value for name, value in {**self._environment, **launch.environment}.items() if value is not None
        }
        try:
            process = self._process = await asyncio.create_subprocess_exec(
                *self._argv, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise InputError(f"cannot start {self._argv[0]}: {error.strerror}.") from None
        assert process.stdout is not None
        reading = asyncio.create_task(self._read(process.stdout))
        # Not process.wait(), which also waits for any child that holds the pipe.
        await self.until(lambda: process.returncode is not None)
        self.kill()
        self._process = None
        await asyncio.wait([reading], timeout=1)
        reading.cancel()
        self.host.deliver(Received(LAUNCHER, Exited(process.returncode or 0)))

    async def _read(self, stdout: asyncio.StreamReader) -> None:
        try:
            line = await stdout.readline()
        except ValueError:
            line = b""
        self.host.deliver(Received(LAUNCHER, Printed(os.fsdecode(line))))
        while await stdout.read(65536):
            pass
