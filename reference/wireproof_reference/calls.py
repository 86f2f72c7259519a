"""gRPC as messages that a core can send and receive.

A server core receives a Call and sends back a Reply or a Failure with the same id. A client core
sends a Call to an address and receives the same. A stream is a run of replies with `more` set. Where the
caller streams, its first message is the Call, and a server core receives each later one as such a Reply.
"""

from dataclasses import dataclass
from typing import Any

from wireproof_protos.rpc import Method


@dataclass(frozen=True, slots=True)
class Call:
    id: int
    method: Method
    body: Any
    timeout: float | None = None
    """Seconds after which the caller's host answers with DEADLINE_EXCEEDED."""


@dataclass(frozen=True, slots=True)
class Reply:
    id: int
    body: Any
    """None ends a stream without a last message."""
    more: bool = False


@dataclass(frozen=True, slots=True)
class Failure:
    id: int
    code: str
    """The name of a gRPC status code, such as UNIMPLEMENTED."""
    detail: str = ""
    status_details: bytes = b""
    """An encoded google.rpc.Status, for a protocol that says more than a code and a text."""


@dataclass(frozen=True, slots=True)
class Cancel:
    """The caller no longer waits for this call."""

    id: int
