"""Federated rounds in the simulator."""

import numpy as np
import pytest

from wireproof_protos.errors import InputError
from wireproof_reports.simulation import SimulationSummary
from wireproof_reports.simulation_files import render_html, render_json
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.coala.defects import DEFECTS

SCENARIO = """\
duration: 10m
settle: 2m
machines: {count: 4, zones: 2}
coala:
  clients: 4
  rounds: 5
  round_timeout: 25s
  data: {size_skew: 0}
"""
SKEWED = ["coala.data.size_skew=0.3"]
OWN = """\
import numpy as np


def mean(previous, updates):
    weights = [update.weight for update in updates]
    return {name: np.average([each.tensors[name] for each in updates], 0, weights) for name in previous}


def nothing(previous, updates):
    return {}


def broken(previous, updates):
    return 1 / 0


def forgetful(previous, updates):
    pass


def flat(previous, updates):
    return {name: values.ravel() for name, values in previous.items()}


def misnamed(previous, updates):
    return {"wieght": previous["weight"]}


def wild(previous, updates):
    return {"bias": np.full_like(previous["bias"], np.nan)}
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "s.yaml").write_text(SCENARIO)
    (tmp_path / "own.py").write_text(OWN)

    def run(*assignments, **options):
        return simulate(load_scenario(tmp_path / "s.yaml", assignments), **{"seed": 1} | options)

    return run


def rounds(summary, column):
    [table] = [table for table in summary.tables if table.name == "rounds"]
    return [row[[each.name for each in table.columns].index(column)] for row in table.rows]


def figures(summary):
    return {figure.name: figure.value for figure in summary.figures}


def statuses(summary):
    return {each.name: each.status for each in summary.invariants}


def about(seconds):
    return pytest.approx(seconds, abs=0.05)


def test_the_built_in_learns_in_spite_of_everything():
    summary = simulate(load_scenario("federated"), seed=1)

    assert set(statuses(summary).values()) == {"passed"}
    assert summary.counters["fl_rounds"] == 25
    assert all(summary.counters[f"fl_{name}"] for name in ("dropouts", "uploads_delayed", "uploads_repeated"))
    accuracy = summary.charts[0]
    assert accuracy.series["accuracy"][0] < 0.2 < 0.55 < accuracy.series["accuracy"][-1]
    assert figures(summary)["fl_time_to_accuracy"] in accuracy.times
    parts = zip(
        *(rounds(summary, f"{part}_seconds") for part in ("training", "lagging", "transfer", "waiting")), strict=True
    )
    assert [sum(each) for each in parts] == pytest.approx(rounds(summary, "seconds"))


@pytest.mark.parametrize(
    ("assignments", "seconds", "counted"),
    [
        ([], 10, 4),
        (["coala.training.epochs=3"], 10, 4),
        (["coala.stragglers={share: 25%, slowdown: 2x}"], 20, 4),
        (["coala.late_uploads={share: 1, by: 4s}"], 14, 4),
        # Four models go out one after another, and each comes back as soon as it is trained.
        (["coala.model_size=125MB", "network.bandwidth=1Gbit/s"], 15, 4),
        (["nomad={}", "machines.hardware=hybrid"], 10 * 2400 / 3200, 4),
        (["nomad={}", "machines.hardware=two-socket", "coala.cores_per_client=64"], 12.75, 4),
        (["faults=[{at: 0s, crash: {machine: 0}}]"], 10, 3),
    ],
)
def test_a_round_takes_what_cores_and_network_make_it(run, assignments, seconds, counted):
    summary = run(*assignments)

    assert summary.verdict == "passed"
    assert (rounds(summary, "seconds"), rounds(summary, "counted")) == (5 * [about(seconds)], 5 * [counted])


def test_a_straggler_past_the_timeout_is_left_out_and_then_refused(run):
    summary = run("coala.stragglers={share: 25%, slowdown: 3}")

    assert rounds(summary, "seconds")[:2] == [about(25), about(10)]
    assert (rounds(summary, "counted"), rounds(summary, "refused")[:2]) == (5 * [3], [0, 1])


def test_duplicates_are_refused_and_change_nothing(run):
    plain, repeated = run(*SKEWED), run(*SKEWED, "coala.duplicate_uploads=100%")

    assert repeated.counters["fl_uploads_refused"] == 20
    assert rounds(repeated, "loss") == rounds(plain, "loss")


def test_a_dropout_costs_its_round_the_timeout(run):
    summary = run("coala.dropouts=20%", "coala.rounds=12")

    missing = [4 - count for count in rounds(summary, "counted")]
    assert sum(missing) == summary.counters["fl_dropouts"] > 0
    assert rounds(summary, "seconds") == [about(25 if count else 10) for count in missing]


def test_skewed_classes_slow_learning(run):
    even, skewed = (figures(run(*each))["fl_accuracy"] for each in ([], ["coala.data.alpha=0.02"]))

    assert skewed < even - 0.05


def test_rounds_without_an_upload_are_made_up_for(run):
    summary = run("faults=[{at: 15s, partition: {service: fl-server}, for: 1m}]")

    assert (summary.verdict, summary.outcome.kind) == ("passed", "unavailable")
    assert rounds(summary, "counted") == [4, 0, 0, 0, 4, 4, 4, 4]


def test_load_stops_with_the_round_that_is_under_way(run):
    summary = run("duration=25s", "coala.rounds=endless")

    assert (summary.verdict, summary.counters["fl_rounds"]) == ("passed", 3)


def test_a_timeout_that_no_client_can_meet_is_named(run):
    summary = run("duration=1m", "coala.local_work=1h")

    assert (summary.verdict, summary.outcome.kind) == ("failed", "not-repaired")
    assert "no upload has counted" in summary.outcome.detail
    assert statuses(summary)["aggregate-is-weighted-mean"] == "not-run"


def test_the_tracker_catches_up_and_a_server_crash_undoes_only_what_it_missed(run):
    away = "{at: 15s, crash: {service: fl-tracker}, for: 2m}"

    patient = run(f"faults=[{away}]")
    crashed = run(f"faults=[{away}, {{at: 35s, crash: {{service: fl-server}}, for: 2s}}]")

    assert (patient.verdict, patient.outcome.kind, rounds(patient, "began")[-1]) == ("passed", "repaired", about(40.08))
    assert (crashed.verdict, crashed.counters["fl_rounds_undone"]) == ("passed", 2)
    assert rounds(crashed, "task_id") == ["run-1", *5 * ["run-2"]]
    assert rounds(crashed, "counted") == [4, 0, 4, 4, 4, 4]  # The clients are still busy when the server returns.


def test_a_tracker_that_never_returns_is_not_repaired(run):
    summary = run("duration=1m", "faults=[{at: 15s, crash: {service: fl-tracker}}]")

    [failed] = [each for each in summary.invariants if each.status == "failed"]
    assert (failed.name, failed.violation_count) == ("tracker-holds-every-round", 4)


HOSTILE = [
    *SKEWED,
    *("duration=3m", "coala.rounds=endless", "coala.late_uploads={share: 15%, by: 20s}", "coala.duplicate_uploads=30%"),
    "faults=[{at: 2m, crash: {zone: [0, 1]}, for: 40s}]",
]


@pytest.mark.parametrize("defect", [None, *DEFECTS], ids=lambda defect: defect and defect.name)
def test_a_defect_trips_its_invariants(run, defect):
    aggregations = ["fedavg", "own.py:mean"] if not defect or len(defect.breaks) > 1 else ["fedavg"]

    summaries = [run(*HOSTILE, f"coala.aggregation={each}", defect=defect and defect.name) for each in aggregations]

    failed = tuple(each.name for summary in summaries for each in summary.invariants if each.status == "failed")
    assert failed == (defect.breaks if defect else ())


def test_every_invariant_has_a_defect(run):
    assert {name for defect in DEFECTS for name in defect.breaks} == set(statuses(run("coala.aggregation=median")))


def test_an_own_function_is_judged_in_place_of_the_mean(run):
    plain, mean, nothing = (
        run(*SKEWED, f"coala.aggregation={each}") for each in ("FedAvg", "own.py:mean", "own.py:nothing")
    )

    assert rounds(mean, "loss") == pytest.approx(rounds(plain, "loss"), rel=1e-5)
    assert len(set(rounds(nothing, "loss"))) == 1
    assert figures(mean)["fl_distance_from_mean"] < 1e-6 < 0.01 < figures(nothing)["fl_distance_from_mean"]
    assert [(each.name, each.status, each.note) for each in nothing.invariants[:2]] == [
        ("aggregate-is-weighted-mean", "not-run", "own.py:nothing takes the place of the mean"),
        ("aggregate-is-functions-result", "passed", ""),
    ]


@pytest.mark.parametrize("name", ["equal", "median", "wireproof_reference.coala.server.aggregation:median"])
def test_other_aggregations_pass_and_differ(run, name):
    summary = run(*SKEWED, f"coala.aggregation={name}")

    assert summary.verdict == "passed"
    assert rounds(summary, "loss") != rounds(run(*SKEWED), "loss")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own.py:broken", "own.py:broken raised ZeroDivisionError at line 14: division by zero."),
        ("own.py:forgetful", "returned NoneType. Return a dict"),
        ("own.py:flat", "returned the shape (320,) for weight, and not (10, 32)."),
        ("own.py:misnamed", "returned the tensor 'wieght', but the model has weight, bias."),
        ("own.py:wild", "returned NaN or infinity in bias."),
        ("own.py:absent", "does not exist. Define absent(previous, updates) there."),
        ("other.py:mean", "there is no file"),
        ("no_such_module:mean", "cannot be loaded: ModuleNotFoundError"),
        ("medain", "Did you mean median?"),
    ],
)
def test_a_mistake_in_an_own_function_is_named(run, name, message):
    with pytest.raises(InputError, match=r"coala\.aggregation") as refused:
        run(f"coala.aggregation={name}")

    assert message in str(refused.value)


def test_own_data_is_dealt_out_or_taken_as_it_is_partitioned(run, tmp_path):
    x = np.random.default_rng(0).standard_normal((400, 2, 3))
    y = (x[:, 0, 0] > x[:, 1, 2]).astype(int)
    arrays = {"x_train": x[:300], "y_train": y[:300], "x_test": x[300:], "y_test": y[300:]}
    np.savez(tmp_path / "whole.npz", **arrays)
    np.savez(tmp_path / "parts.npz", **{f"{name}/{key}": each for name in "ab" for key, each in arrays.items()})

    dealt = run("coala.data={file: whole.npz}", "coala.training={hidden: 8, optimizer: Adam, learning_rate: 0.05}")
    given = run("coala.data={file: parts.npz}", "coala.clients=2")

    assert (rounds(dealt, "samples")[0], rounds(given, "samples")[0]) == (300, 600)
    assert min(figures(each)["fl_accuracy"] for each in (dealt, given)) > 0.85
    with pytest.raises(InputError, match=r"s\.yaml:5: coala\.clients: parts\.npz has 2 partitions"):
        run("coala.data={file: parts.npz}")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_training_that_diverges_is_reported_and_not_blamed_on_the_server(run):
    summary = run(
        "duration=1m", "coala.training={hidden: [64, 64, 64], learning_rate: 1000, momentum: 0.9, epochs: 20}"
    )

    assert summary.outcome.kind == "not-repaired"
    assert "NaN or infinity" in summary.outcome.detail
    assert SimulationSummary.model_validate_json(render_json(summary)) == summary
    assert "NaN or infinity" in render_html(summary)


def test_rounds_go_on_while_the_run_settles_and_fail_it_if_they_do_not_fit(run):
    late, cut = run("duration=25s"), run("duration=25s", "coala.rounds=100", "settle=50s")

    assert (late.verdict, late.counters["fl_rounds"]) == ("passed", 5)
    assert (cut.verdict, cut.outcome.kind) == ("failed", "not-repaired")
    assert "only 7 of 100 rounds are done" in cut.outcome.detail


def test_a_send_that_has_timed_out_frees_the_link(run):
    """Ten models take 80 s of the server's link. The fifth is there after 40 s, and back after 58 s."""
    crowded = ["machines.count=10", "coala.clients=10", "coala.round_timeout=60s", "coala.model_size=100MB"]

    assert rounds(run(*crowded, "network.bandwidth=100Mbps"), "counted") == [5] * 5


def test_a_paused_client_gets_no_further_with_its_training(run):
    assert rounds(run("faults=[{at: 2s, pause: {machine: 0}, for: 5s}]"), "seconds")[:2] == [about(15), about(10)]
