"""Which simulated figures have been compared with real runs. `python -m interop.calibration` writes the tally."""

import json
from collections.abc import Iterable
from pathlib import Path

from wireproof_reports.summary import counted

TALLY_FILE = Path(__file__).with_suffix(".json")


def comparisons(worlds: Iterable[str]) -> dict[str, str]:
    """A sentence for each such figure or counter of a run with these worlds, by its name."""
    tally = json.loads(TALLY_FILE.read_bytes())
    return {
        figure: f"Agrees with real runs in {counts['agreeing']} of {counted(counts['scenarios'], 'scenario')}."
        for world in worlds
        for figure, counts in tally.get(world, {}).items()
    }
