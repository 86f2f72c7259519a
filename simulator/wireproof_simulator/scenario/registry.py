"""What a world declares, and the worlds that are installed: those of the entry point group `wireproof.worlds`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic

from wireproof_protos.errors import InputError
from wireproof_reference.defects import Defect, Defects
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.kernel.world import World
from wireproof_simulator.plugins import installed
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.sections import Model

ENTRY_POINT_GROUP = "wireproof.worlds"


@dataclass(frozen=True)
class WorldKind(Generic[Model]):
    """The name of its entry point is the key of its section."""

    section: type[Model]
    build: Callable[[Model, Datacenter], World]
    resolve: Callable[[Model, Context], Model] | None = None
    """Checks the section against the rest of the scenario, and looks up what it names."""
    sites: Callable[[Model, Context], list[Site] | None] | None = None
    """For a section that can bring the cluster's machines with it."""
    services: Sequence[str] = ()
    """The names that a fault's `service` may give."""
    defects: Iterable[Defect[type]] = ()
    """Each is a subclass of a part that the world builds with `Simulation.part`."""
    counters: Sequence[str] = ()
    """Every summary has these, so that a script can read them whatever the scenario holds."""
    loads: Sequence[str] = ()
    """The paths of those counts in its section that a sweep may lower to shrink a failure."""
    scenarios: Path | None = None
    """A folder of built-in scenarios."""
    rank: int = 100
    """A world may build on those of a lower rank."""


@cache
def world_kinds() -> Mapping[str, WorldKind[Any]]:
    """By rank."""
    found = installed(ENTRY_POINT_GROUP, lambda each: isinstance(each, WorldKind), "a WorldKind")
    if not found:
        raise InputError("the simulator finds no world. Install wireproof again, so that its entry points are known.")
    return dict(sorted(found.items(), key=lambda item: (item[1].rank, item[0])))


def services_of(worlds: Iterable[str]) -> dict[str, str]:
    """The world of each."""
    return {service: name for name in worlds for service in world_kinds()[name].services}


def all_defects() -> Defects[type]:
    defects: Defects[type] = Defects("simulator")
    for world in world_kinds().values():
        for defect in world.defects:
            defects.add(defect)
    return defects


def parts_with(defect: str | None, worlds: Iterable[str]) -> list[type]:
    """Raises InputError unless one of these worlds has the defect."""
    if defect is None:
        return []
    found = all_defects()[defect]
    owner = next(name for name, world in world_kinds().items() if found in world.defects)
    if owner not in worlds:
        raise InputError(f"the defect {defect} needs a scenario with a `{owner}` section.")
    return [found.variant]
