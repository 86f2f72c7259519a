"""The shape that every reference core shares.

A core is a state machine. An event and the time go in; effects come out, and its host carries them
out in order. It has no socket, thread, clock or global random source, so the network drivers and
the simulator host the very same object. A core that needs chance takes a seed.

Messages are whatever the protocol sends: protobuf messages for a framed protocol, and the values
of `wireproof_reference.calls` for gRPC. Neither side changes a message once it has been handed over.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

Peer = str
"""The host's name for an inbound connection, or the address of a server that the core calls."""

Tables = Mapping[str, Mapping[bytes, bytes]]
"""Durable state: values by table and key."""


@dataclass(frozen=True, slots=True)
class Started:
    """Always the first event, with all that earlier lives of the core persisted."""

    durable: Tables = field(default_factory=dict)


@dataclass(slots=True)
class Received:
    peer: Peer
    message: Any


@dataclass(frozen=True, slots=True)
class Disconnected:
    """The connection is gone, whichever side ended it."""

    peer: Peer


@dataclass(slots=True)
class TimerFired:
    key: Hashable


@dataclass(frozen=True, slots=True)
class Computed:
    """A Compute job ended with a result, or with the exception that it raised."""

    key: Hashable
    result: Any = None
    error: Exception | None = None


Event = Started | Received | Disconnected | TimerFired | Computed


@dataclass(slots=True)
class Send:
    """Dropped if the peer is gone. Messages to one peer keep their order."""

    peer: Peer
    message: Any


@dataclass(slots=True)
class SetTimer:
    """Replaces any timer with the same key. `seconds` of None only cancels."""

    key: Hashable
    seconds: float | None


@dataclass(frozen=True, slots=True)
class Write:
    table: str
    key: bytes
    value: bytes | None
    """None deletes."""


@dataclass(frozen=True, slots=True)
class Persist:
    """All of the writes are durable, or none, before any later effect takes place."""

    writes: Sequence[Write]


@dataclass(frozen=True, slots=True)
class Compute:
    """Runs `job` outside the core, which must share nothing with it that either of them changes."""

    key: Hashable
    job: Callable[[], Any]
    work: float = 0.0
    """Its size in the core's own unit, from which a simulation derives how long it takes."""


@dataclass(frozen=True, slots=True)
class Close:
    """Ends the connection after what was sent before it."""

    peer: Peer


Effect = Send | SetTimer | Persist | Compute | Close


class Core(Protocol):
    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        """`now` is in Unix seconds and never goes back. A bad message is a result, not an exception."""
