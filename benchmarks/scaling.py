"""A scenario beside a tenth of it.

Each run has a new process, for its peak memory, and is timed in CPU seconds, with its set-up. The small one runs again
and again beside the large one, and its mean counts. Memory is also given above that of the least size, which is mostly
Python's own.
"""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.simulator_speed import MOST_FOR_TEN_TIMES, apart, judge, mean_run, run, run_beside

MIB = 2**20


def scales(scenario: Path, *, tenth: Sequence[str], least: Sequence[str], counters: Sequence[str]) -> bool:
    """`tenth` and `least` are the settings for those sizes. The `counters` show how much work was done."""
    floor = apart(run, scenario, least).memory
    full, tenths = run_beside(scenario, lambda: apart(run, scenario, tenth))
    small = mean_run(tenths)
    results = []
    for label, each in (("a tenth", small), ("full size", full)):
        work = ", ".join(f"{each.summary.counters[name]:,} {name}" for name in counters)
        cost = f"{each.seconds:.1f} s, {each.memory / MIB:.0f} MiB"
        results.append(judge(label, f"{each.summary.verdict}, {cost}, {work}", each.summary.verdict == "passed"))
    for label, ratio in (
        ("time", full.seconds / small.seconds),
        ("peak memory", full.memory / small.memory),
        ("memory above the floor", (full.memory - floor) / (small.memory - floor)),
    ):
        results.append(judge(label, f"{ratio:.1f} times (at most {MOST_FOR_TEN_TIMES})", ratio <= MOST_FOR_TEN_TIMES))
    return all(results)
