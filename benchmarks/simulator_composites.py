"""10,000 composites beside 1,000, which get a tenth of the workers and function replicas.

    python -m benchmarks.simulator_composites

Each run has a new process, for its peak memory, and is timed in CPU seconds, with its set-up. The small one runs before
and after, and the faster counts. Memory is also given above that of one composite, which is mostly Python's own.
"""

import sys
from pathlib import Path

from benchmarks.simulator_speed import MOST_FOR_TEN_TIMES, apart, judge, run

SCENARIO = Path(__file__).with_name("scenarios") / "composites.yaml"
TENTH = ("crossplane.composites=1000", "crossplane.workers=10", "crossplane.function_replicas=3")
MIB = 2**20


def main() -> int:
    floor = apart(run, SCENARIO, ("crossplane.composites=1",)).memory
    before, full, after = apart(run, SCENARIO, TENTH), apart(run, SCENARIO), apart(run, SCENARIO, TENTH)
    tenth = min(before, after, key=lambda each: each.seconds)
    results = []
    for label, each in (("1,000 composites", tenth), ("10,000 composites", full)):
        counters = each.summary.counters
        work = f"{counters['reconciles']:,} reconciles, {counters['reconciles_replayed']:,} of them replayed"
        cost = f"{each.seconds:.1f} s, {each.memory / MIB:.0f} MiB"
        results.append(judge(label, f"{each.summary.verdict}, {cost}, {work}", each.summary.verdict == "passed"))
    for label, ratio in (
        ("time", full.seconds / tenth.seconds),
        ("peak memory", full.memory / tenth.memory),
        ("memory above the floor", (full.memory - floor) / (tenth.memory - floor)),
    ):
        results.append(judge(label, f"{ratio:.1f} times (at most {MOST_FOR_TEN_TIMES})", ratio <= MOST_FOR_TEN_TIMES))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
