"""The go-plugin handshake: the environment that the host sets, and the line that the plugin prints."""

import os
import re
from dataclasses import astuple, dataclass
from enum import Enum
from pathlib import Path
from typing import Self
from urllib.parse import quote

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.errors import InputError

COOKIE_VARIABLE = "NOMAD_PLUGIN_MAGIC_COOKIE"
COOKIE = "e4327c2e01eabfd75a8a67adb114fb34a757d57eee7728d857a8cec6e91a7255"
"""A public constant that tells a plugin that it was not started by hand."""

HOST_ENVIRONMENT: dict[str, str | None] = {
    COOKIE_VARIABLE: COOKIE,
    "PLUGIN_PROTOCOL_VERSIONS": "2",
    "PLUGIN_MIN_PORT": "10000",
    "PLUGIN_MAX_PORT": "25000",
    "PLUGIN_CLIENT_CERT": None,
    "PLUGIN_MULTIPLEX_GRPC": None,
    "PLUGIN_UNIX_SOCKET_DIR": None,
}
"""None removes a variable: each of those would make a Go plugin speak another transport."""

START_SECONDS = 60.0
EXIT_SECONDS = 2.0
"""From the end of the Shutdown call to SIGKILL."""
LONGEST_IGNORED_CERTIFICATE = 50

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_WILDCARDS = {"0.0.0.0": LOOPBACK, "::": LOOPBACK}


class Part(Enum):
    """What can be wrong with a line, in the order in which the host looks. The value is what it wants."""

    LINE = "a line such as 1|2|unix|/path/to/socket|grpc"
    CORE_VERSION = "1 in field 1"
    APP_VERSION = "2 in field 2"
    ADDRESS = "unix and a bare path, or tcp and host:port, in fields 3 and 4"
    PROTOCOL = "grpc in field 5"
    CERTIFICATE = f"at most {LONGEST_IGNORED_CERTIFICATE} characters in field 6"


class SocketAddress(Address):
    """A Unix socket as Go names it: any path, or a name in Linux's abstract namespace."""

    @property
    def abstract(self) -> bool:
        return self.path.startswith("\0")

    @property
    def grpc_target(self) -> str:
        if self.abstract:
            return f"unix-abstract:{quote(os.fsencode(self.path[1:]))}"
        return f"unix:{quote(bytes(Path(self.path).absolute()))}"

    def __str__(self) -> str:
        return f"unix:@{self.path[1:]}" if self.abstract else super().__str__()


@dataclass(frozen=True)
class Handshake:
    """The fields as text, so that a wrong line can be held as well as a right one."""

    core_version: str = ""
    app_version: str = ""
    network: str = ""
    location: str = ""
    protocol: str = ""
    certificate: str = ""

    @classmethod
    def announcing(cls, address: Address) -> Self:
        return cls("1", "2", "unix" if address.path else "tcp", address.path or str(address), "grpc")

    @classmethod
    def parse(cls, line: str) -> Self:
        """A line with too few fields to be a handshake gives an empty one."""
        fields = line.strip().split("|")
        return cls(*fields[:6]) if len(fields) >= 4 else cls()

    def __str__(self) -> str:
        return "|".join(astuple(self)).removesuffix("|")

    @property
    def address(self) -> Address | None:
        """Where the host dials, if fields 3 and 4 say."""
        location = self.location
        if not location:
            return None
        if self.network == "unix" and not location.startswith("unix:") and "\0" not in location:
            return SocketAddress(path=re.sub("^@", "\0", location))
        if self.network != "tcp" or "/" in location or not (location.isascii() and location.isprintable()):
            return None
        try:
            address = Address.parse(location)
        except InputError:
            return None
        return None if address.path else Address(_WILDCARDS.get(address.host, address.host), address.port)

    @property
    def has_certificate(self) -> bool:
        """Whether field 6 is a DER structure in unpadded base64, on which an agent that asked for none crashes."""
        return bool(re.fullmatch(r"MI[A-Za-z0-9+/]{200,}", self.certificate))

    @property
    def faults(self) -> list[Part]:
        if not _INTEGER.fullmatch(self.core_version):
            return [Part.LINE]
        holds = {
            Part.CORE_VERSION: int(self.core_version) == 1,
            Part.APP_VERSION: bool(_INTEGER.fullmatch(self.app_version)) and int(self.app_version) == 2,
            Part.ADDRESS: self.address is not None,
            Part.PROTOCOL: self.protocol == "grpc",
            Part.CERTIFICATE: len(self.certificate) <= LONGEST_IGNORED_CERTIFICATE,
        }
        return [part for part, held in holds.items() if not held]
