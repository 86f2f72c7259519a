"""`wireproof sweep chaos` in two processes beside one, by the wall clock, with start-up and reports.

    python -m benchmarks.sweep_processes [--seeds N]

It needs two idle cores. The CPU time that each sweep took shows whether it had them.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from wireproof_reports.sweep import SweepSummary

LEAST_SPEED_UP = 1.7


class Timed(NamedTuple):
    wall: float
    cpu: float
    hashes: list[str | None]


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sweep(seeds: int, jobs: int) -> Timed:
    with tempfile.TemporaryDirectory() as out:
        options = (f"--seeds={seeds}", f"--jobs={jobs}", f"--out={out}")
        argv = [sys.executable, "-m", "wireproof", "sweep", "chaos", *options]
        wall, cpu = time.perf_counter(), children_cpu()
        subprocess.run(argv, check=True, capture_output=True)
        wall, cpu = time.perf_counter() - wall, children_cpu() - cpu
        runs = SweepSummary.model_validate_json((Path(out) / "sweep.json").read_bytes()).runs
    return Timed(wall, cpu, [run.trace_hash for run in runs])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = parser.parse_args().seeds
    sweep(1, 1)  # Fills the caches of files and bytecode.
    one, two = sweep(seeds, 1), sweep(seeds, 2)
    for label, timed in (("one process", one), ("two processes", two)):
        print(f"{label:<14} {timed.wall:5.1f} s for {seeds} seeds, with {timed.cpu:.1f} s of CPU")
    speed_up = one.wall / two.wall
    print(f"speed-up       {speed_up:.2f} (at least {LEAST_SPEED_UP})")
    print(f"hashes         {'the same' if one.hashes == two.hashes else 'DIFFER'}")
    return 0 if speed_up >= LEAST_SPEED_UP and one.hashes == two.hashes else 1


if __name__ == "__main__":
    sys.exit(main())
