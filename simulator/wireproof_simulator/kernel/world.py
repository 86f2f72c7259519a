"""What a protocol supplies to be simulated."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from wireproof_reports.simulation import Figure, Outcome, Unit
from wireproof_simulator.kernel.faults import Change, Resource
from wireproof_simulator.kernel.machines import Machine


@dataclass(frozen=True)
class Invariant:
    name: str
    text: str
    kind: Literal["safety", "convergence"] = "safety"
    loses_data: bool = False
    """Breaking it means that data was lost."""


@dataclass(frozen=True)
class Violation:
    invariant: str
    subject: str
    """As the trace names it, such as `shard 7`."""
    message: str


@dataclass(frozen=True)
class Plot:
    title: str
    unit: Unit
    series: Mapping[str, str]
    """Labels, by the name of a gauge or a counter."""
    rate: bool = False
    """Show the rise a second and not the value."""


class World(ABC):
    """A world sets itself up, and schedules its first events, in its constructor."""

    invariants: Sequence[Invariant] = ()
    plots: Sequence[Plot] = ()
    services: Sequence[str] = ()
    """The names that a fault's `service` may give."""

    def machines_of(self, service: str) -> Sequence[Machine]:
        """Those that a fault on one of its services hits if it begins now."""
        raise KeyError(service)

    def uses(self, machine: Machine) -> Collection[Resource]:
        """What it has needed of that machine so far. The report marks a fault on anything else as without effect."""
        return get_args(Resource)

    def quiet_at(self) -> float:
        """The run goes on until then, also if all has converged, since the world may yet start something."""
        return 0.0

    def before_fault(self, change: Change) -> None:  # noqa: B027
        """The machines are still as they were: the moment to account for what was left out."""

    def after_fault(self, change: Change) -> None:  # noqa: B027
        """The machines have changed, and their `on_crash` or `on_restart` have run."""

    @abstractmethod
    def gauges(self) -> Mapping[str, float]:
        """The values to plot. Also brings the counters up to date. It must not change how the run goes on."""

    @abstractmethod
    def unconverged(self) -> Iterable[Violation]:
        """Asked again and again once load has stopped and faults have healed. Yield cheap findings first."""

    @abstractmethod
    def figures(self) -> Sequence[Figure]:
        """The answers to an operator's questions, at the end."""

    @abstractmethod
    def outcome(self, converged: bool) -> Outcome:
        """Asked at the end of a run that broke no safety invariant."""
