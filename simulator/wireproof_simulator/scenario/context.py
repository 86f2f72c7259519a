"""What each section is checked against while a scenario loads."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from wireproof_protos.nomad.topology import Topology
from wireproof_protos.plumbing.documents import Document
from wireproof_protos.plumbing.validation import Keys
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.kernel.places import Places
from wireproof_simulator.scenario.hardware import Hardware
from wireproof_simulator.scenario.model import Scenario
from wireproof_simulator.sections import Section


class Context:
    def __init__(self, document: Document, scenario: Scenario, objects: Mapping[str, object]) -> None:
        self.objects = objects
        """The policies that a Python caller gave, by the text that stands for each in the scenario."""
        self.scenario = scenario
        self.folder = document.path.parent
        self.error = document.error
        self.sites: Sequence[Site] = ()
        self.hardware = Hardware()
        self.files: dict[tuple[str | int, ...], str] = {}
        self.loaded: dict[str, Any] = {}
        self.notes: list[str] = []
        self.most_cores: int | None = None
        """That a task can get, if an earlier world makes cores count."""
        self.stores = 0
        """At the start, if an earlier world has stores that others may add to."""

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
        if self.most_cores is not None and cores > self.most_cores:
            raise self.error(keys, f"no machine has {cores} usable cores; the largest has {self.most_cores}.")

    def refuse(self, key: str, section: Section, keys: Sequence[str], source: str) -> None:
        """Those keys of a section must not be given, since `source` has their values."""
        for each in keys:
            if each in section.model_fields_set:
                raise self.error([*key.split("."), each], f"this comes from {source}. Leave it out.")
