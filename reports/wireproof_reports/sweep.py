"""What a sweep found: the model of `sweep.json`."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from wireproof_reports.simulation import OutcomeKind, Unit

RunVerdict = Literal["passed", "failed", "error", "lost"]
"""`error` is a fault of the simulator, and `lost` a run whose workers kept dying."""

Shrinking = Literal["finished", "out-of-runs", "stopped", "not-reproduced"]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True)


class Cause(_Model):
    name: str
    """Failures with one name count as the same failure."""
    kind: Literal["safety", "convergence", "limit", "outcome", "error"]
    text: str
    detail: str


class RunResult(_Model):
    seed: int
    variant: str = ""
    verdict: RunVerdict
    trace_hash: str | None = None
    outcome: OutcomeKind | None = None
    causes: list[Cause] = []
    figures: dict[str, float | None] = {}
    simulated_seconds: float = 0.0
    wall_seconds: float = 0.0

    @property
    def is_comparable(self) -> bool:
        """Not if a violation or an error cut it short."""
        return bool(self.figures) and not any(cause.kind == "safety" for cause in self.causes)

    def has(self, name: str) -> bool:
        return name in self.figures and self.is_comparable

    def figure(self, name: str) -> float | None:
        return self.figures[name] if self.has(name) else None


class FigureHeading(_Model):
    name: str
    label: str
    unit: Unit
    world: str = ""


class Distribution(_Model):
    """A percentile is None where it falls on a run without a value, and the mean if there is any such run."""

    count: int
    """Of the runs with a value."""
    without_value: int = 0
    min: float | None
    p5: float | None
    median: float | None
    p95: float | None
    max: float | None
    mean: float | None
    min_seed: int
    max_seed: int


class Difference(_Model):
    """A setting's figure less that of the first setting, on the same seeds."""

    lower: int
    same: int
    higher: int
    """How many seeds had each."""
    min: float
    median: float
    max: float


class Tried(_Model):
    value: int | float | str
    passed: bool
    why: str = ""


class Found(_Model):
    """What `--find` found."""

    key: str
    value: int | float | str | None
    """None if no value passes. One with a unit is text."""
    low: int | float | str
    high: int | float | str
    untried: int
    """How many values before the answer, or of all if there is none, were stepped over."""
    variants: list[str]
    """The labels of those that have the value."""
    tried: list[Tried]


class VariantResult(_Model):
    label: str
    """Empty if the sweep compares nothing."""
    note: str = ""
    command: str
    """With `--seed N` added, it repeats a run."""
    verdicts: dict[RunVerdict, int]
    outcomes: dict[OutcomeKind, int]
    distributions: dict[str, Distribution]
    differences: dict[str, Difference] = {}


class FailureResult(_Model):
    cause: Cause
    """As the saved scenario shows it."""
    count: int
    """Of the runs that failed so."""
    seed: int
    variant: str = ""
    file: str
    scenario: str
    """The text of the file."""
    faults: int
    faults_before: int
    shrinking: Shrinking
    shrink_runs: int
    command: str


class SweepSummary(_Model):
    schema_name: Literal["wireproof.sweep/1"] = Field(default="wireproof.sweep/1", alias="schema")
    scenario: str
    description: str = ""
    verdict: Literal["passed", "failed", "incomplete"]
    defect: str | None = None
    exact: bool = False
    command: str = ""
    first_seed: int
    seeds: int
    """Planned for each variant."""
    stopped: str = ""
    """Why it ended early."""
    workers_lost: int = 0
    wall_seconds: float
    figures: list[FigureHeading] = []
    found: Found | None = None
    variants: list[VariantResult]
    """With `found`, those on both sides of the answer."""
    failures: list[FailureResult] = []
    runs: list[RunResult]

    @property
    def planned(self) -> int:
        return self.seeds * len(self.variants)
