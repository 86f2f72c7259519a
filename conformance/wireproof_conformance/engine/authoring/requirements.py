"""The mark that ties a check to its requirement."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from types import ModuleType
from typing import TypeVar

from wireproof_reports.model import Level

MUST, SHOULD, MAY = Level.MUST, Level.SHOULD, Level.MAY

Check = TypeVar("Check", bound=Callable[..., None])


class Impact(Enum):
    SAFE = "leaves no state behind"
    STATEFUL = "may change or harm the target"
    HAZARDOUS = "is known to kill some servers"


@dataclass(frozen=True)
class Requirement:
    id: str
    level: Level
    text: str
    needs: tuple[str, ...] = ()
    impact: Impact = Impact.SAFE
    launches: bool = False
    slow: bool = False
    last: bool = False
    consequence: str = ""


def requirement(
    id: str,
    level: Level,
    text: str,
    *,
    needs: tuple[str, ...] = (),
    impact: Impact = Impact.SAFE,
    launches: bool = False,
    slow: bool = False,
    last: bool = False,
    consequence: str = "",
) -> Callable[[Check], Check]:
    """Marks a pytest function as the one check of a requirement.

    needs: requirements that this one builds on. They run first, and block it unless they pass.
    launches: the check starts or stops the target, so an address is not enough.
    slow: `wireproof demo` leaves it out.
    last: it can wedge a target, so it runs after the others.
    consequence: what the real peer does when the requirement is broken, shown with a failure.
    """

    def mark(check: Check) -> Check:
        marked = Requirement(id, level, text, needs, impact, launches, slow, last, consequence)
        check.requirement = marked  # type: ignore[attr-defined]
        return check

    return mark


def requirement_of(check: object) -> Requirement | None:
    marked = getattr(check, "requirement", None)
    return marked if isinstance(marked, Requirement) else None


def requirements_in(module: ModuleType) -> Iterator[Requirement]:
    return filter(None, map(requirement_of, vars(module).values()))


def running_order(catalogue: list[Requirement]) -> list[Requirement]:
    """As written, with `last` checks at the end and each check after all that it needs."""
    by_id = {requirement.id: requirement for requirement in catalogue}
    ordered: dict[str, Requirement] = {}

    def place(requirement: Requirement, waiting: tuple[str, ...]) -> None:
        if requirement.id in waiting:
            raise ValueError(f"these checks need each other: {', '.join(waiting)}")
        for needed in requirement.needs:
            if needed not in by_id:
                raise ValueError(f"{requirement.id} needs {needed}, which the suite does not have")
            if needed not in ordered:
                place(by_id[needed], (*waiting, requirement.id))
        ordered.setdefault(requirement.id, requirement)

    for requirement in sorted(catalogue, key=lambda requirement: requirement.last):
        place(requirement, ())
    return list(ordered.values())
