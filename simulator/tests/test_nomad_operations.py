"""Drains and restarts under Nomad, and a user's placement policy."""

from pathlib import Path

import pytest

from wireproof_protos.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "examples/simulator/placement.py"


def scenario(nomad, rest="", machines="count: 3, hardware: two-socket"):
    return f"{{duration: 1m, settle: 1m, machines: {{{machines}}}, nomad: {{{nomad}}}, {rest}}}"


def test_a_drain_moves_tasks_and_stores_alike(run):
    rest = "prophet: {shards: 4, replicas: 1}, operations: [{at: 10s, drain: {machine: 0}}]"
    drain = run(scenario("algorithm: spread, tasks: {count: 6, cores: 2}", rest))

    on_it = [each for each in drain.events("placed") if each["details"][0] == "machine-0" and "task" in each["subject"]]
    assert (drain.failed, len(drain.events("drained")), len(on_it) > 0) == ([], len(on_it), True)
    assert max(each["time"] for each in on_it) < 10
    assert (drain.summary.stores[0].replicas[-1], drain.series("Tasks", "not running")[-1]) == (0, 0)


def test_a_task_with_nowhere_to_go_runs_on_and_blocks_the_drain(run):
    stuck = run(scenario("tasks: {count: 2, cores: 4}", "operations: [{at: 10s, drain: {zone: 0}}]"))

    assert stuck.outcome.detail == "drain zone-0: 2 tasks cannot move (no machine has room for 4 cores)"
    assert (stuck.failed, stuck.counters["tasks_placed"]) == (["operations-finish"], 2)


def test_a_rolling_restart_waits_until_the_tasks_run_again(run):
    restart = run(
        scenario("tasks: {count: 6, cores: 2}", "operations: [{at: 10s, rolling_restart: {zone: 0}, down: 5s}]")
    )

    assert (restart.failed, restart.figures["time_to_restart"]) == ([], 3 * (5 + 1))


def test_the_example_splits_no_task_that_the_lowest_ids_would(run):
    ours, mine = (
        run(scenario(f"placement: '{name}', tasks: {{count: 8, cores: 5}}"))
        for name in ("lowest-core-ids", f"{EXAMPLE}:Fastest")
    )

    split = [ran.series("Cores", "tasks split over NUMA nodes")[-1] for ran in (ours, mine)]
    assert (mine.failed, split[0] > 0, split[1]) == ([], True, 0)


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ("choose(self, topology, free, count): return free", "from choose, and not 2 different ones"),
        ("choose(self, topology, free, count): return free[:1] * 2", "from choose, and not 2 different ones"),
        ("choose(self, topology, free, count): return [0, 1]", "returned 0 from choose, which is none of `free`"),
        ("choose(self, topology, free, count): return topology.cores[:2]", "which is none of `free`"),
        ("score(self, offer): return offer.machine", "from score. Return a number"),
        ("score(self, offer): return offer.colour", "raised AttributeError at line 2"),
    ],
)
def test_a_mistake_is_blamed_on_the_policy(run, method, words):
    with pytest.raises(InputError) as refusal:
        run(scenario("placement: 'm.py:P', tasks: {count: 9, cores: 2}"), {"m.py": f"class P:\n    def {method}"})

    assert str(refusal.value).startswith("nomad.placement: m.py:P ")
    assert words in str(refusal.value)
