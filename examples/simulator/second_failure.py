"""A simpy process that joins a run: it loses a machine, and a whole zone when the repair is half done.

python second_failure.py
"""

from wireproof import SimulationSummary, simulate
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.running import Running

CLUSTER = {
    "duration": "10m",
    "prophet.shards": 48,
    "prophet.max_down_time": "1m",
    "prophet.writes": None,
    "expect": None,
}


def second_failure(run: Running) -> Process:
    yield run.env.timeout(30)
    yield run.inflict({"crash": {"machine": 0}})
    short = run.gauges()["shards_short"]
    print(f"{run.env.now:.0f} s: {short} shards are short of a replica")

    changes = run.watch("changed")
    while run.gauges()["shards_short"] > short / 2:
        yield changes.get()
    print(f"{run.env.now:.0f} s: half of them are repaired, and zone 1 goes away")

    yield run.inflict({"partition": {"zone": 1}, "for": "45s"})
    print(f"{run.env.now:.0f} s: it is back, and {run.figures()['shards_without_quorum']:.0f} shards lost their quorum")


def main(*, exact: bool = False) -> SimulationSummary:
    return simulate("steady-state", CLUSTER, exact=exact, processes=[second_failure])


if __name__ == "__main__":
    print(main().outcome.detail)
