"""The topologies that a scenario and its inventory name."""

import os
from pathlib import Path

from wireproof_protos.errors import suggestion
from wireproof_protos.nomad.presets import PRESETS
from wireproof_protos.nomad.topology import Topology
from wireproof_protos.nomad.topology_file import load_topology


class Hardware:
    def __init__(self) -> None:
        self.topologies: dict[str, Topology] = {}

    def look_up(self, name: str, folder: Path) -> str:
        """The key in `topologies` of a preset, in any letter case, or of a file. Raises ValueError for neither."""
        name = name.strip()
        key = name.casefold() if name.casefold() in PRESETS else str((folder / name).absolute())
        if key not in self.topologies:
            if key not in PRESETS and not os.path.isfile(key):  # noqa: PTH113 - Path raises on a long name
                raise ValueError(
                    f"{name[:80]!r} is neither a preset nor a file.{suggestion(name, PRESETS)} Give one of "
                    f"{', '.join(PRESETS)}, or a file that `wireproof topology --out` wrote"
                )
            self.topologies[key] = PRESETS.get(key) or load_topology(name, folder)
        return key
