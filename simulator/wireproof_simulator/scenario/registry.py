"""What a world declares, and the worlds that are installed: those of the entry point group `wireproof.worlds`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Generic

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.validation import Keys
from wireproof_reference.defects import Defect
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.kernel.world import World
from wireproof_simulator.plugins import installed
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.sections import Model

ENTRY_POINT_GROUP = "wireproof.worlds"


@dataclass(frozen=True)
class Reference:
    """A reference service whose core a world hosts, so that its defects can be planted too."""

    service: str
    part_of: Callable[[Any], type | None]
    """The subclass of a hosted part in a defect's variant, or None if the defect lives elsewhere."""
    elsewhere: str
    """What of the service is not hosted."""


@dataclass(frozen=True)
class Changing(Generic[Model]):
    """What the operation `set` can change in a world, through `World.change`."""

    keys: Sequence[str]
    resolve: Callable[[Model, str, Any, Keys, Context], Any]
    """Checks one key's new value against the scenario, and looks up what it names."""
    draws: Callable[[Model], Mapping[str, Sequence[tuple[Any, Any]]]]
    """The values that chaos may give a key, each as it is written and as it is read."""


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
    references: Sequence[Reference] = ()
    changing: Changing[Model] | None = None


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
