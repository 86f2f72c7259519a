"""`wireproof serve crossplane`."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option

from wireproof_protos.address import Address
from wireproof_reference.crossplane.function.server import FunctionServer
from wireproof_reference.crossplane.function.transcript import FunctionTranscript
from wireproof_reference.defects import Defects
from wireproof_reference.drivers.transcript import TranscriptFlag
from wireproof_reference.services import Service


def serve(
    address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Where to listen; 127.0.0.1:9443 by default.")
    ] = None,
    insecure: Annotated[bool, Option("--insecure", help="Serve plaintext, even with certificates.")] = False,
    tls_certs_dir: Annotated[
        str, Option(metavar="DIR", help="Holds tls.crt, tls.key and ca.crt. Else TLS_SERVER_CERTS_DIR.")
    ] = "",
    debug: Annotated[bool, Option("--debug", "-d", help="Log each call.")] = False,
    max_recv_message_size: Annotated[int, Option(metavar="MB", min=1, max=2047, help="The largest request.")] = 4,
    transcript: TranscriptFlag = None,
    defect: Annotated[str | None, Option(metavar="NAME", help="Serve a broken variant.")] = None,
) -> None:
    """A composition function: patch-and-transform resources with an input, automatic readiness without."""
    build = defects()[defect].variant if defect else FunctionServer
    server = build(
        address=Address.parse(address) if address else None,
        insecure=insecure,
        certs_dir=Path(tls_certs_dir) if tls_certs_dir else None,
        debug=debug,
        transcript=FunctionTranscript(transcript) if transcript else None,
        max_request_bytes=max_recv_message_size * 1024 * 1024,
    )
    asyncio.run(server.serve())


def defects() -> Defects[Callable[..., FunctionServer]]:
    from wireproof_reference.crossplane.function.defects import DEFECTS

    return DEFECTS


SERVICE = Service(serve, defects)
