"""What a simulation found: the model of `summary.json`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Unit = Literal["count", "seconds", "bytes", "share", "per-second", "bytes-per-second", "ratio"]
"""A share runs from 0 to 1 and is shown as a percentage."""

OutcomeKind = Literal["repaired", "unavailable", "not-repaired", "unsafe", "data-lost"]
"""From best to worst."""


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)


class Outcome(_Model):
    kind: OutcomeKind
    detail: str = ""
    """What was unavailable, or what blocked the repair."""


class Figure(_Model):
    name: str
    label: str
    value: float | None
    """None if there was nothing to measure; the note says why."""
    unit: Unit = "count"
    note: str = ""
    world: str = ""
    applies: bool = True
    """False if what it measures never began, such as a drain in a run without one."""


class Chart(_Model):
    title: str
    unit: Unit
    times: list[float]
    series: dict[str, list[float]]
    shows_action: bool = False
    world: str = ""


class Column(_Model):
    name: str
    label: str
    unit: Unit | None = None
    """None for text."""
    bar: bool = False
    """The page draws this share as a bar."""


class Table(_Model):
    name: str
    title: str
    note: str = ""
    columns: list[Column]
    rows: list[list[int | float | str | None]]
    world: str = ""


class WorldResult(_Model):
    name: str
    title: str
    outcome: Outcome | None = None
    """None if a broken safety invariant ended the run."""


class FaultMark(_Model):
    kind: str
    text: str
    start: float
    end: float | None
    note: str = ""
    """Why it could have no effect, if so."""


class StoreHistory(_Model):
    """Each value holds from its time until the next."""

    name: str
    machine: str
    zone: str
    rack: str
    times: list[float]
    replicas: list[int]
    leaders: list[int]
    states: list[Literal["up", "down", "draining", "gone"]]


class MessageResult(_Model):
    time: float
    """When it arrived."""
    sender: str
    receiver: str
    text: str


class ViolationResult(_Model):
    time: float
    subject: str
    message: str
    last_events: list[str]
    messages: list[MessageResult] = []
    """The last ones about its subject, if it ended the run."""


class InvariantResult(_Model):
    name: str
    status: Literal["passed", "failed", "failed-as-expected", "not-run"]
    kind: Literal["safety", "convergence", "limit"]
    text: str
    world: str = ""
    note: str = ""
    """Why it was not run, or what a limit measured."""
    violation_count: int = 0
    violations: list[ViolationResult] = []
    """The first few."""


class SimulationSummary(_Model):
    schema_name: Literal["wireproof.simulation/1"] = Field(default="wireproof.simulation/1", alias="schema")
    scenario: str
    description: str = ""
    verdict: Literal["passed", "failed"]
    outcome: Outcome
    expected_outcome: OutcomeKind | None = None
    seed: int
    exact: bool = False
    defect: str | None = None
    target: str | None = None
    """The outside Prophet that it ran against. Such a run is in real time, and its trace hash does not repeat."""
    command: str = ""
    """Repeats the run."""
    trace_hash: str
    simulated_seconds: float
    wall_seconds: float
    invariants: list[InvariantResult]
    counters: dict[str, int]
    notes: list[str] = []
    """How the scenario's files were read."""
    figures: list[Figure] = []
    faults: list[FaultMark] = []
    operations: list[FaultMark] = []
    """One that has no end did not finish."""
    charts: list[Chart] = []
    tables: list[Table] = []
    stores: list[StoreHistory] = []
    worlds: list[WorldResult] = []
