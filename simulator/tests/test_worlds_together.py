"""Worlds on the same machines, clock and faults; and the limits that a scenario sets on their figures."""

import pickle
from pathlib import Path

import pytest

from wireproof_protos.errors import InputError
from wireproof_simulator.scenario.defects import all_defects
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate

SMALL = Path(__file__).with_name("samples") / "scenario-1.yaml"
TASKS_AND_ROUNDS = ["prophet=", "crossplane=", "limits="]


def figures(summary):
    return {figure.name: figure.value for figure in summary.figures}


@pytest.fixture(scope="module")
def together():
    return simulate(load_scenario(SMALL), seed=1)


def test_one_fault_hits_every_world_and_an_edit_adds_stores(together):
    assert together.verdict == "passed"
    assert [world.name for world in together.worlds] == ["nomad", "prophet", "coala", "crossplane"]
    [placement] = [table for table in together.tables if table.name == "placement"]
    starts = {row[0]: row[1] for row in placement.rows}
    # Each kind started more often than it has tasks: 4 stores and 2 more, 6 clients, 2 replicas.
    assert starts["store"] > 6 < starts["client"]
    assert starts["function"] > 2
    assert together.counters["elections"] > 0 < together.counters["replicas_added"]
    assert figures(together)["fl_participation"] < 1


def test_names_are_unique_across_worlds_and_every_invariant_has_a_defect(together):
    invariants = [each.name for each in together.invariants if each.kind != "limit"]

    assert len(figures(together)) == len(together.figures)
    assert len(set(invariants)) == len(invariants)
    assert set(invariants) - {name for defect in all_defects() for name in defect.breaks} == set()


def test_an_exact_run_of_a_setup_that_travelled_has_the_same_hash(together):
    setup = pickle.loads(pickle.dumps(load_scenario(SMALL)))

    assert simulate(setup, seed=1, exact=True).trace_hash == together.trace_hash


@pytest.mark.parametrize("without", [[], ["nomad="]], ids=["with nomad", "without"])
@pytest.mark.thorough
def test_tasks_and_rounds_survive_chaos(without):
    setup = load_scenario(SMALL, [*TASKS_AND_ROUNDS, *without, "chaos={faults_per_hour: 300}", "coala.rounds=endless"])

    summaries = [simulate(setup, seed=seed) for seed in range(15)]

    assert [(each.seed, each.outcome) for each in summaries if each.verdict != "passed"] == []
    assert len({each.trace_hash for each in summaries}) == 15
    assert simulate(setup, seed=3, exact=True).trace_hash == summaries[3].trace_hash


def test_the_placement_policy_changes_the_round_time_by_what_is_put_down_to_numa():
    aware, lowest = (
        simulate(load_scenario("datacenter", [*TASKS_AND_ROUNDS, "faults=[]", "coala.rounds=6", policy]), seed=1)
        for policy in ("nomad.placement=numa-aware", "nomad.placement=lowest-core-ids")
    )

    [parts] = [table for table in lowest.tables if table.name == "round-time"]
    lost = figures(lowest)["fl_round_time"] - figures(aware)["fl_round_time"]
    assert figures(aware)["tasks_split"] == 0 < figures(lowest)["tasks_split"]
    assert 1 < lost == pytest.approx(parts.rows[1][1], abs=0.01)


def test_a_defect_needs_its_world():
    with pytest.raises(InputError, match="the defect unweighted-mean needs a scenario with a `coala` section"):
        simulate(load_scenario("numa"), defect="unweighted-mean")


def with_limit(text, *assignments, **options):
    setup = load_scenario(
        "federated", ["coala={clients: 2, rounds: 2}", "faults=[]", f"limits={{{text}}}", *assignments]
    )
    return simulate(setup, **options)


@pytest.mark.parametrize(
    ("limit", "verdict", "status"),
    [
        ("fl_round_time: {max: 1 MIN}", "passed", "passed"),
        ("fl_round_time: {max: 5s}", "failed", "failed"),
        ("fl_round_time: {min: 20s, max: 30s}", "failed", "failed"),
        ("fl_rounds: {min: 2, max: 2}", "passed", "passed"),
        ("fl_rounds: {max: 0}", "failed", "failed"),
        ("fl_participation: {min: 100%}", "passed", "passed"),
        ("fl_accuracy: {min: 0.99}", "failed", "failed"),
        ("fl_time_to_accuracy: {max: 1h}", "failed", "failed"),
        ("fl_time_to_accuracy: {max: 1h, optional: true}", "passed", "not-run"),
    ],
)
def test_a_limit_gates_the_run(limit, verdict, status):
    summary = with_limit(limit, "coala.target_accuracy=99%")

    assert (summary.verdict, summary.invariants[-1].kind, summary.invariants[-1].status) == (verdict, "limit", status)


def test_a_limit_is_not_judged_on_a_run_cut_short_nor_excused_by_expect():
    cut_short = with_limit("fl_rounds: {max: 9}", defect="unweighted-mean")
    expected = with_limit(
        "fl_rounds: {min: 1}", "duration=1m", "settle=1m", "coala.local_work=1h", "expect=not-repaired"
    )

    assert (cut_short.invariants[-1].status, expected.invariants[-1].status) == ("not-run", "failed")
    assert expected.verdict == "failed"


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        (
            "fl_acuracy: {min: 5%}",
            "--set limits.fl_acuracy: this scenario has no such figure. Did you mean fl_accuracy?",
        ),
        ("fl_accuracy: 80%", "give `max`, `min` or both"),
        ("fl_accuracy: {optional: true}", "give `max`, `min` or both"),
        ("fl_accuracy: {minimum: 80%}", "unknown key"),
        ("fl_accuracy: {min: 80}", "min: '80' is more than the whole."),
        ("fl_round_time: {max: 60}", "max: '60' has no unit"),
        ("fl_rounds: {max: 5m}", "max: '5m' is not a number."),
        ("fl_rounds: {min: 3, max: 2}", "nothing could pass"),
    ],
)
def test_a_mistake_in_a_limit_is_refused_before_the_run(limit, message):
    with pytest.raises(InputError) as refused:
        with_limit(limit, progress=pytest.fail)

    assert message in str(refused.value)
