"""The plugin on a socket: behind the go-plugin handshake, or on an address like any other reference."""

import contextlib
import json
import os
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.nomad.handshake import COOKIE, COOKIE_VARIABLE, Handshake
from wireproof_reference.calls import Call
from wireproof_reference.core import Core, Effect, Event, Peer, Received
from wireproof_reference.drivers.grpc_transport import GrpcTransport
from wireproof_reference.drivers.host import announce
from wireproof_reference.nomad.plugin.core import PROCESS, PluginCore

_GRACE_SECONDS = 0.5
"""For the reply to Shutdown to leave, well within the time that the host allows for the exit."""


class PluginTransport(GrpcTransport):
    def close(self, peer: Peer) -> None:
        if peer == PROCESS:
            self.host.stop()
        else:
            super().close(peer)


@dataclass
class PluginServer:
    address: Address | None = None
    transcript: TextIO | None = None
    make_core: Callable[[], PluginCore] = PluginCore

    transport_class = PluginTransport

    async def serve(self) -> None:
        hosted = self.started_by_a_host()
        if not hosted and self.address is None:
            raise InputError(
                "this is a Nomad plugin, which an agent starts from its plugin_dir. "
                "To serve it by hand, add --address HOST:PORT."
            )
        core = self.make_core()
        transport = self.transport_class(_Recorded(core, self.transcript) if self.transcript else core, core.methods)
        transport.host.stop_on()
        with self.place() as address:
            if hosted:
                self.on_interrupt(transport)
                await self.shake_hands(transport, address)
            else:
                announce(await self.listen(transport, address))
            await transport.run_until_stopped(_GRACE_SECONDS)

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
        bound = transport.bind(address)
        await transport.start()
        return bound

    def line(self, address: Address) -> str:
        return f"{Handshake.announcing(address)}\n"


@dataclass
class _Recorded:
    core: Core
    file: TextIO

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        if isinstance(event, Received) and isinstance(call := event.message, Call):
            entry = {"process": os.getpid(), "method": call.method.name, "request": call.body.SerializeToString().hex()}
            print(json.dumps(entry), file=self.file, flush=True)
        return self.core.handle(event, now)
