"""The built-in kinds of fault. Other packages add theirs through the entry point group `wireproof.faults`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from math import inf
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from wireproof_simulator import units
from wireproof_simulator.faults.kind import Condition, FaultKind
from wireproof_simulator.plugins import installed

ENTRY_POINT_GROUP = "wireproof.faults"

Phases = Iterable[tuple[Condition, float]]


class Crash(FaultKind):
    name, weight = "crash", 6

    def phases(self) -> Phases:
        return [(Condition(down=True), inf)]


class Partition(FaultKind):
    # A partition of several machines can divide a group in ways that one of a single machine cannot.
    name, weight, most_machines = "partition", 6, 3

    def phases(self) -> Phases:
        return [(Condition(cut_off=True), inf)]


class Pause(FaultKind):
    name, weight = "pause", 3

    def phases(self) -> Phases:
        return [(Condition(paused=True), inf)]


class DiskFull(FaultKind):
    name = "disk_full"

    def phases(self) -> Phases:
        return [(Condition(disk_full=True), inf)]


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


BUILT_IN: Sequence[type[FaultKind]] = (Crash, Partition, Pause, DiskFull, Slow, ClockSkew, Loss)
"""Chaos draws only these unless it is told others, so that installing a package changes no run."""


@cache
def fault_kinds() -> Mapping[str, type[FaultKind]]:
    ours = {kind.name: kind for kind in BUILT_IN}

    def fits(kind: Any) -> bool:
        return isinstance(kind, type) and issubclass(kind, FaultKind) and kind.name not in ours

    return ours | {kind.name: kind for kind in installed(ENTRY_POINT_GROUP, fits, "a FaultKind").values()}
