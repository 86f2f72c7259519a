"""What a kind of operation declares, and one operation of a run."""

import random
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from wireproof_simulator.faults.active import ActiveFaults
from wireproof_simulator.faults.kind import Scope, Selection
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.run import Run
from wireproof_simulator.sections import Section

LOOK_SECONDS = 1.0
"""Between two looks at whether a step is done."""

Changes = Mapping[str, Mapping[str, Any]]
"""New values, by world and key."""


class OperationKind(Section):
    """Its fields are the keys that a scenario gives beside `at`."""

    name: ClassVar[str]
    scopes: ClassVar[Sequence[Scope]] = ()
    """How it may select machines. A kind without any takes settings."""
    figure: ClassVar[tuple[str, str] | None] = None
    """The name and the label of the figure for how long it took."""
    chaos_scope: ClassVar[Scope] = "machine"
    is_final: ClassVar[bool] = False
    """Nothing undoes it, so chaos draws it once at most."""

    @classmethod
    def draw(cls, dice: random.Random) -> dict[str, Any]:
        """Its keys as a scenario would write them."""
        return {}

    @abstractmethod
    def carry_out(self, job: "Job") -> Process: ...


@dataclass(frozen=True)
class Operation:
    at: float
    kind: OperationKind
    scope: Scope = "machine"
    targets: tuple[int | str, ...] = ()
    written: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Its keys in the scenario, but for `at` and the selector."""
    changes: Changes = field(default_factory=dict)


class Job:
    """An operation that has begun."""

    def __init__(self, operation: Operation, run: Run, faults: ActiveFaults) -> None:
        self.operation = operation
        self.simulation = run.simulation
        self.worlds = run.worlds
        self.faults = faults
        self.active_until = self.simulation.now
        """Its last progress, or the end of a wait of known length."""
        self.finished_at: float | None = None
        self.obstacle: Callable[[], str] = str
        """What keeps it from finishing."""

    @property
    def text(self) -> str:
        operation = self.operation
        if operation.kind.scopes:
            return f"{operation.kind.name} {self.faults.text(Selection(operation.scope, operation.targets))}"
        paths = [f"{world}.{key}" for world, values in operation.changes.items() for key in values]
        return f"{operation.kind.name} {', '.join(paths)}"

    def machines(self) -> list[Machine]:
        """In the order of the selector. Zones and racks stand for the scenario's machines, and no service's."""
        scope, count = self.operation.scope, len(self.simulation.machines)
        selected = [each for one in self.operation.targets for each in self.faults.select(Selection(scope, (one,)))]
        return [each for each in dict.fromkeys(selected) if scope == "service" or each.index < count]

    def await_clearing(self, obstacle: Callable[[], str]) -> Process:
        self.obstacle = obstacle
        while obstacle():
            yield self.simulation.timeout(LOOK_SECONDS)
