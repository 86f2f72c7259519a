"""`wireproof serve nomad`."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from typing import Annotated

from typer import Option

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_reference.defects import Defects
from wireproof_reference.drivers.transcript import TranscriptFlag
from wireproof_reference.nomad.plugin.core import PluginCore
from wireproof_reference.nomad.plugin.driver import DriverCore
from wireproof_reference.nomad.plugin.server import PluginServer
from wireproof_reference.nomad.plugin.transcript import PluginTranscript
from wireproof_reference.services import Service


def serve(
    address: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Where to listen. Under a host, a new Unix socket by default.")
    ] = None,
    driver: Annotated[bool, Option("--driver", help="Be a task driver that runs plain processes.")] = False,
    transcript: TranscriptFlag = None,
    defect: Annotated[str | None, Option(metavar="NAME", help="Serve a broken variant.")] = None,
) -> None:
    """A Nomad device plugin. Started with Nomad's cookie set, it prints the plugin handshake."""
    if driver and defect:
        raise InputError("a defect decides for itself whether it is a driver. Leave out --driver.")
    sound = partial(PluginServer, make_core=DriverCore if driver else PluginCore)
    build = defects()[defect].variant if defect else sound
    server = build(
        address=Address.parse(address) if address else None,
        transcript=PluginTranscript(transcript) if transcript else None,
    )
    asyncio.run(server.serve())
    # The host allows 2 s for the exit, and on a busy machine Python can take longer than that to tear itself down.
    os._exit(0)


def defects() -> Defects[Callable[..., PluginServer]]:
    from wireproof_reference.nomad.plugin.defects import DEFECTS

    return DEFECTS


SERVICE = Service(serve, defects)
