"""A kind of fault: a link that keeps going down and coming up.

faults: [{at: 1m, flap: {rack: 2}, every: 20s, for: 5m}]
"""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

from pydantic import Field

from wireproof_simulator.faults.kind import Condition, FaultKind
from wireproof_simulator.units import Seconds


class Flap(FaultKind):
    name = "flap"
    every: Seconds = Field(ge=1, examples=["20s"])

    @classmethod
    def draw(cls, luck: Sequence[float]) -> dict[str, Any]:
        return {"every": f"{2 + round(40 * luck[0])}s"}

    def phases(self) -> Iterable[tuple[Condition, float]]:
        return cycle([(Condition(cut_off=True), self.every / 2), (Condition(), self.every / 2)])
