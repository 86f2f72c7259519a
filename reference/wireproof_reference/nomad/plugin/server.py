"""The plugin on a socket: behind the go-plugin handshake, or on an address like any other reference."""

import contextlib
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.handshake import COOKIE, COOKIE_VARIABLE, Handshake
from wireproof_reference.core import Peer, Received
from wireproof_reference.drivers.grpc_transport import GrpcTransport
from wireproof_reference.drivers.host import announce
from wireproof_reference.drivers.transcript import Transcript
from wireproof_reference.nomad.plugin.core import PROCESS, PluginCore
from wireproof_reference.nomad.plugin.driver import DriverCore
from wireproof_reference.nomad.plugin.processes import Processes
from wireproof_reference.nomad.plugin.system import SYSTEM

_GRACE_SECONDS = 0.5
"""For the reply to Shutdown to leave, well within the time that the host allows for the exit."""

NOT_PRIVATE = "It runs tasks only behind a socket file, since anyone who can reach another address could run commands."


class PluginTransport(GrpcTransport):
    processes: Processes

    def send(self, peer: Peer, message: Any) -> None:
        if peer == SYSTEM:
            self.processes.take(message)
        else:
            super().send(peer, message)

    def close(self, peer: Peer) -> None:
        if peer == PROCESS:
            self.host.stop()
        else:
            super().close(peer)


@dataclass
class PluginServer:
    address: Address | None = None
    transcript: Transcript | None = None
    make_core: Callable[[], PluginCore] = PluginCore
    make_processes: Callable[[Callable[[object], None]], Processes] = Processes

    transport_class = PluginTransport

    async def serve(self) -> None:
        hosted = self.started_by_a_host()
        if not hosted and self.address is None:
            raise InputError(
                "this is a Nomad plugin, which an agent starts from its plugin_dir. "
                "To serve it by hand, add --address HOST:PORT."
            )
        core = self.make_core()
        transport = self.transport_class(core, core.methods, transcript=self.transcript)
        transport.processes = self.make_processes(lambda news: transport.host.deliver(Received(SYSTEM, news)))
        transport.host.stop_on()
        with self.place() as address:
            if isinstance(core, DriverCore) and not _is_file(address):
                core.closed = NOT_PRIVATE
            if hosted:
                self.on_interrupt(transport)
                await self.shake_hands(transport, address)
            else:
                announce(await self.listen(transport, address))
            await transport.run_until_stopped(_GRACE_SECONDS)
        # An agent recovers its tasks from the next process. Nobody would recover those of one that was started by hand.
        await transport.processes.close(end_tasks=not hosted)

    def started_by_a_host(self) -> bool:
        return os.environ.get(COOKIE_VARIABLE) == COOKIE

    @contextlib.contextmanager
    def place(self) -> Iterator[Address]:
        if self.address:
            yield self.address
            return
        with tempfile.TemporaryDirectory(prefix="plugin") as folder:
            yield Address(path=str(Path(folder, "socket")))

    def on_interrupt(self, transport: GrpcTransport) -> None:
        """Ctrl-C on the agent reaches its plugins too, and the agent still needs them while it winds down."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    async def shake_hands(self, transport: GrpcTransport, address: Address) -> None:
        print(self.line(await self.listen(transport, address)), end="", flush=True)

    async def listen(self, transport: GrpcTransport, address: Address) -> Address:
        # A socket file is for its owner alone, from the moment at which it is made.
        usual = os.umask(0o177)
        try:
            bound = transport.bind(address)
        finally:
            os.umask(usual)
        await transport.start()
        return bound

    def line(self, address: Address) -> str:
        return f"{Handshake.announcing(address)}\n"


def _is_file(address: Address) -> bool:
    return bool(address.path) and not str(address.path).startswith("\0")
