"""Defects in flags, TLS, limits and shutdown."""

import asyncio
import os

import grpc

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.crossplane import CERTS_DIR_VARIABLE, MAX_MESSAGE_BYTES
from wireproof_protos.errors import InputError
from wireproof_protos.rpc import Method
from wireproof_reference.crossplane.function.defects.registry import server_defect
from wireproof_reference.crossplane.function.server import FunctionServer
from wireproof_reference.drivers.grpc_transport import Context, GrpcTransport
from wireproof_reference.panics import panic


def _has_certificates(server: FunctionServer) -> bool:
    return bool(server.certs_dir or os.environ.get(CERTS_DIR_VARIABLE))


@server_defect("small-request-limit", "XFN-RPC-009")
class SmallRequestLimit(FunctionServer):
    """Its framework limits requests to 1 MiB."""

    async def serve(self) -> None:
        self.max_request_bytes = 1024 * 1024
        await super().serve()


class _UncheckedDecoding(GrpcTransport):
    async def answer(self, method: Method, request: bytes, context: Context) -> bytes | None:
        try:
            method.request.FromString(request)
        except Exception as error:
            panic(str(error))
        return await super().answer(method, request, context)


@server_defect("panics-on-garbage", "XFN-ROB-001")
class PanicsOnGarbage(FunctionServer):
    """Unwraps the result of decoding."""

    transport_class = _UncheckedDecoding


class _FixedBuffer(GrpcTransport):
    async def answer(self, method: Method, request: bytes, context: Context) -> bytes | None:
        if len(request) > MAX_MESSAGE_BYTES:
            panic(f"slice bounds out of range [:{len(request)}] with capacity {MAX_MESSAGE_BYTES}")
        return await super().answer(method, request, context)


@server_defect("overruns-its-buffer", "XFN-ROB-007")
class OverrunsItsBuffer(FunctionServer):
    """Takes requests of any size, and reads them into a buffer of 4 MiB."""

    transport_class = _FixedBuffer

    async def serve(self) -> None:
        self.max_request_bytes = -1
        await super().serve()


@server_defect("wrong-default-port", "XFN-CFG-001", slow=True)
class WrongDefaultPort(FunctionServer):
    """With no address it takes any free port."""

    default_address = Address(LOOPBACK, 0)


@server_defect("no-debug-flag", "XFN-CFG-002")
class NoDebugFlag(FunctionServer):
    """Has no --debug."""

    async def serve(self) -> None:
        if self.debug:
            raise InputError("unknown flag --debug")
        await super().serve()


@server_defect("no-insecure-flag", "XFN-CFG-003")
class NoInsecureFlag(FunctionServer):
    """Has no --insecure."""

    async def serve(self) -> None:
        if self.insecure:
            raise InputError("unknown flag --insecure")
        await super().serve()


@server_defect("no-certs-flag", "XFN-CFG-004")
class NoCertsFlag(FunctionServer):
    """Takes its certificates from the environment only."""

    async def serve(self) -> None:
        if self.certs_dir:
            raise InputError("unknown flag --tls-certs-dir")
        await super().serve()


@server_defect("ignores-certs-variable", "XFN-CFG-005")
class IgnoresCertsVariable(FunctionServer):
    """Takes its certificates from the flag only."""

    async def serve(self) -> None:
        os.environ.pop(CERTS_DIR_VARIABLE, None)
        await super().serve()


@server_defect("certificates-beat-insecure", "XFN-CFG-006")
class CertificatesBeatInsecure(FunctionServer):
    """Looks for certificates first, and at --insecure only without them."""

    async def serve(self) -> None:
        self.insecure = self.insecure and not _has_certificates(self)
        await super().serve()


@server_defect("falls-back-to-plaintext", "XFN-TLS-001")
class FallsBackToPlaintext(FunctionServer):
    """With no certificates it serves plaintext instead of stopping."""

    async def serve(self) -> None:
        self.insecure = self.insecure or not _has_certificates(self)
        await super().serve()


@server_defect("trusts-own-certificate", "XFN-TLS-002")
class TrustsOwnCertificate(FunctionServer):
    """Verifies clients against tls.crt instead of ca.crt."""

    def certificates(self) -> list[bytes]:
        certificate, key, _ = super().certificates()
        return [certificate, key, certificate]


@server_defect("no-client-auth", "XFN-TLS-003", "XFN-TLS-004")
class NoClientAuth(FunctionServer):
    """Loads ca.crt but never asks clients for a certificate."""

    def credentials(self) -> grpc.ServerCredentials | None:
        if self.insecure:
            return None
        certificate, key, authority = self.certificates()
        return grpc.ssl_server_credentials([(key, certificate)], authority)


@server_defect("ignores-sigterm", "XFN-LIFE-001", slow=True)
class IgnoresSigterm(FunctionServer):
    """Catches SIGTERM and goes on serving."""

    async def run(self, transport: GrpcTransport) -> None:
        await asyncio.Event().wait()


@server_defect("no-draining", "XFN-LIFE-002")
class NoDraining(FunctionServer):
    """Stops at once on SIGTERM."""

    async def run(self, transport: GrpcTransport) -> None:
        await transport.run_until_stopped(grace=None)
