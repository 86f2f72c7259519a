"""What a family of rows declares, and the file that keeps its real runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from interop.cache import Program
from wireproof_protos.plumbing.atomic import write_atomically
from wireproof_simulator.scenario.load import read_scenario
from wireproof_simulator.scenario.setup import Setup

Values = dict[str, float | None]
"""By the name of a simulation's figure or counter. None is for what never ended."""


class RealRun(BaseModel):
    values: Values
    load: float
    """The machine's mean load average during the run."""
    cores: int


class Measured(BaseModel):
    scenario: dict[str, Any]
    """As it was run."""
    runs: list[RealRun]


class MeasuredFile(BaseModel):
    scenarios: dict[str, Measured] = {}


@dataclass(frozen=True)
class Family:
    world: str
    """The simulator's, whose figures it compares."""
    folder: Path
    """Holds `scenarios/*.yaml`, which both sides run, and `measured.json`."""
    labels: Mapping[str, str]
    """Of the figures and counters to compare, by name."""
    run_real: Callable[[Setup, Path], Values]
    """Is given an empty folder."""
    programs: list[Program]
    misses: Mapping[tuple[str, str], str]
    """The reason for each row that misses, by scenario and figure."""
    least: float = 1.0
    """A figure that stays below this on both sides has no row."""

    @property
    def scenarios(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted((self.folder / "scenarios").glob("*.yaml"))}

    def as_run(self, name: str) -> dict[str, Any]:
        return {key: value for key, value in read_scenario(self.scenarios[name]).data.items() if key != "description"}

    def measured(self) -> dict[str, Measured]:
        file = self.folder / "measured.json"
        return MeasuredFile.model_validate_json(file.read_bytes()).scenarios if file.exists() else {}

    def keep(self, name: str, runs: list[RealRun]) -> None:
        scenarios = self.measured() | {name: Measured(scenario=self.as_run(name), runs=runs)}
        kept = MeasuredFile(scenarios={name: scenarios[name] for name in self.scenarios if name in scenarios})
        write_atomically(self.folder / "measured.json", kept.model_dump_json(indent=1) + "\n")
