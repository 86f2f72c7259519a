"""The simulator beside an empty simpy loop that has one process for each shard and one timeout for each heartbeat.

    python -m benchmarks.simulator_speed [zone-loss] [zone-loss-million] [large] [million] [restart] [exact]

Each run has a new process, for its peak memory, and is timed in CPU seconds, with its set-up. On a shared machine a
CPU second is worth more at some times than at others. So the empty loop and a tenth of the scenario take turns for as
long as the full scenario runs beside them, and their means count. The loop's set-up is not timed, it never collects
garbage, and it is scaled to the scenario's duration although the simulation goes on to settle.
"""

import argparse
import gc
import multiprocessing
import random
import resource
import statistics
import sys
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import simpy

from wireproof_reports.simulation import SimulationSummary
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.prophet.driver.rounds import INTERVAL

GIB = 2**30
SAMPLE_TIMEOUTS = 500_000
MOST_FOR_TEN_TIMES = 12

Result = TypeVar("Result")


class Goal(NamedTuple):
    scenario: str
    speed_up: float
    memory: int
    tenth: Sequence[str]
    """Settings for a tenth of the shards, and then for a tenth of the load and the other costs."""
    settings: Sequence[str] = ()


_LESS_LOAD = ("prophet.writes.rate=2MiB/s", "prophet.writes.hot_keys=5")
# Prophet takes an hour and a half to give the zone its quarter of a million leaders back.
_A_MILLION = ("prophet.shards=1000000", "settle=3h")
GOALS = {
    "zone-loss": Goal("zone-loss", 20, 2 * GIB, ("prophet.shards=20000", "machines.count=32")),
    "zone-loss-million": Goal("zone-loss", 20, 8 * GIB, ("prophet.shards=100000", "machines.count=32"), _A_MILLION),
    "large": Goal("large", 40, GIB, ("prophet.shards=10000", "machines.count=100", *_LESS_LOAD)),
    "million": Goal("million", 150, 2 * GIB, ("prophet.shards=100000", "prophet.store_limit=120", *_LESS_LOAD)),
    "restart": Goal("restart", 20, 8 * GIB, ("prophet.shards=100000", "machines.count=30")),
}


class Run(NamedTuple):
    summary: SimulationSummary
    seconds: float
    memory: int


def run(scenario: str | Path, settings: Sequence[str] = (), exact: bool = False) -> Run:
    started = time.process_time()
    summary = simulate(load_scenario(scenario, settings), seed=1, exact=exact)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(summary, time.process_time() - started, peak)


def empty_loop(shards: int) -> float:
    """Timeouts in a CPU second."""
    gc.disable()
    environment, dice = simpy.Environment(), random.Random(1)

    def shard(phase: float) -> Generator[simpy.Event, None, None]:
        yield environment.timeout(phase)
        while True:
            yield environment.timeout(INTERVAL)

    for _ in range(shards):
        environment.process(shard(dice.uniform(0, INTERVAL)))
    environment.run(until=1e-9)
    started = time.process_time()
    environment.run(until=SAMPLE_TIMEOUTS * INTERVAL / shards)
    return SAMPLE_TIMEOUTS / (time.process_time() - started)


def apart(job: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def run_beside(scenario: Path, sample: Callable[[], Result], settings: Sequence[str] = ()) -> tuple[Run, list[Result]]:
    """Takes samples for as long as the scenario runs, so that both meet the same machine."""
    with ThreadPoolExecutor(1) as pool:
        running, samples = pool.submit(apart, run, scenario, settings), [sample()]
        while not running.done():
            samples.append(sample())
    return running.result(), samples


def mean_run(runs: Sequence[Run]) -> Run:
    return runs[0]._replace(seconds=statistics.fmean(each.seconds for each in runs))


def judge(label: str, text: str, met: bool) -> bool:
    print(f"  {label:<22} {text}{'' if met else '  MISSED'}", flush=True)
    return met


def compare_with_empty_loop(name: str) -> bool:
    goal = GOALS[name]
    path, smaller = Path(__file__).with_name("scenarios") / f"{goal.scenario}.yaml", [*goal.settings, *goal.tenth]
    setup = load_scenario(path, goal.settings)
    scenario, shards = setup.scenario, setup.sections["prophet"].shards
    print(f"{name}: {shards:,} shards. {scenario.description}", flush=True)
    full, samples = run_beside(path, lambda: (apart(empty_loop, shards), apart(run, path, smaller)), goal.settings)
    rate, tenth = statistics.harmonic_mean([rate for rate, _ in samples]), mean_run([each for _, each in samples])
    fewer_shards = apart(run, path, [*goal.settings, goal.tenth[0]])
    baseline, counters = shards * scenario.duration / INTERVAL / rate, full.summary.counters
    speed_up = baseline / full.seconds
    delivered, elided = counters["heartbeats_delivered"], counters["heartbeats_elided"]
    real_time = full.summary.simulated_seconds / full.seconds
    results = [
        judge("verdict", full.summary.verdict, full.summary.verdict == tenth.summary.verdict == "passed"),
        judge("simulator", f"{full.seconds:.1f} s, {real_time:.0f} times real time", True),
        judge("heartbeats", f"{delivered:,} delivered, {elided:,} elided", True),
        judge("empty loop", f"{baseline:,.0f} s, at {rate:,.0f} timeouts a second in {len(samples)} samples", True),
        judge("speed-up", f"{speed_up:.1f} (at least {goal.speed_up})", speed_up >= goal.speed_up),
        judge("memory", f"{full.memory / GIB:.2f} GiB (at most {goal.memory // GIB})", full.memory <= goal.memory),
        _judge_growth("ten times the shards", fewer_shards, full),
        _judge_growth("ten times everything", tenth, full),
    ]
    return all(results)


def _judge_growth(label: str, small: Run, full: Run) -> bool:
    slower, larger = full.seconds / small.seconds, full.memory / small.memory
    text = f"{slower:.1f} times the time, {larger:.1f} times the memory (at most {MOST_FOR_TEN_TIMES})"
    return judge(label, text, max(slower, larger) <= MOST_FOR_TEN_TIMES)


def compare_with_exact() -> bool:
    print("exact: the built-in zone-outage", flush=True)
    elided, exact = apart(run, "zone-outage"), apart(run, "zone-outage", (), True)
    same = exact.summary.trace_hash == elided.summary.trace_hash
    judge("speed-up", f"{exact.seconds / elided.seconds:.1f} ({elided.seconds:.1f} s, {exact.seconds:.1f} s)", True)
    return judge("trace hash", "the same" if same else "different", same)


def main() -> int:
    names = [*GOALS, "exact"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(names)}. By default all.")
    parts = parser.parse_args().parts or names
    if unknown := set(parts) - set(names):
        parser.error(f"there is no part {min(unknown)}. Choose from {', '.join(names)}.")
    results = [compare_with_exact() if part == "exact" else compare_with_empty_loop(part) for part in parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
