"""The options of `wireproof check coala-server`."""

import ipaddress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from wireproof_conformance.coala.options import PEERS, ModelOptions
from wireproof_conformance.engine import ContainerNeeds, Use, option
from wireproof_protos.address import Address
from wireproof_protos.coala.dialects import SERVER_PORT
from wireproof_protos.errors import InputError

TRACKER_PLACEHOLDER = "{tracker_addr}"
_SETTINGS = "Settings"


class Aggregation(StrEnum):
    STANDARD = "standard"
    CUSTOM = "custom"


@dataclass(frozen=True, kw_only=True)
class ServerOptions(ModelOptions):
    tracker_addr: Annotated[
        str | None,
        option(
            "--tracker-addr",
            "ADDRESS",
            "Where the server reports; wireproof listens there. It fills in {tracker_addr} in --exec.",
            PEERS,
            use=Use.REACH,
        ),
    ] = None
    advertise: Annotated[
        str | None,
        option(
            "--advertise",
            "HOST",
            "The name by which the server reaches this machine; loopback by default.",
            PEERS,
            use=Use.REACH,
        ),
    ] = None
    bind: Annotated[
        str | None,
        option("--bind", "HOST", "Where wireproof's clients listen, if not at --advertise.", PEERS, use=Use.REACH),
    ] = None
    settings: Annotated[
        Path | None,
        option(
            "--settings",
            "FILE",
            "The server's settings; else inferred. With {settings} in --exec, wireproof restarts it with variations.",
            _SETTINGS,
        ),
    ] = None
    aggregation: Annotated[
        Aggregation,
        option(
            "--aggregation",
            None,
            "custom: the server has its own aggregation rule, so do not expect a mean.",
            _SETTINGS,
        ),
    ] = Aggregation.STANDARD

    def container_needs(self) -> ContainerNeeds:
        return ContainerNeeds(SERVER_PORT, host_network=True)

    def validate(self) -> None:
        super().validate()
        self.validate_callback("--tracker-addr", self.tracker_addr, TRACKER_PLACEHOLDER)
        for flag, host in (("--advertise", self.advertise), ("--bind", self.bind)):
            if host is not None and not _is_host(host):
                raise InputError(f"{flag} {host!r} is not a host. Give a name or an IP address, without a port.")
        if self.address and not self.advertise and not _is_local(Address.parse(self.address)):
            raise InputError(
                f"the server at {self.address} has to call wireproof back. "
                "Add --advertise HOST, the name by which it reaches this machine."
            )


def _is_host(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host))
    except ValueError:
        return bool(host) and all(character.isalnum() or character in ".-_" for character in host)


def _is_local(address: Address) -> bool:
    try:
        ip = ipaddress.ip_address(address.host)
    except ValueError:
        return bool(address.path) or address.host == "localhost"
    return ip.is_loopback or ip.is_unspecified
