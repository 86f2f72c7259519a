"""The `coala` section of a scenario."""

from typing import Annotated

from pydantic import Field

from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.section import Cores, Section, at_most
from wireproof_simulator.scenario.units import Period

SERVICES = ("fl-server", "fl-tracker")
MAX_CLIENTS = 100_000


class Coala(Section):
    clients: Annotated[int, Field(ge=1), at_most(MAX_CLIENTS)] = 10
    clients_per_round: int = Field(default=10, ge=1)
    rounds: Annotated[int, Field(ge=1), at_most(100_000)] = 10
    round_timeout: Period = 60.0
    cores_per_client: Cores = 1
    local_work: Period = 10.0


def resolve(coala: Coala, context: Context) -> Coala:
    context.check_cores(["coala", "cores_per_client"], coala.cores_per_client)
    return coala
