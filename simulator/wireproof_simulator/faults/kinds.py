"""The built-in kinds of fault. Other packages add theirs through the entry point group `wireproof.faults`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from math import inf
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from wireproof_simulator import units
from wireproof_simulator.faults.kind import Condition, Direction, FaultKind
from wireproof_simulator.plugins import installed
from wireproof_simulator.sections import one_of

ENTRY_POINT_GROUP = "wireproof.faults"

Phases = Iterable[tuple[Condition, float]]


class Crash(FaultKind):
    name, weight = "crash", 6

    def phases(self) -> Phases:
        return [(Condition(down=True), inf)]


class Partition(FaultKind):
    # A partition of several machines can divide a group in ways that one of a single machine cannot.
    name, weight, most_machines = "partition", 6, 3
    has_other_side = True
    direction: Annotated[Direction, one_of(Direction)] = "both"

    @classmethod
    def draw(cls, luck: Sequence[float]) -> dict[str, Any]:
        return {"direction": "in" if luck[1] < 0.5 else "out"} if luck[0] < 1 / 3 else {}

    def phases(self) -> Phases:
        return [(Condition(cut_off=True, direction=self.direction), inf)]


class Pause(FaultKind):
    name, weight = "pause", 3

    def phases(self) -> Phases:
        return [(Condition(paused=True), inf)]


class DiskFull(FaultKind):
    name = "disk_full"

    def phases(self) -> Phases:
        return [(Condition(disk_full=True), inf)]


class DiskLoss(FaultKind):
    name, lasts, leaves_damage = "disk_loss", 10.0, True
    scopes = ("machine", "rack", "zone")

    def phases(self) -> Phases:
        return [(Condition(down=True, disk_lost=True), inf)]


class SlowDisk(FaultKind):
    name = "slow_disk"
    by: units.Factor = Field(examples=["20x"])

    @classmethod
    def draw(cls, luck: Sequence[float]) -> dict[str, Any]:
        return {"by": f"{round(2 * 500 ** luck[0])}x"}

    def phases(self) -> Phases:
        return [(Condition(disk_slowdown=self.by), inf)]


def _slowed(by: Any) -> Condition:
    if re.fullmatch(r"[\d.]+\s*x?", str(by).strip().lower()):
        return Condition(slowdown=units.factor(by))
    return Condition(delay=units.seconds(by))


class Slow(FaultKind):
    name, weight = "slow", 2
    by: Annotated[Condition, BeforeValidator(_slowed)] = Field(examples=["10x"])

    @classmethod
    def draw(cls, luck: Sequence[float]) -> dict[str, Any]:
        return {"by": units.time_text(round(0.01 + 1.99 * luck[0], 3))}

    def phases(self) -> Phases:
        return [(self.by, inf)]


class ClockSkew(FaultKind):
    name = "clock_skew"
    by: Annotated[float, BeforeValidator(units.signed_seconds)] = Field(examples=["-30s"])

    @classmethod
    def draw(cls, luck: Sequence[float]) -> dict[str, Any]:
        return {"by": units.time_text(round(-60 + 120 * luck[1], 3))}

    def phases(self) -> Phases:
        return [(Condition(skew=self.by), inf)]


class Loss(FaultKind):
    name, weight, draws = "loss", 2, 3
    rate: units.Fraction = Field(gt=0, le=0.99, examples=["5%"])

    @classmethod
    def draw(cls, luck: Sequence[float]) -> dict[str, Any]:
        return {"rate": round(0.05 + 0.55 * luck[2], 2)}

    def phases(self) -> Phases:
        return [(Condition(loss=self.rate), inf)]


BUILT_IN: Sequence[type[FaultKind]] = (Crash, Partition, Pause, DiskFull, Slow, ClockSkew, Loss, SlowDisk, DiskLoss)
"""Chaos draws only these unless it is told others, so that installing a package changes no run."""


@cache
def fault_kinds() -> Mapping[str, type[FaultKind]]:
    ours = {kind.name: kind for kind in BUILT_IN}

    def fits(kind: Any) -> bool:
        return isinstance(kind, type) and issubclass(kind, FaultKind) and kind.name not in ours

    return ours | {kind.name: kind for kind in installed(ENTRY_POINT_GROUP, fits, "a FaultKind").values()}
