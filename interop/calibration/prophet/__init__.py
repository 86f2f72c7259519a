"""Real MatrixCube stores under the real Prophet, beside the simulated stores under the reference."""

from pathlib import Path

from interop.calibration.family import Family
from interop.calibration.prophet.real import run_real
from interop.prophet.installs import MATRIXCUBE

FAMILY = Family(
    world="prophet",
    folder=Path(__file__).parent,
    labels={
        "longest_without_leader": "Longest without a leader",
        "time_to_repair": "Time to repair",
        "time_to_balance": "Time to balance",
        "time_to_drain": "Time to drain",
        "snapshots": "Snapshots",
        "splits": "Splits",
    },
    run_real=run_real,
    programs=[MATRIXCUBE],
    misses={},
)
