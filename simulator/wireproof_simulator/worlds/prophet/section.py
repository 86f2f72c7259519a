"""The `prophet` section of a scenario."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from wireproof_simulator.sections import (
    MAX_MACHINES,
    MachineCount,
    Section,
    Targets,
    at_most,
    listed,
    one_of,
)
from wireproof_simulator.units import Period, PerSecond, Rate, Seconds, Size

MAX_SHARDS = 2_000_000
MOST_WRITTEN_SHARDS = 200
"""Writes to all keys go through raft in so many shards at most, which then stand for the others."""

Role = Literal["voter", "leader", "follower", "learner"]
Operator = Literal["in", "not-in", "exists", "not-exists"]
Label = Literal["zone", "rack", "host"]
Labels = Annotated[list[Annotated[Label, one_of(Label)]], BeforeValidator(listed)]


Skew = Annotated[float, Field(ge=0, le=3)]
"""The exponent of a Zipf distribution over the keys."""


class Reads(Section):
    rate: PerSecond = 0.0
    skew: Skew = 0.0


class Clients(Section):
    zones: Annotated[Targets, Field(max_length=100)] = []
    """There are clients in each. Once loaded, the numbers of the zones."""
    timeout: Period = 5.0
    samples: Annotated[int, Field(ge=0), at_most(5_000_000)] | None = None
    """How many of the reads, and of the writes, are followed one by one."""


class Writes(Section):
    rate: Rate = 0.0
    skew: Skew = 0.0
    hot_keys: Annotated[int, Field(ge=1), at_most(100_000)] | None = None
    """Without it, all keys are written alike."""


class Constraint(Section):
    key: Annotated[Label, one_of(Label)]
    op: Annotated[Operator, one_of(Operator)] = "in"
    values: Targets = []
    """Once loaded, the text of the labels."""


class Rule(Section):
    """A placement rule over the whole key space. One with the id `default` replaces the default rule."""

    id: str = Field(min_length=1)
    role: Annotated[Role, one_of(Role)] = "voter"
    count: int = Field(ge=1, le=15)
    constraints: list[Constraint] = []
    location_labels: Labels = []
    isolation_level: Annotated[Label, one_of(Label)] | None = None


class Join(Section):
    """The next `stores` machines that have no store get an empty one."""

    at: Seconds
    stores: MachineCount


class Prophet(Section):
    stores: Annotated[int, Field(ge=1), at_most(MAX_MACHINES)] = 0
    """Once loaded, never 0: by default there is one on every machine that no `join` needs."""
    shards: Annotated[int, Field(ge=1), at_most(MAX_SHARDS)] = 100
    shard_size: Size = 32 * 2**20
    snapshot: str | None = None
    replicas: int = Field(default=3, ge=1, le=15)
    location_labels: Labels = []
    max_down_time: Annotated[Seconds, Field(ge=1)] = 1800.0
    store_limit: float = Field(default=15.0, gt=0, le=1e9)
    shard_capacity: Annotated[Size, Field(ge=2**20)] = 96 * 2**20
    merge: bool = False
    merge_time: Annotated[Seconds, Field(ge=1)] = 3600.0
    balance: bool = True
    joint_consensus: bool = False
    rules: list[Rule] = []
    writes: Writes = Writes()
    reads: Reads = Reads()
    clients: Clients = Clients()
    scheduler: str = "built-in"
    join: list[Join] = []
    zones: Annotated[Targets, Field(max_length=9)] = []
    """One node in each. Once loaded, the numbers of the zones."""

    @property
    def written_keys(self) -> int:
        return self.writes.hot_keys or min(self.shards, MOST_WRITTEN_SHARDS)
