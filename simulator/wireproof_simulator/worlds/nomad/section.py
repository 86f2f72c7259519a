"""The `nomad` section of a scenario."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from wireproof_protos.nomad.topology import Topology, parse_ids
from wireproof_protos.plumbing.validation import Keys
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.sections import Cores, Section, at_most, listed, one_of
from wireproof_simulator.units import Fraction, Period, Seconds
from wireproof_simulator.worlds.nomad.cores import PLACEMENT

MAX_TASKS = 200_000
MAX_TASK_RUNS = 5_000_000

Algorithm = Literal["binpack", "spread"]
Killed = Literal["agent", "driver"]


def _core_ids(value: Any) -> list[int]:
    return parse_ids(",".join(map(str, listed(value))))


class TaskGroup(Section):
    count: Annotated[int, Field(ge=0), at_most(MAX_TASKS)]
    cores: Cores | None = None
    cpu: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """In MHz."""
    work: Annotated[Seconds, Field(ge=1)] | None = None
    """With it, a task ends when its work is done and a new one takes its place."""

    @model_validator(mode="after")
    def _asks_for_one_thing(self) -> Self:
        if (self.cores is None) == (self.cpu is None):
            raise ValueError("give either `cores`, or `cpu` in MHz")
        return self


class Kill(Section):
    """Of one process on every machine."""

    at: Seconds
    process: Annotated[Killed, one_of(Killed)]


class Nomad(Section):
    placement: str = "lowest-core-ids"
    algorithm: Annotated[Algorithm, one_of(Algorithm)] = "binpack"
    tasks: Annotated[list[TaskGroup], BeforeValidator(listed), Field(max_length=100)] = []
    kills: Annotated[list[Kill], BeforeValidator(listed), Field(max_length=100)] = []
    reserved_cores: Annotated[list[int], BeforeValidator(_core_ids)] = []
    reserved_cpu: Annotated[int, Field(ge=0, le=10**9)] = 0
    lost_after: Period = 20.0
    memory_bound: Fraction = 0.5

    def configured(self, topology: Topology) -> Topology:
        return topology.configured(reserved_cores=self.reserved_cores, reserved_cpu=self.reserved_cpu)


def resolve(nomad: Nomad, context: Context) -> Nomad:
    topologies = [nomad.configured(each) for each in context.topologies]
    if not any(each.usable_cores for each in topologies):
        raise context.error(["nomad", "reserved_cores"], "this leaves no machine a usable core.")
    if not (most := max(each.schedulable_compute for each in topologies)):
        raise context.error(["nomad", "reserved_cpu"], "this leaves no machine any compute.")
    context.most_cores = max(len(each.usable_cores) for each in topologies)
    for position, group in enumerate(nomad.tasks):
        keys: Keys = ["nomad", "tasks", position] if len(nomad.tasks) > 1 else ["nomad", "tasks"]
        context.check_cores([*keys, "cores"], group.cores or 0)
        if (group.cpu or 0) > most:
            raise context.error([*keys, "cpu"], f"no machine has {group.cpu:,} MHz to give; the largest has {most:,}.")
        if group.work and group.count * context.scenario.duration / group.work > MAX_TASK_RUNS:
            raise context.error([*keys, "work"], f"that makes more than the limit of {MAX_TASK_RUNS:,} tasks in all.")
    if sum(group.count for group in nomad.tasks) > MAX_TASKS:
        raise context.error(["nomad", "tasks"], f"more than the limit of {MAX_TASKS:,} tasks.")
    return nomad.model_copy(update={"placement": PLACEMENT.resolve(nomad.placement, context)})
