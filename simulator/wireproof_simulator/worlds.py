"""The registry of worlds. A world's code is imported only for a scenario that has its section."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wireproof_protos.errors import InputError
from wireproof_reference.defects import Defects
from wireproof_simulator.coala import section as coala
from wireproof_simulator.crossplane import section as crossplane
from wireproof_simulator.datacenter import Datacenter
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import World
from wireproof_simulator.nomad import section as nomad
from wireproof_simulator.prophet import section as prophet
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.model import Scenario
from wireproof_simulator.scenario.section import Section
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.tasks import RoundRobin

if TYPE_CHECKING:
    from wireproof_simulator.prophet.service import Prophet


@dataclass(frozen=True)
class WorldKind:
    name: str
    """Of its section, and of its package, which has the modules `section`, `world` and `defects`."""
    title: str
    services: Sequence[str]
    resolve: Callable[[Any, Context], Section]
    """Checks the section against the rest of the scenario, and looks up what it names."""
    class_name: str

    def defects(self) -> Defects[Any]:
        defects: Defects[Any] = import_module(f"wireproof_simulator.{self.name}.defects").DEFECTS
        return defects

    def build(self, datacenter: Datacenter, defect: str | None) -> World:
        world_class = getattr(import_module(f"wireproof_simulator.{self.name}.world"), self.class_name)
        world: World = world_class(datacenter, defect)
        return world


WORLDS = {
    world.name: world
    for world in (
        WorldKind("nomad", "Nomad tasks", nomad.SERVICES, nomad.resolve, "NomadWorld"),
        WorldKind("prophet", "Prophet stores", prophet.SERVICES, prophet.resolve, "ProphetWorld"),
        WorldKind("coala", "Federated learning", coala.SERVICES, coala.resolve, "CoalaWorld"),
        WorldKind("crossplane", "Crossplane composites", crossplane.SERVICES, crossplane.resolve, "CrossplaneWorld"),
    )
}
"""Each may build on those before it."""


def worlds_of(scenario: Scenario) -> list[WorldKind]:
    return [world for world in WORLDS.values() if getattr(scenario, world.name)]


def services_of(scenario: Scenario) -> list[str]:
    return [service for world in worlds_of(scenario) for service in world.services]


def all_defects() -> Defects[Any]:
    defects: Defects[Any] = Defects("simulator")
    for world in WORLDS.values():
        for defect in world.defects():
            defects.add(defect)
    return defects


def world_with_defect(scenario: Scenario, defect: str) -> WorldKind:
    """Raises InputError unless one of the scenario's worlds has it."""
    for world in worlds_of(scenario):
        if any(each.name == defect for each in world.defects()):
            return world
    elsewhere = all_defects()[defect]
    owner = next(world for world in WORLDS.values() if elsewhere in world.defects())
    raise InputError(f"the defect {defect} needs a scenario with a `{owner.name}` section.")


def build_worlds(
    simulation: Simulation, setup: Setup, defect: str | None, outside: "Prophet | None" = None
) -> dict[str, World]:
    broken = None if defect is None else world_with_defect(setup.scenario, defect)
    datacenter = Datacenter(simulation, setup, RoundRobin(simulation), outside)
    return {
        world.name: world.build(datacenter, defect if world is broken else None) for world in worlds_of(setup.scenario)
    }
