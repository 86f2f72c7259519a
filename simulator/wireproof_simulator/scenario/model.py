"""The keys of a scenario file. Times are in seconds, sizes in bytes and rates in bytes a second."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from wireproof_reports.simulation import OutcomeKind
from wireproof_simulator.coala.section import Coala
from wireproof_simulator.crossplane.section import Crossplane
from wireproof_simulator.kernel.faults import Kind, Scope
from wireproof_simulator.nomad.section import Nomad
from wireproof_simulator.prophet.section import Prophet
from wireproof_simulator.scenario.section import MachineCount, Section, Targets, listed, one_of
from wireproof_simulator.scenario.units import Fraction, Period, Rate, Seconds, Size, factor, signed_seconds

MAX_SEED = 2**63 - 1
MAX_FAULTS = 10_000


class Machines(Section):
    count: MachineCount | None = None
    zones: MachineCount = 1
    racks_per_zone: MachineCount = 1
    disk: Size = 2 * 2**40
    hardware: str = "cloud-vm"
    """A preset or a topology file. Once loaded, a key of `Setup.topologies`."""
    inventory: str | None = None


class Latency(Section):
    rack: Period = 0.0001
    zone: Period = 0.0005
    cross_zone: Period = 0.002


class Network(Section):
    latency: Latency = Latency()
    bandwidth: Annotated[Rate, Field(ge=1)] = 10e9 / 8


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
    if re.fullmatch(r"[\d.]+\s*x?", str(value).strip().lower()):
        return Amount(factor=factor(value))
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
    rate: Annotated[Fraction, Field(gt=0, le=0.99)] | None = None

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
    kinds: Annotated[list[Annotated[Kind, one_of(Kind)]], BeforeValidator(listed), Field(min_length=1)] = list(
        get_args(Kind)
    )
    longest: Annotated[Seconds, Field(ge=2)] = 120.0


class Limit(Section):
    min: int | float | str | None = None
    max: int | float | str | None = None
    optional: bool = False
    """A run in which the figure has no value is then not judged by it, where otherwise it would fail."""

    @model_validator(mode="before")
    @classmethod
    def _has_a_side(cls, limit: Any) -> Any:
        if not isinstance(limit, dict) or all(limit.get(key) is None for key in limit.keys() - {"optional"}):
            raise ValueError("give `max`, `min` or both, as in {max: 5m}")
        return limit


class Scenario(Section):
    schema_name: Literal["wireproof.scenario/1"] = Field(default="wireproof.scenario/1", alias="schema")
    name: str = ""
    description: str = ""
    duration: Period
    settle: Seconds = 900.0
    expect: Annotated[OutcomeKind, one_of(Literal["repaired", "unavailable", "not-repaired"])] | None = None
    """The outcome that passes. Without it, any run passes that is safe and converges."""
    limits: dict[str, Limit] = {}
    """By the name of a figure."""
    seed: int = Field(default=1, ge=0, le=MAX_SEED)
    defect: str | None = None
    """This and `seed` are for `wireproof simulate` to use unless it is given others."""
    machines: Machines = Machines()
    network: Network = Network()
    nomad: Nomad | None = None
    prophet: Prophet | None = None
    coala: Coala | None = None
    crossplane: Crossplane | None = None
    faults: Annotated[list[FaultEntry], Field(max_length=MAX_FAULTS)] = []
    chaos: Chaos | None = None

    @field_validator("nomad", "prophet", "coala", "crossplane", mode="before")
    @classmethod
    def _bare_key_takes_defaults(cls, section: Any) -> Any:
        return {} if section is None else section
