"""Puts one of the three cores on a socket."""

import asyncio
import contextlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from wireproof_protos.address import Address
from wireproof_protos.coala.dialects import DIALECTS
from wireproof_protos.errors import InputError
from wireproof_reference.coala.transcript import CoalaTranscript
from wireproof_reference.coala.unary import UnaryCore
from wireproof_reference.drivers.grpc_transport import GrpcTransport
from wireproof_reference.drivers.host import announce
from wireproof_reference.drivers.state import StateFolder

AddressFlag = Annotated[str, Option(metavar="HOST:PORT", help="Where to listen. Port 0 takes a free one.")]
DialectFlag = Annotated[str | None, Option(metavar="coala|easyfl", help="Serve only this one, not both.")]
DefectFlag = Annotated[str | None, Option(metavar="NAME", help="Serve a broken variant.")]


def serve_core(
    core: UnaryCore,
    address: str,
    dialect: str | None,
    transcript: Path | None,
    state: StateFolder | None = None,
    transport_class: type[GrpcTransport] = GrpcTransport,
) -> None:
    if dialect is not None and dialect not in DIALECTS:
        raise InputError(f"--dialect: there is no dialect {dialect!r}. Choose from {', '.join(DIALECTS)}.")
    served = [DIALECTS[dialect]] if dialect else DIALECTS.values()
    methods = [method for each in served for method in each.service(core.service)]

    async def serve() -> None:
        transport = transport_class(
            core,
            methods,
            state=state,
            transcript=CoalaTranscript(transcript) if transcript else None,
            max_message_bytes=core.max_message_bytes,
        )
        bound = transport.bind(Address.parse(address))
        transport.host.stop_on()
        await transport.start()
        announce(bound)
        # A Run stays open for as long as training takes, so there is no point in waiting long for calls.
        await transport.run_until_stopped(grace=0.2)

    asyncio.run(serve())


def log(line: str) -> None:
    # Whoever started the server may have closed its output after the first line.
    with contextlib.suppress(OSError):
        print(line, file=sys.stderr, flush=True)
