"""Each invariant of the Prophet world can fail: a planted defect trips it."""

import pytest

from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.prophet.defects import DEFECTS
from wireproof_simulator.worlds.prophet.world import ProphetWorld

SMALL = ["duration=3m", "settle=2m", "prophet.shards=12", "chaos=", "prophet.writes.rate=2MiB/s"]
LOSE_ONE = "faults=[{at: 10s, crash: {machine: 0}}]"
PROVOKED_BY = {
    "joint-single-majority": ["chaos={faults_per_hour: 200}"],
    "votes-twice": ["network.latency.cross_zone=1.5s", "prophet.shards=60", "prophet.replicas=5", LOSE_ONE],
    "votes-for-stale-log": ["chaos={faults_per_hour: 400, longest: 30s}"],
    "never-reports-down": [LOSE_ONE],
    "takes-leadership-back": ["prophet.join=[{at: 5s, stores: 1}]", "prophet.writes.rate=0B/s"],
    "snapshot-lacks-newest-key": [LOSE_ONE, "prophet.writes.hot_keys=", "prophet.writes.rate=10KiB/s"],
    "acknowledges-before-commit": ["faults=[{at: 10s, partition: {zone: 0}, for: 1m}]", "prophet.writes.hot_keys=12"],
    "followers-serve-reads": ["faults=[{at: 10s, partition: {zone: 0}, for: 1m}]", "prophet.location_labels=[zone]"],
    "split-leaves-gap": [],
    "erases-split-parent": [],
    "never-leaves-joint": [LOSE_ONE],
    "keeps-demoted-replicas": ["prophet.join=[{at: 5s, stores: 2}]", "prophet.stores=6"],
    "trusts-stale-epoch": ["faults=[{at: 10s, pause: {machine: 0}, for: 2m}]"],
    "misses-leader-changes": ["prophet.writes.rate=0B/s", "faults=[{at: 10s, crash: {machine: 0}, for: 25s}]"],
    "reuses-ids-after-restart": ["faults=[{at: 100s, crash: {service: prophet}, for: 5s}]", "prophet.shard_size=80MiB"],
    "drops-destroying-records": [],
}


def failures(summary):
    return {invariant.name: invariant for invariant in summary.invariants if invariant.status == "failed"}


def test_every_invariant_has_a_defect():
    assert {name for each in DEFECTS for name in each.breaks} == {each.name for each in ProphetWorld.invariants}


@pytest.mark.parametrize("defect", list(DEFECTS), ids=lambda defect: defect.name)
def test_a_defect_trips_its_invariant_in_a_run_that_passes_without_it(defect):
    setup = load_scenario("chaos", [*SMALL, *PROVOKED_BY[defect.name]])
    [name] = defect.breaks

    runs = (simulate(setup, seed=seed, defect=defect.name) for seed in range(1, 30))
    broken = next(run for run in runs if name in failures(run))

    [violation, *_] = failures(broken)[name].violations
    assert broken.verdict == "failed"
    assert violation.subject.startswith("prophet" if name == "stores-at-rest" else "shard ")
    assert violation.last_events or violation.messages or name in ("fully-replicated", "stores-at-rest")
    assert simulate(setup, seed=broken.seed).verdict == "passed"
