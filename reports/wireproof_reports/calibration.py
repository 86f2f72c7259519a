"""Which simulated figures have been compared with real runs. `python -m interop.calibration` writes the tally."""

import json
from pathlib import Path

from wireproof_reports.summary import counted

TALLY_FILE = Path(__file__).with_suffix(".json")


def comparisons(world: str) -> dict[str, str]:
    """A sentence for each such figure, by its name."""
    tally = json.loads(TALLY_FILE.read_bytes()).get(world, {})
    return {
        figure: f"Agrees with real runs in {counts['agreeing']} of {counted(counts['scenarios'], 'scenario')}."
        for figure, counts in tally.items()
    }
