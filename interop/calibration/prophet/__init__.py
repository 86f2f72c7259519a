"""Real MatrixCube stores under the real Prophet, beside the simulated stores under the reference."""

from pathlib import Path

from interop.calibration.family import Family
from interop.calibration.prophet.real import run_real
from interop.prophet.installs import MATRIXCUBE

_DURING_A_REPAIR = (
    "Both Prophets even out the leaders in about 20 s. The real one also moves a tenth as many replicas again among "
    "the stores that a repair is filling, until late in the repair. The reference finds them even. What upsets the "
    "real one's count has not been isolated."
)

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
    misses={
        ("lost-store", "time_to_balance"): _DURING_A_REPAIR,
        ("lost-zone", "time_to_balance"): _DURING_A_REPAIR,
        ("rolling-restart", "snapshots"): (
            "The real Prophet moves a few replicas around the restarts. The likely cause is that a restarted replica "
            "reports no size until its next write. A simulated one keeps its size."
        ),
        ("steady-writes", "snapshots"): (
            "The real Prophet answers each wave of splits with a burst of moves, and undoes some of them. By its "
            "source, it counts a split's parent towards its stores until the parent is gone, and the pieces at first "
            "report equal sizes. The reference counts each byte once."
        ),
    },
)
