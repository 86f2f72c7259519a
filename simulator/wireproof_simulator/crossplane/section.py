"""The `crossplane` section of a scenario."""

from typing import Annotated

from pydantic import Field

from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.section import MachineCount, Section, at_most
from wireproof_simulator.scenario.units import Seconds

SERVICES = ("crossplane", "function")
MAX_COMPOSITES = 100_000


class ScaleStores(Section):
    """An edit to the composite whose composed resources are Prophet's stores."""

    at: Seconds
    to: MachineCount


class Crossplane(Section):
    composites: Annotated[int, Field(ge=1), at_most(MAX_COMPOSITES)] = 10
    function_replicas: Annotated[int, Field(ge=1), at_most(1000)] = 1
    scale_stores: list[ScaleStores] = []


def resolve(crossplane: Crossplane, context: Context) -> Crossplane:
    prophet, machines = context.scenario.prophet, len(context.sites)
    for position, edit in enumerate(crossplane.scale_stores):
        if not prophet or prophet.join:
            raise context.error(["crossplane", "scale_stores"], "this needs a `prophet` section without `join`.")
        if edit.to > machines:
            problem = f"{edit.to} stores need as many machines, and there are {machines}."
            raise context.error(["crossplane", "scale_stores", position, "to"], f"{problem} Add machines.")
    return crossplane
