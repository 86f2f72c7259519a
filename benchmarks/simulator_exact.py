"""Holds the simulator's shortcuts to `--exact`, which takes none: both must give the same hash and findings."""

import sys
import time

from wireproof_simulator.scenario.load import built_in_scenarios, load_scenario
from wireproof_simulator.simulate import simulate

CHAOS_SEEDS = 50


def agrees(name: str, seed: int) -> bool:
    setup, results, seconds = load_scenario(name), [], []
    for exact in (False, True):
        started = time.process_time()
        summary = simulate(setup, seed=seed, exact=exact)
        seconds.append(time.process_time() - started)
        results.append((summary.trace_hash, summary.outcome, summary.invariants, summary.tables))
    result = "the same" if results[0] == results[1] else "DIFFERENT"
    print(f"{name}, seed {seed}: {summary.verdict}, {result}, {seconds[0]:.1f} s and {seconds[1]:.1f} s", flush=True)
    return results[0] == results[1]


def main() -> int:
    runs = [(name, 1) for name in built_in_scenarios()] + [("chaos", seed) for seed in range(2, CHAOS_SEEDS + 1)]
    return [agrees(name, seed) for name, seed in runs].count(False) > 0


if __name__ == "__main__":
    sys.exit(main())
