"""What the replicas of a shard, or of two merging shards, send each other."""

from collections.abc import Sequence
from dataclasses import dataclass

from wireproof_simulator.worlds.prophet.raft.shard import Data, Entry, Shard


@dataclass(slots=True)
class Append:
    term: int
    previous_index: int
    previous_term: int
    entries: Sequence[Entry]
    commit: int


@dataclass(slots=True)
class Snapshot:
    term: int
    last_index: int
    last_term: int
    shard: Shard
    size: int
    data: Data


@dataclass(slots=True)
class Accepted:
    term: int
    match: int
    commit: int
    has_room: bool


@dataclass(slots=True)
class Rejected:
    term: int
    commit: int
    has_room: bool


@dataclass(slots=True)
class Canvass:
    term: int
    last_index: int
    last_term: int
    conf_ver: int
    trial: bool
    """A pre-vote, which changes nobody's term."""
    invited: bool
    """The leader has asked the sender to take over."""


@dataclass(slots=True)
class Ballot:
    term: int
    granted: bool
    trial: bool


@dataclass(slots=True)
class TakeOver:
    term: int


@dataclass(slots=True)
class Farewell:
    """All that the sender has applied, for a replica that is no longer kept up to date."""

    shard: Shard
    commit: int
    commit_term: int
    merged: bool


@dataclass(slots=True)
class Absorb:
    source: Shard
    size: int
    data: Data


@dataclass(slots=True)
class MergeResult:
    source_version: int
    merged: bool


RaftMessage = Append | Snapshot | Accepted | Rejected | Canvass | Ballot | TakeOver
Message = RaftMessage | Farewell | Absorb | MergeResult
