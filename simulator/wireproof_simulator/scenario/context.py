"""What each section is checked against while a scenario loads."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wireproof_protos.nomad.topology import Topology
from wireproof_protos.plumbing.documents import Document
from wireproof_protos.plumbing.validation import Keys
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario.hardware import Hardware
from wireproof_simulator.scenario.places import Places

if TYPE_CHECKING:
    from wireproof_simulator.scenario.model import Scenario
    from wireproof_simulator.scenario.setup import Placement


class Context:
    def __init__(self, document: Document, scenario: "Scenario") -> None:
        self.scenario = scenario
        """The sections of earlier worlds are resolved already."""
        self.folder = document.path.parent
        self.error = document.error
        self.sites: Sequence[Site] = ()
        self.placements: Sequence[Placement] | None = None
        self.hardware = Hardware()
        self.files: dict[tuple[str | int, ...], str] = {}
        self.loaded: dict[str, Any] = {}
        self.notes: list[str] = []

    @cached_property
    def places(self) -> Places:
        return Places(self.sites)

    @cached_property
    def topologies(self) -> list[Topology]:
        """Each kind of machine that the cluster has."""
        return [self.hardware.topologies[name] for name in sorted({site.hardware for site in self.sites})]

    def update(self, key: str, value: object) -> None:
        self.scenario = self.scenario.model_copy(update={key: value})

    def file(self, keys: Keys, name: str) -> Path:
        path = self.folder / name
        try:
            path.stat()
        except (OSError, ValueError):
            raise self.error(keys, f"there is no file {path}. Paths start from the scenario's folder.") from None
        self.files[tuple(keys)] = name
        return path

    def number(self, keys: Keys, scope: str, target: int | str) -> int:
        """Of a machine, rack or zone."""
        try:
            return self.places.number(scope, target)
        except LookupError as error:
            raise self.error(keys, error.args[0]) from None

    def check_cores(self, keys: Keys, cores: int) -> None:
        """Refuses a task that no machine could hold. Only a `nomad` section makes cores count."""
        if nomad := self.scenario.nomad:
            most = max(len(nomad.configured(each).usable_cores) for each in self.topologies)
            if cores > most:
                raise self.error(keys, f"no machine has {cores} usable cores; the largest has {most}.")
