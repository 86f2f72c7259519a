"""EasyFL's real server and clients, beside the simulated references."""

from pathlib import Path

from interop.calibration.coala.real import run_real
from interop.calibration.family import Family
from interop.coala.installs import EASYFL

FAMILY = Family(
    world="coala",
    folder=Path(__file__).parent,
    labels={"fl_round_time": "Mean round time"},
    run_real=run_real,
    programs=[EASYFL],
    misses={},
)
