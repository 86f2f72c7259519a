"""Network addresses as users write them: host:port, [::1]:port or unix:PATH."""

from dataclasses import dataclass
from pathlib import Path

from wireproof_protos.errors import InputError

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Address:
    host: str = ""
    port: int = 0
    path: str = ""
    """Set for a Unix socket, and then host and port are not."""

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read an address. An empty host means loopback."""
        if text.startswith("unix:") and (path := text.removeprefix("unix:").removeprefix("//")):
            return cls(path=path)
        host, colon, port = text.removeprefix("dns:///").rpartition(":")
        bracketed = host.startswith("[") and host.endswith("]")
        plain = not any(character in ":/[] " for character in host)
        valid_port = port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535
        if not (colon and valid_port and (bracketed or plain)):
            raise InputError(f"{text!r} is not an address. Write host:port, [::1]:port or unix:PATH.")
        return cls(host.strip("[]") or LOOPBACK, int(port))

    @property
    def grpc_target(self) -> str:
        return f"unix:{Path(self.path).absolute()}" if self.path else str(self)

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
