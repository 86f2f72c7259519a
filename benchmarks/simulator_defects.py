"""Plants each defect of a hosted reference in small scenarios, and says which invariants expose it.

`python -m benchmarks.simulator_defects [GLOB...]`, where a glob such as `prophet/*` picks defects.
"""

import sys
from collections import Counter
from fnmatch import fnmatchcase
from functools import cache

from wireproof_simulator.scenario.defects import Plantable, of_references
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.sweep.job import Job, run_job

SEEDS = (1, 2)
STORES = ("duration=3m", "settle=2m", "prophet.shards=8", "chaos=", "prophet.writes.rate=1MiB/s")
FEDERATION = ("duration=4m", "settle=2m", "machines={count: 4, zones: 2}", "coala.clients=4", "coala.rounds=6")
SCENARIOS: dict[str, list[tuple[str, ...]]] = {
    "prophet": [
        (
            *("chaos", *STORES, "prophet.shard_size=80MiB"),
            "faults=[{at: 10s, crash: {machine: 0}}, {at: 100s, crash: {service: prophet}, for: 5s}]",
        ),
        ("chaos", *STORES, "prophet.writes.rate=0B/s", "faults=[{at: 10s, partition: {machine: 0}, for: 25s}]"),
        ("chaos", *STORES, "prophet.replicas=5", "faults=[{at: 10s, pause: {machine: 0}, for: 2m}]"),
        ("chaos", *STORES, "prophet.writes.rate=0B/s", "faults=[{at: 10s, pause: {machine: 0}, for: 25s}]"),
        ("chaos", *STORES, "chaos={faults_per_hour: 200, longest: 1m}"),
    ],
    "coala": [
        (
            *("federated", *FEDERATION, "coala.clients_per_round=4", "coala.round_timeout=25s"),
            *("coala.late_uploads={share: 15%, by: 20s}", "coala.duplicate_uploads=30%"),
            "faults=[{at: 30s, crash: {service: fl-tracker}, for: 20s}, {at: 90s, crash: {zone: 1}, for: 40s}]",
        )
    ],
    "crossplane": [
        (
            *("control-plane", "duration=6m", "settle=4m", "crossplane.composites=3", "crossplane.create_over=0s"),
            "crossplane.edits=[{at: 1m, set: {spec.size: huge}}, {at: 2m, set: {spec.size: large, spec.buckets: 0}}]",
            "faults=[{at: 3m, crash: {service: function}, for: 40s}]",
        )
    ],
    "nomad": [
        (
            *("numa", "duration=3m", "settle=1m", "machines={count: 3, hardware: two-socket}"),
            *("nomad={tasks: {count: 4, cores: 16}}", "faults=[{at: 1m, crash: {machine: 0}, for: 30s}]"),
        )
    ],
}


@cache
def setups(world: str) -> list[Setup]:
    loaded = [load_scenario(name, assignments) for name, *assignments in SCENARIOS[world]]
    for setup in loaded:
        for seed in SEEDS:
            sound = run_job(Job(setup, seed, exact=True))
            assert sound.result.verdict == "passed", f"{world} fails without a defect: {sound}"
    return loaded


def judge(defect: Plantable) -> tuple[str, str]:
    if not defect.part:
        return "not hosted", ""
    for seed in SEEDS:
        for setup in setups(defect.world):
            finished = run_job(Job(setup, seed, defect.full_name))
            causes = finished.result.causes
            if finished.result.verdict == "error":
                return "ERROR", finished.refusal or f"{causes[0].name}, {causes[0].detail}"
            if causes:
                return "exposed", ", ".join(cause.name for cause in causes)
    return "hidden", ""


def main(globs: list[str]) -> int:
    tally: Counter[tuple[str, str]] = Counter()
    for defect in of_references():
        if any(fnmatchcase(defect.full_name, glob) for glob in globs):
            result, detail = judge(defect)
            tally[defect.service, result] += 1
            print(f"{defect.full_name}: {result} {detail}".strip(), flush=True)
    for (service, result), count in sorted(tally.items()):
        print(f"{service}: {count} {result}")
    return any(result == "ERROR" for _, result in tally)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["*"]))
