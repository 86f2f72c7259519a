"""The keys of a scenario file, but for its worlds. Times are in seconds, sizes in bytes and rates in bytes a second."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from wireproof_reports.simulation import OutcomeKind
from wireproof_simulator.faults.kinds import BUILT_IN, fault_kinds
from wireproof_simulator.kernel.disks import DiskSpeed
from wireproof_simulator.operations.kinds import OPERATION_KINDS
from wireproof_simulator.sections import MachineCount, Section, choose, listed, one_of
from wireproof_simulator.units import Period, Rate, Seconds, Size

MAX_SEED = 2**63 - 1
MAX_FAULTS = 10_000


class Machines(Section):
    count: MachineCount | None = None
    zones: MachineCount = 1
    racks_per_zone: MachineCount = 1
    disk: Size = 2 * 2**40
    disk_speed: Annotated[Rate, Field(ge=1)] = DiskSpeed.rate
    disk_latency: Seconds = DiskSpeed.latency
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
    zone_bandwidth: Annotated[Rate, Field(ge=1)] | None = None


def _all_or_listed(kinds: Any) -> Any:
    return [kind.name for kind in BUILT_IN] if str(kinds).strip().casefold() == "all" else listed(kinds)


class Chaos(Section):
    faults_per_hour: float = Field(default=30.0, ge=0)
    kinds: Annotated[
        list[Annotated[str, BeforeValidator(lambda name: choose(name, list(fault_kinds())))]],
        BeforeValidator(_all_or_listed),
        Field(min_length=1),
    ] = [kind.name for kind in BUILT_IN if not kind.leaves_damage]
    longest: Annotated[Seconds, Field(ge=2)] = 120.0
    operations_per_hour: float = Field(default=0.0, ge=0)
    operations: Annotated[
        list[Annotated[str, BeforeValidator(lambda name: choose(name, list(OPERATION_KINDS)))]],
        BeforeValidator(listed),
        Field(min_length=1),
    ] = list(OPERATION_KINDS)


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
    faults: Annotated[list[dict[str, Any]], Field(max_length=MAX_FAULTS)] = []
    """Loading reads them into `Setup.faults`, by their kinds."""
    operations: Annotated[list[dict[str, Any]], Field(max_length=MAX_FAULTS)] = []
    """And these into `Setup.operations`."""
    chaos: Chaos | None = None
