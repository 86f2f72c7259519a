"""What the driver's core asks of the operating system, and what it hears back. A simulation can play that peer."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from wireproof_reference.core import Peer

SYSTEM: Peer = "system"


@dataclass(frozen=True, slots=True)
class Command:
    argv: Sequence[str]
    environment: Mapping[str, str]
    directory: str
    cores: Sequence[int] = ()
    """None for any core."""
    user: str = ""
    nice: int = 0


@dataclass(frozen=True, slots=True)
class Spawn:
    """Answered by Spawned and in time Ended, or by NotSpawned. What ran under this id before is ended first."""

    task_id: str
    folder: str
    """The task's own. It is ended if that goes."""
    command: Command
    stdout: str
    stderr: str


@dataclass(frozen=True, slots=True)
class Adopt:
    """Finds what an earlier process spawned. Answered like Spawn, and never starts anything."""

    task_id: str
    folder: str
    trace: bytes


@dataclass(frozen=True, slots=True)
class Spawned:
    task_id: str
    trace: bytes
    """What Adopt needs."""


@dataclass(frozen=True, slots=True)
class NotSpawned:
    task_id: str
    reason: str
    passing: bool = False
    """Another try may succeed."""


@dataclass(frozen=True, slots=True)
class Ended:
    task_id: str
    status: int | None
    """Negative for a signal, and None if nobody saw it."""


@dataclass(frozen=True, slots=True)
class Signal:
    task_id: str
    number: int


@dataclass(frozen=True, slots=True)
class Release:
    """Kills the task with all that it started, and removes its trace. Answered by Released, after any Ended."""

    task_id: str


@dataclass(frozen=True, slots=True)
class Released:
    task_id: str


@dataclass(frozen=True, slots=True)
class Measure:
    key: Hashable
    task_id: str


@dataclass(frozen=True, slots=True)
class Measured:
    key: Hashable
    user_seconds: float
    system_seconds: float
    resident_bytes: int


@dataclass(frozen=True, slots=True)
class Execute:
    """A command beside a task. Answered by any Output, and then by Executed."""

    key: Hashable
    command: Command
    terminal: bool = False


@dataclass(frozen=True, slots=True)
class Input:
    key: Hashable
    data: bytes = b""
    close: bool = False


@dataclass(frozen=True, slots=True)
class Resize:
    key: Hashable
    rows: int
    columns: int


@dataclass(frozen=True, slots=True)
class Abort:
    key: Hashable


@dataclass(frozen=True, slots=True)
class Output:
    key: Hashable
    stream: str
    """stdout or stderr."""
    data: bytes


@dataclass(frozen=True, slots=True)
class Executed:
    key: Hashable
    status: int = 0
    error: str = ""
    """Why it did not start."""
