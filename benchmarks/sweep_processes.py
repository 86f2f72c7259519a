"""`wireproof sweep chaos` in two processes beside one, by the wall clock, with start-up and reports.

    python -m benchmarks.sweep_processes [--seeds N] [--rounds N]

It needs two idle cores. Two separate sweeps of half the seeds each show what the machine can give: two virtual cores
may share one real core. The three take turns, and the fastest time of each counts.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from wireproof_reports.sweep import SweepSummary

LEAST_SPEED_UP = 1.7


class Timed(NamedTuple):
    seconds: float
    hashes: tuple[str | None, ...]


def sweep(seeds: range, jobs: int) -> list[str | None]:
    with tempfile.TemporaryDirectory() as out:
        options = (f"--first-seed={seeds[0]}", f"--seeds={len(seeds)}", f"--jobs={jobs}", f"--out={out}")
        subprocess.run([sys.executable, "-m", "wireproof", "sweep", "chaos", *options], check=True, capture_output=True)
        return [run.trace_hash for run in SweepSummary.model_validate_json(Path(out, "sweep.json").read_bytes()).runs]


def at_once(parts: list[range], jobs: int) -> Timed:
    began = time.perf_counter()
    with ThreadPoolExecutor(len(parts)) as pool:
        hashes = tuple(each for part in pool.map(sweep, parts, [jobs] * len(parts)) for each in part)
    return Timed(time.perf_counter() - began, hashes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    seeds, half = range(1, options.seeds + 1), options.seeds // 2
    ways = {"one process": ([seeds], 1), "two processes": ([seeds], 2), "two sweeps": ([seeds[:half], seeds[half:]], 1)}
    sweep(seeds[:1], 1)  # Fills the caches of files and bytecode.
    rounds = [[at_once(*way) for way in ways.values()] for _ in range(options.rounds)]
    times = [[each.seconds for each in runs] for runs in zip(*rounds, strict=True)]
    for label, seconds in zip(ways, times, strict=True):
        print(f"{label:<14} {', '.join(f'{each:.1f} s' for each in seconds)}")
    one, two, separate = map(min, times)
    same = len({each.hashes for runs in rounds for each in runs}) == 1
    print(f"speed-up       {one / two:.2f} (at least {LEAST_SPEED_UP}); two sweeps give {one / separate:.2f}")
    print(f"hashes         {'the same' if same else 'DIFFER'}")
    return 0 if one / two >= LEAST_SPEED_UP and same else 1


if __name__ == "__main__":
    sys.exit(main())
