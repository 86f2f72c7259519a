"""What `--defect` can plant: a world's own defects, and those of the reference services that it hosts."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from wireproof_protos.errors import InputError, suggestion
from wireproof_reference.defects import Defect, Defects
from wireproof_reference.services import load_service
from wireproof_simulator.scenario.registry import world_kinds


@dataclass(frozen=True)
class Plantable:
    name: str
    summary: str
    world: str
    part: type | None
    trips: tuple[str, ...] = ()
    service: str = ""
    """The reference that it comes from, unless it is the world's own."""
    elsewhere: str = ""
    """Where it lives, if it has no part."""

    @property
    def full_name(self) -> str:
        return f"{self.service}/{self.name}" if self.service else self.name


def _own() -> Iterator[Plantable]:
    for world, kind in world_kinds().items():
        yield from (Plantable(each.name, each.summary, world, each.variant, each.breaks) for each in kind.defects)


@cache
def of_references() -> tuple[Plantable, ...]:
    """Also those that cannot be planted."""
    return tuple(
        Plantable(each.name, each.summary, world, hosted.part_of(each.variant), (), hosted.service, hosted.elsewhere)
        for world, kind in world_kinds().items()
        for hosted in kind.references
        for each in load_service(hosted.service).defects()
    )


def all_defects() -> Defects[type]:
    """Each under its shortest name."""
    own = list(_own())
    taken = {(each.world, each.name) for each in own}
    borrowed = [each for each in of_references() if (each.world, each.name) not in taken]
    uses = Counter(each.name for each in (*own, *borrowed))
    defects: Defects[type] = Defects("simulator")
    for each in (*own, *borrowed):
        if each.part:
            name = each.name if uses[each.name] == 1 else each.full_name
            defects.add(Defect(name, each.summary, each.trips, each.part))
    return defects


def find_defect(name: str | None, worlds: Iterable[str]) -> Plantable | None:
    """Raises InputError unless one of these worlds can have the defect."""
    if name is None:
        return None
    found = [each for each in _own() if each.name == name]
    found = found or [each for each in of_references() if name in (each.name, each.full_name)]
    if not found:
        hint = suggestion(name, [each.name for each in all_defects()])
        raise InputError(f"simulator has no defect {name!r}.{hint} `wireproof list defects simulator` shows them all.")
    hosted = [each for each in found if each.part]
    if not hosted:
        raise InputError(
            f"the defect {name} lives in {found[0].elsewhere}, which the simulator does not host. "
            f"Try `wireproof check {found[0].service} --reference --defect {found[0].name}`."
        )
    present = [each for each in hosted if each.world in worlds]
    if not present:
        raise InputError(f"the defect {name} needs a scenario with a `{hosted[0].world}` section.")
    if len(present) > 1:
        raise InputError(f"several services have that defect. Give {' or '.join(each.full_name for each in present)}.")
    return present[0]
