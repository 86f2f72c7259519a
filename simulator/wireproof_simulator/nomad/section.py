"""The `nomad` section of a scenario."""

from typing import Annotated, Literal

from pydantic import Field

from wireproof_protos.nomad.topology import Topology
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.section import Cores, Section, at_most, one_of

SERVICES = ("nomad",)
MAX_TASKS = 200_000

Policy = Literal["lowest-core-ids", "numa-aware"]


class Batch(Section):
    count: Annotated[int, Field(ge=0), at_most(MAX_TASKS)] = 0
    cores: Cores = 1


class Nomad(Section):
    placement: Annotated[Policy, one_of(Policy)] = "lowest-core-ids"
    tasks: Batch = Batch()
    reserved_cores: list[int] = []

    def configured(self, topology: Topology) -> Topology:
        return topology.configured(reserved_cores=self.reserved_cores)


def resolve(nomad: Nomad, context: Context) -> Nomad:
    context.check_cores(["nomad", "tasks", "cores"], nomad.tasks.cores)
    return nomad
