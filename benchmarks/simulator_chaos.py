"""A sweep of the first release's `chaos`, beside that release, in CPU seconds with start-up and reports.

    python -m benchmarks.simulator_chaos

The release simulated neither clients nor disks. The last row has no goal: there no client's write is followed.
"""

import statistics
import sys
from pathlib import Path

from benchmarks.released import COMMIT, beside_the_release
from benchmarks.simulator_speed import judge

SCENARIO = Path(__file__).with_name("scenarios").resolve() / "chaos.yaml"
SEEDS = 20
LEAST_SPEED_UP = 3


def speed_up(*options: str) -> float:
    sweep = ["-m", "wireproof", "sweep", str(SCENARIO), f"--seeds={SEEDS}", "--jobs=1"]
    then, now = beside_the_release([*sweep, *options], for_release=sweep)
    if any(run.status for run in (then, *now)):
        sys.exit("the sweep does not pass, so its time means nothing")
    seconds = statistics.fmean(run.seconds for run in now)
    judge(f"{SEEDS} seeds", f"{seconds:.1f} s, and {then.seconds:.1f} s at {COMMIT}", True)
    return then.seconds / seconds


def main() -> int:
    print("as it is written", flush=True)
    ratio = speed_up()
    is_fast = judge("speed-up", f"{ratio:.2f} (at least {LEAST_SPEED_UP})", ratio >= LEAST_SPEED_UP)
    print("without clients", flush=True)
    judge("speed-up", f"{speed_up('--set=prophet.clients.samples=0'):.2f}", True)
    return 0 if is_fast else 1


if __name__ == "__main__":
    sys.exit(main())
