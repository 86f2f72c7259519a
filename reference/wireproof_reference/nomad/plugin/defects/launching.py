"""Mistakes in the handshake and in the life of the process."""

import asyncio
import base64
import contextlib
import os
import signal
import ssl
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.nomad.handshake import Handshake
from wireproof_reference.drivers.grpc_transport import GrpcTransport
from wireproof_reference.nomad.plugin.defects.registry import line_defect, server_defect
from wireproof_reference.nomad.plugin.server import PluginServer


@line_defect("prints-a-banner", "NOM-HS-001")
def _banner(line: Handshake) -> str:
    """Logs to standard output before the handshake."""
    return f"accelerator plugin starting\n{line}"


@server_defect("no-newline", "NOM-HS-002", slow=True)
class _NoNewline(PluginServer):
    """Leaves the newline off the handshake."""

    def line(self, address: Address) -> str:
        return super().line(address).rstrip()


@line_defect("core-version-2", "NOM-HS-003")
def _core_version(line: Handshake) -> Handshake:
    """Puts Nomad's protocol version in go-plugin's field as well."""
    return replace(line, core_version="2")


@line_defect("app-version-1", "NOM-HS-004")
def _app_version(line: Handshake) -> Handshake:
    """Announces protocol version 1, as go-plugin's own examples do."""
    return replace(line, app_version="1")


@line_defect("socket-as-url", "NOM-HS-005")
def _socket_url(line: Handshake) -> Handshake:
    """Prints the gRPC target, unix://PATH, where the bare path belongs."""
    return replace(line, location=f"unix://{line.location}")


@line_defect("no-protocol-field", "NOM-HS-006")
def _no_protocol(line: Handshake) -> str:
    """Stops after the address, which means net/rpc."""
    return str(line).removesuffix("|grpc")


@line_defect("unasked-certificate", "NOM-HS-007")
def _certificate(line: Handshake) -> Handshake:
    """Always adds a certificate, as a library written for Terraform does."""
    import trustme

    certificate = ssl.PEM_cert_to_DER_cert(trustme.CA().cert_pem.bytes().decode())
    return replace(line, certificate=base64.b64encode(certificate).decode().rstrip("="))


@server_defect("announces-before-listening", "NOM-HS-008")
class _AnnouncesEarly(PluginServer):
    """Prints the handshake, then does its slow setup, and only then listens."""

    async def shake_hands(self, transport: GrpcTransport, address: Address) -> None:
        print(self.line(address), end="", flush=True)
        await asyncio.sleep(5)
        await self.listen(transport, address)


@server_defect("ignores-the-cookie", "NOM-HS-009")
class _IgnoresCookie(PluginServer):
    """Serves whoever starts it."""

    def started_by_a_host(self) -> bool:
        return True


@server_defect("announces-every-interface", "NOM-HS-010")
class _Wildcard(PluginServer):
    """Announces TCP on 0.0.0.0. So that it is safe to run, it still listens on loopback alone."""

    @contextlib.contextmanager
    def place(self) -> Iterator[Address]:
        yield Address(LOOPBACK, 0)

    def line(self, address: Address) -> str:
        return super().line(replace(address, host="0.0.0.0"))


@server_defect("stale-lock-file", "NOM-LIFE-001")
class _StaleLock(PluginServer):
    """Guards against a second copy with a lock file for its host, which it never removes."""

    async def shake_hands(self, transport: GrpcTransport, address: Address) -> None:
        lock = Path(tempfile.gettempdir(), f"accelerator-{os.getppid()}.lock")
        if lock.exists():
            sys.exit("error: another copy is already running")
        lock.touch()
        await super().shake_hands(transport, address)


@server_defect("exits-when-stdin-ends", "NOM-LIFE-002")
class _WatchesStdin(PluginServer):
    """Takes the end of standard input for the death of its host."""

    async def shake_hands(self, transport: GrpcTransport, address: Address) -> None:
        def watch() -> None:
            while os.read(0, 4096):
                pass
            os._exit(0)

        threading.Thread(target=watch, daemon=True).start()
        await super().shake_hands(transport, address)


@server_defect("slow-to-exit", "NOM-LIFE-005")
class _SlowToExit(PluginServer):
    """Waits for a polling thread after Shutdown."""

    async def serve(self) -> None:
        await super().serve()
        time.sleep(10)


@server_defect("leaves-its-socket", "NOM-LIFE-006")
class _LeavesSocket(PluginServer):
    """Exits on Shutdown without stopping its server."""

    async def shake_hands(self, transport: GrpcTransport, address: Address) -> None:
        await super().shake_hands(transport, address)
        await transport.host.stopped()
        os._exit(0)


@server_defect("dies-on-sigint", "NOM-LIFE-007")
class _DiesOnInterrupt(PluginServer):
    """Leaves SIGINT at its default."""

    def on_interrupt(self, transport: GrpcTransport) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
