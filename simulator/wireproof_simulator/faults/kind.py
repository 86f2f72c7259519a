"""What a kind of fault declares, and one fault of a run."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, get_args

from wireproof_simulator.kernel.world import Resource
from wireproof_simulator.sections import Section

Scope = Literal["machine", "rack", "zone", "service"]
Direction = Literal["in", "out", "both"]


class Selection(NamedTuple):
    scope: Scope
    targets: tuple[int | str, ...]
    """Numbers of machines, racks or zones, or names of services."""


@dataclass(frozen=True)
class Condition:
    """What a fault makes of its machines. Those of faults that overlap add up."""

    down: bool = False
    paused: bool = False
    cut_off: bool = False
    """They reach each other and nothing else."""
    direction: Direction = "both"
    """Of the messages that `cut_off` drops, as the machines see it."""
    disk_full: bool = False
    disk_lost: bool = False
    """It goes with `down`."""
    disk_slowdown: float = 1.0
    delay: float = 0.0
    slowdown: float = 1.0
    """Multiplies latency and divides bandwidth."""
    loss: float = 0.0
    skew: float = 0.0

    @property
    def resources(self) -> list[Resource]:
        taken: dict[Resource, object] = {
            "processor": self.down or self.paused or self.cut_off,
            "network": self.delay or self.loss or self.slowdown != 1,
            "disk": self.disk_full or self.disk_slowdown != 1,
            "clock": self.skew,
        }
        return [resource for resource, is_taken in taken.items() if is_taken]


class FaultKind(Section):
    """Its fields are the keys that a scenario gives beside `at` and `for`."""

    name: ClassVar[str]
    scopes: ClassVar[Sequence[Scope]] = get_args(Scope)
    lasts: ClassVar[float] = math.inf
    """If the scenario gives no `for`."""
    has_other_side: ClassVar[bool] = False
    """Whether it takes `from`, which limits whom `cut_off` cuts its machines off from."""
    leaves_damage: ClassVar[bool] = False
    """Chaos draws such a kind only if it is told to, and then once, for one machine."""
    weight: ClassVar[int] = 1
    """How often chaos draws it, beside the other kinds."""
    most_machines: ClassVar[int] = 1
    """How many single machines chaos may pick for it at once."""
    draws: ClassVar[int] = 2
    """How many random numbers `draw` gets."""

    @classmethod
    def draw(cls, luck: Sequence[float]) -> dict[str, Any]:
        """Its keys as a scenario would write them, from numbers between 0 and 1."""
        return {}

    @abstractmethod
    def phases(self) -> Iterable[tuple[Condition, float]]:
        """One condition after another, each for so many seconds. The fault's end cuts them short."""


@dataclass(frozen=True)
class Fault:
    at: float
    kind: FaultKind
    scope: Scope
    targets: tuple[int | str, ...]
    """Numbers of machines, racks or zones, or names of services."""
    lasts: float = math.inf
    written: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The keys that `kind` was read from."""
    others: Selection | None = None

    @property
    def end(self) -> float:
        return self.at + self.lasts
