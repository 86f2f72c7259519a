"""A scenario with everything that it names looked up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.topology import Topology
from wireproof_simulator.faults.chaos import draw_faults
from wireproof_simulator.faults.kind import Fault
from wireproof_simulator.faults.kinds import fault_kinds
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.operations.chaos import draw_operations
from wireproof_simulator.operations.kind import Operation
from wireproof_simulator.operations.kinds import OPERATION_KINDS
from wireproof_simulator.scenario.model import Scenario


@dataclass(frozen=True)
class Setup:
    scenario: Scenario
    sections: Mapping[str, Any]
    """Of its worlds, by name and in the order of their ranks."""
    sites: Sequence[Site]
    faults: Sequence[Fault]
    """Those that the file lists; chaos adds more for each seed."""
    services: Mapping[str, str]
    """The world of each."""
    topologies: Mapping[str, Topology] = field(default_factory=PRESETS.copy)
    """By the `hardware` of sites."""
    files: Mapping[tuple[str | int, ...], str] = field(default_factory=dict)
    """For each key that names a file, the name as it is written there."""
    loaded: Mapping[str, Any] = field(default_factory=dict)
    """What sections read from their files, by the value that names each. A run reads no file."""
    limit_places: Mapping[str, str] = field(default_factory=dict)
    """Where each limit is written, to begin an error with."""
    notes: Sequence[str] = ()
    """How its files were read, for the report."""
    operations: Sequence[Operation] = ()
    drawn_settings: Mapping[str, Sequence[tuple[Any, Any]]] = field(default_factory=dict)
    """What chaos may set, by path."""

    @property
    def operation_kinds(self) -> set[str]:
        chaos = self.scenario.chaos
        drawn = chaos.operations if chaos and chaos.operations_per_hour else ()
        return {*drawn, *(operation.kind.name for operation in self.operations)}

    def operations_for(self, seed: int) -> list[Operation]:
        """Those of the file and those that chaos draws, in order of time."""
        operations = list(self.operations)
        if chaos := self.scenario.chaos:
            operations += draw_operations(
                seed,
                self.sites,
                self.drawn_settings,
                duration=self.scenario.duration,
                per_hour=chaos.operations_per_hour,
                kinds=[OPERATION_KINDS[name] for name in chaos.operations],
            )
        return sorted(operations, key=lambda operation: operation.at)

    def disturbances_for(self, seed: int) -> list[Fault | Operation]:
        both: list[Fault | Operation] = [*self.faults_for(seed), *self.operations_for(seed)]
        return sorted(both, key=lambda each: each.at)

    def faults_for(self, seed: int) -> list[Fault]:
        """Those of the file and those that chaos draws, in order of time."""
        faults = list(self.faults)
        if chaos := self.scenario.chaos:
            faults += draw_faults(
                seed,
                self.sites,
                list(self.services),
                duration=self.scenario.duration,
                per_hour=chaos.faults_per_hour,
                kinds=[fault_kinds()[name] for name in chaos.kinds],
                longest=chaos.longest,
            )
        return sorted(faults, key=lambda fault: fault.at)

    def seed_and_defect(self, seed: int | None, defect: str | None) -> tuple[int, str | None]:
        """Those that the user gave, else the file's."""
        return self.scenario.seed if seed is None else seed, self.scenario.defect if defect is None else defect


def labels_of(site: Site) -> dict[str, str]:
    return {"zone": site.zone_name, "rack": site.rack_name, "host": site.name}
