"""What a protocol supplies to be simulated."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from wireproof_reports.simulation import Chart, Figure, Outcome, StoreHistory, Table, Unit
from wireproof_simulator.kernel.machines import Machine

Resource = Literal["processor", "network", "disk", "clock"]


@dataclass(frozen=True)
class Change:
    """A fault begins or heals."""

    machines: Sequence[Machine]
    resources: Collection[Resource]
    """What it takes from them, or gives back."""
    merely: Literal["crash", "restart"] | None = None
    """If it does no more than that."""


@dataclass(frozen=True)
class Invariant:
    name: str
    text: str
    kind: Literal["safety", "convergence"] = "safety"
    loses_data: bool = False
    """Breaking it means that data was lost."""


SURVIVES = Invariant("no-service-panics", "No service ends its own process.")
"""Only a defect can break it, so a summary names it only then."""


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
    shows_action: bool = False
    """While all such plots of a run stand still, nothing much happens, and the page squeezes that time."""


def figure(
    name: str, label: str, value: float | None, unit: Unit = "count", note: str = "", *, applies: bool = True
) -> Figure:
    return Figure(name=name, label=label, value=value, unit=unit, note=note, applies=applies)


class World:
    """A world sets itself up, and starts its first processes, in its constructor."""

    title = ""
    invariants: Sequence[Invariant] = ()
    plots: Sequence[Plot] = ()
    sentences: Mapping[str, str] = {}
    """What a report says of each event of the trace. `{0}` is its first detail and `{all}` all."""

    def machines_of(self, service: str) -> Sequence[Machine]:
        """Those that a fault on one of its services hits if it begins now."""
        raise KeyError(service)

    def uses(self, machine: Machine) -> Collection[Resource]:
        """What it has needed of that machine so far. The report marks a fault on anything else as without effect."""
        return get_args(Resource)

    def before_fault(self, change: Change) -> None:
        """The machines are still as they were: the moment to account for what was left out."""

    def after_fault(self, change: Change) -> None:
        """The machines have changed, and their `on_crash` or `on_restart` have run."""

    def drain(self, machines: Sequence[Machine]) -> int:
        """Move its work off these for good. Asked again and again until it says that nothing is left to move."""
        return 0

    def drain_obstacle(self, machines: Sequence[Machine]) -> str:
        """Why something is left."""
        return ""

    def ailment(self, restarted: Sequence[Machine]) -> str:
        """Why a careful operator would not take another machine down yet."""
        return ""

    def change(self, values: Mapping[str, Any]) -> str:
        """Take on new values for keys of its section, or say why that has to wait."""
        raise NotImplementedError(f"{type(self).__name__} has keys under `changing`, so it must define `change`")

    def active_until(self) -> float:
        """The time to settle counts from then, if that is after load and faults have ended."""
        return 0.0

    def gauges(self) -> Mapping[str, float]:
        """The values to plot. Also brings the counters up to date. It must not change how the run goes on."""
        return {}

    def unconverged(self) -> Iterable[Violation]:
        """Asked again and again once load has stopped and faults have healed. Yield cheap findings first."""
        return ()

    def quiet_at(self) -> float:
        """The run goes on until then, also if all has converged, since the world may yet start something."""
        return 0.0

    def figures(self) -> Sequence[Figure]:
        """The answers to an operator's questions. It names the same ones whenever it is asked."""
        return ()

    def charts(self) -> Sequence[Chart]:
        """Beside its plots: those whose points stand at times of their own."""
        return ()

    def tables(self) -> Sequence[Table]:
        """For the page and for CSV files, at the end."""
        return ()

    def stores(self) -> Sequence[StoreHistory]:
        """What each held over time, for the page."""
        return ()

    def describe(self, message: object) -> str:
        """A message that it has noted in the trace, for a diagram. Nothing leaves it out."""
        return ""

    def unjudged(self) -> Mapping[str, str]:
        """The invariants that this run could not put to the test, each with the reason."""
        return {}

    def outcome(self, unconverged: Sequence[Violation]) -> Outcome:
        """Asked at the end of a run that broke no safety invariant."""
        if not unconverged:
            return Outcome(kind="repaired")
        more = f" (and {len(unconverged) - 1:,} more)" if unconverged[1:] else ""
        return Outcome(kind="not-repaired", detail=f"{unconverged[0].subject}: {unconverged[0].message}{more}")
