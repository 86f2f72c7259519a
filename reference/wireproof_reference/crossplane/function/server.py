"""The function on a socket, under the serving contract: mTLS unless it is told otherwise."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import grpc

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.crossplane import CERTIFICATE_FILES, CERTS_DIR_VARIABLE, DEFAULT_PORT
from wireproof_protos.errors import InputError
from wireproof_reference.calls import Call
from wireproof_reference.core import Effect, Event, Received
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_reference.drivers.grpc_transport import GrpcTransport
from wireproof_reference.drivers.host import announce
from wireproof_reference.drivers.transcript import Transcript


@dataclass
class FunctionServer:
    address: Address | None = None
    insecure: bool = False
    certs_dir: Path | None = None
    debug: bool = False
    transcript: Transcript | None = None
    max_request_bytes: int = 4 * 1024 * 1024
    make_core: Callable[[], FunctionCore] = FunctionCore

    default_address = Address(LOOPBACK, DEFAULT_PORT)
    transport_class = GrpcTransport

    async def serve(self) -> None:
        core = self.make_core()
        transport = self.transport_class(
            _Logged(core) if self.debug else core,
            core.methods,
            transcript=self.transcript,
            max_message_bytes=self.max_request_bytes,
        )
        address = transport.bind(self.address or self.default_address, self.credentials())
        transport.host.stop_on()
        await transport.start()
        announce(address)
        await self.run(transport)

    async def run(self, transport: GrpcTransport) -> None:
        await transport.run_until_stopped()

    def credentials(self) -> grpc.ServerCredentials | None:
        if self.insecure:
            return None
        certificate, key, authority = self.certificates()
        return grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)

    def certificates(self) -> list[bytes]:
        folder = self.certs_dir or os.environ.get(CERTS_DIR_VARIABLE)
        if not folder:
            raise InputError(
                "a function may not serve plaintext unasked. "
                f"Give --tls-certs-dir DIR, set {CERTS_DIR_VARIABLE}, or add --insecure."
            )
        try:
            return [Path(folder, name).read_bytes() for name in CERTIFICATE_FILES]
        except OSError as error:
            raise InputError(
                f"{error.filename}: {error.strerror}. The folder needs {', '.join(CERTIFICATE_FILES)}."
            ) from None


@dataclass
class _Logged:
    core: FunctionCore

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        if isinstance(event, Received) and isinstance(call := event.message, Call):
            print(f"{event.peer} called {call.method.path} with tag {call.body.meta.tag!a:.80}", file=sys.stderr)
        return self.core.handle(event, now)
