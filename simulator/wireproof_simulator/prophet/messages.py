"""What the replicas of a shard, or of two merging shards, send each other."""

from collections.abc import Sequence
from typing import NamedTuple

from wireproof_simulator.prophet.shard import Entry, Shard


class Append(NamedTuple):
    term: int
    previous_index: int
    previous_term: int
    entries: Sequence[Entry]
    commit: int


class Snapshot(NamedTuple):
    term: int
    last_index: int
    last_term: int
    shard: Shard
    size: int


class Accepted(NamedTuple):
    term: int
    match: int
    commit: int
    has_room: bool


class Rejected(NamedTuple):
    term: int
    commit: int
    has_room: bool


class Canvass(NamedTuple):
    term: int
    last_index: int
    last_term: int
    conf_ver: int
    trial: bool
    """A pre-vote, which changes nobody's term."""
    invited: bool
    """The leader has asked the sender to take over."""


class Ballot(NamedTuple):
    term: int
    granted: bool
    trial: bool


class TakeOver(NamedTuple):
    term: int


class Farewell(NamedTuple):
    """All that the sender has applied, for a replica that is no longer kept up to date."""

    shard: Shard
    commit: int
    commit_term: int
    merged: bool


class Absorb(NamedTuple):
    source: Shard
    size: int


class MergeResult(NamedTuple):
    source_version: int
    merged: bool


RaftMessage = Append | Snapshot | Accepted | Rejected | Canvass | Ballot | TakeOver
Message = RaftMessage | Farewell | Absorb | MergeResult
