"""A failing run as a scenario file that stands alone: it names its seed, its defect and every fault."""

import copy
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from wireproof_protos.plumbing.documents import dump_documents, parse_documents
from wireproof_reports.sweep import Cause
from wireproof_simulator.faults.kind import Fault
from wireproof_simulator.kernel.places import Places
from wireproof_simulator.operations.kind import Operation
from wireproof_simulator.scenario.fault_entries import fault_entry
from wireproof_simulator.scenario.load import setup_of
from wireproof_simulator.scenario.operation_entries import operation_entry
from wireproof_simulator.sweep.job import Job
from wireproof_simulator.sweep.variants import Variant


@dataclass(frozen=True)
class Case:
    data: dict[str, Any]
    """The scenario but for its faults and operations."""
    faults: Sequence[Fault | Operation]
    variant: Variant
    folder: Path
    """Where the file will stand."""

    @classmethod
    def of(cls, variant: Variant, seed: int, defect: str | None, cause: Cause, folder: Path) -> Self:
        dropped = {"description", "seed", "defect", "chaos", "faults", "operations"}
        dropped |= {key for key, kind in (("limits", "limit"), ("expect", "outcome")) if cause.kind != kind}
        data = copy.deepcopy(variant.document.data)
        for keys, name in variant.setup.files.items():
            if not Path(name).is_absolute():
                file = variant.document.path.parent / name
                # The file itself may be a link, and the paths within it start from where the link is.
                _replace_name(data, keys, name, os.path.relpath(file.parent.resolve() / file.name, folder.resolve()))
        head = {"name": variant.setup.scenario.name, "seed": seed} | ({"defect": defect} if defect else {})
        rest = {key: value for key, value in data.items() if key not in dropped}
        return cls(head | rest, variant.setup.disturbances_for(seed), variant, folder)

    @property
    def seed(self) -> int:
        return int(self.data["seed"])

    def text(self) -> str:
        places = Places(self.variant.setup.sites)
        faults = [fault_entry(each, places) for each in self.faults if isinstance(each, Fault)]
        operations = [operation_entry(each, places) for each in self.faults if isinstance(each, Operation)]
        return dump_documents([self.data | {"faults": faults} | ({"operations": operations} if operations else {})])

    def job(self, *, exact: bool) -> Job:
        """Made from the text, so that what is run is what will be saved. Raises InputError."""
        [document] = parse_documents(self.text().encode(), self.folder / f"{self.seed}.yaml")
        return Job(setup_of(document), self.seed, self.data.get("defect"), exact)


def _replace_name(data: Any, keys: Sequence[str | int], old: str, new: str) -> None:
    """A value may hold more than the file's name, and a list of one may be written without its brackets."""
    key, *rest = keys
    if isinstance(data[key], str):
        data[key] = data[key].replace(old, new, 1)
    else:
        _replace_name(data[key], rest, old, new)
