"""The keys of a scenario file. Times are in seconds, sizes in bytes and rates in bytes a second."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from wireproof_protos.errors import suggestion
from wireproof_reports.simulation import OutcomeKind
from wireproof_simulator.kernel.faults import Kind, Scope
from wireproof_simulator.scenario.units import Period, Rate, Seconds, Share, Size, signed_seconds

MAX_MACHINES = 10_000
MAX_SHARDS = 2_000_000
MAX_FAULTS = 10_000
MAX_FACTOR = 1_000_000


def choose(value: Any, choices: Sequence[str]) -> str:
    """Takes a choice in any letter case, and suggests one for a near miss."""
    text = str(value).strip()
    if text.casefold() not in choices:
        hint = suggestion(text, choices).removesuffix("?").replace(" Did you mean", "; you may mean")
        raise ValueError(f"{text[:40]!r} is not one of {', '.join(choices)}{hint}")
    return text.casefold()


def one_of(literal: Any) -> BeforeValidator:
    return BeforeValidator(lambda value: choose(value, get_args(literal)))


def _at_most(limit: int) -> AfterValidator:
    def check(value: float) -> float:
        if value > limit:
            raise ValueError(f"{value:,} is more than the limit of {limit:,}")
        return value

    return AfterValidator(check)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _number_or_name(value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError("expected a number or a name")
    return value


HardwareName = Literal["cloud-vm", "two-socket"]
Role = Literal["voter", "leader", "follower", "learner"]
Operator = Literal["in", "not-in", "exists", "not-exists"]
Label = Literal["zone", "rack", "host"]

MachineCount = Annotated[int, Field(ge=1), _at_most(MAX_MACHINES)]
Labels = Annotated[list[Annotated[Label, one_of(Label)]], BeforeValidator(_listed)]
Targets = Annotated[list[Annotated[int | str, BeforeValidator(_number_or_name)]], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Machines(Section):
    count: MachineCount | None = None
    zones: MachineCount = 1
    racks_per_zone: MachineCount = 1
    disk: Size = 2 * 2**40
    hardware: Annotated[HardwareName, one_of(HardwareName)] = "cloud-vm"
    inventory: str | None = None


class Latency(Section):
    rack: Period = 0.0001
    zone: Period = 0.0005
    cross_zone: Period = 0.002


class Network(Section):
    latency: Latency = Latency()
    bandwidth: Annotated[Rate, Field(ge=1)] = 10e9 / 8


class Writes(Section):
    rate: Rate = 0.0
    hot_keys: Annotated[int, Field(ge=1), _at_most(100_000)] = 1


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
    stores: Annotated[int, Field(ge=1), _at_most(MAX_MACHINES)] = 0
    """Once loaded, never 0: by default there is one on every machine that no `join` needs."""
    shards: Annotated[int, Field(ge=1), _at_most(MAX_SHARDS)] = 100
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
    join: list[Join] = []
    zones: Annotated[Targets, Field(max_length=9)] = []
    """One node in each. Once loaded, the numbers of the zones."""


class Selector(Section):
    machine: Targets = []
    rack: Targets = []
    zone: Targets = []
    service: Targets = []

    @model_validator(mode="after")
    def _has_one_scope(self) -> Self:
        if sum(bool(getattr(self, scope)) for scope in get_args(Scope)) != 1:
            raise ValueError("give exactly one of machine, rack, zone and service, as in {rack: 2}")
        return self

    @property
    def scope(self) -> Scope:
        scopes: tuple[Scope, ...] = get_args(Scope)
        return next(scope for scope in scopes if getattr(self, scope))


class Amount(Section):
    seconds: float = 0.0
    factor: float | None = None


def _amount(value: Any) -> Amount:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)\s*x?", str(value).strip().lower()):
        if not 1 <= float(match[1]) <= MAX_FACTOR:
            raise ValueError(f"a factor is from 1 to {MAX_FACTOR:,}. Write 10x, or a time such as 50ms")
        return Amount(factor=float(match[1]))
    return Amount(seconds=signed_seconds(value))


class FaultEntry(Section):
    at: Seconds
    lasts: Period | None = Field(default=None, alias="for")
    crash: Selector | None = None
    partition: Selector | None = None
    pause: Selector | None = None
    disk_full: Selector | None = None
    slow: Selector | None = None
    clock_skew: Selector | None = None
    loss: Selector | None = None
    by: Annotated[Amount, BeforeValidator(_amount)] | None = None
    rate: Annotated[Share, Field(gt=0, le=0.99)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _lift_amounts(cls, entry: Any) -> Any:
        """`by` and `rate` may stand beside the kind, or beside the selector within it."""
        if not isinstance(entry, dict):
            return entry
        lifted = dict(entry)
        for kind in get_args(Kind):
            if isinstance(selector := entry.get(kind), dict):
                lifted[kind] = selector = dict(selector)
                lifted |= {key: selector.pop(key) for key in ("by", "rate") if key in selector and key not in entry}
        return lifted

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in get_args(Kind)) != 1:
            raise ValueError(f"give exactly one of {', '.join(get_args(Kind))}, as in crash: {{rack: 2}}")
        for key, kinds, example in (("by", ("slow", "clock_skew"), "2s"), ("rate", ("loss",), "5%")):
            if getattr(self, key) is None and self.kind in kinds:
                raise ValueError(f"{self.kind} needs `{key}`, as in {key}: {example}")
            if getattr(self, key) is not None and self.kind not in kinds:
                raise ValueError(f"`{key}` goes with {' and '.join(kinds)}, not with {self.kind}")
        if self.by and self.clock_skew and self.by.factor:
            raise ValueError("clock_skew needs a time in `by`, such as 30s or -30s")
        if self.by and self.slow and self.by.seconds < 0:
            raise ValueError("slow needs a factor in `by`, such as 10x, or a delay that is not negative")
        return self

    @property
    def kind(self) -> Kind:
        kinds: tuple[Kind, ...] = get_args(Kind)
        return next(kind for kind in kinds if getattr(self, kind) is not None)


class Chaos(Section):
    faults_per_hour: float = Field(default=30.0, ge=0)
    kinds: Annotated[list[Annotated[Kind, one_of(Kind)]], BeforeValidator(_listed), Field(min_length=1)] = list(
        get_args(Kind)
    )
    longest: Annotated[Seconds, Field(ge=2)] = 120.0


class Scenario(Section):
    schema_name: Literal["wireproof.scenario/1"] = Field(default="wireproof.scenario/1", alias="schema")
    name: str = ""
    description: str = ""
    duration: Period
    settle: Seconds = 900.0
    expect: Annotated[OutcomeKind, one_of(Literal["repaired", "unavailable", "not-repaired"])] | None = None
    """The outcome that passes. Without it, any run passes that is safe and converges."""
    machines: Machines = Machines()
    network: Network = Network()
    prophet: Prophet
    faults: Annotated[list[FaultEntry], Field(max_length=MAX_FAULTS)] = []
    chaos: Chaos | None = None
