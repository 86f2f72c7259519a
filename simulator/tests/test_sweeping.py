"""Variants, explicit faults, shrinking and summaries. Jobs run in this process, or on a made-up bug."""

import json
import os
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree as Xml

import pytest
import yaml

import wireproof_reference
from wireproof_protos.errors import InputError
from wireproof_reports.sweep import Cause, FigureHeading, RunResult, SweepSummary, VariantResult
from wireproof_reports.sweep_files import write_sweep
from wireproof_reports.sweep_text import has_value_in_all, median
from wireproof_simulator.scenario.load import built_in_scenarios, load_scenario
from wireproof_simulator.sweep import job as jobs
from wireproof_simulator.sweep.case import Case
from wireproof_simulator.sweep.distributions import distribution
from wireproof_simulator.sweep.job import Finished, Job, release, run_job
from wireproof_simulator.sweep.local import ATTEMPTS, LocalWorkers
from wireproof_simulator.sweep.sweep import Plan, Sweep
from wireproof_simulator.sweep.variants import Loss, variants_of
from wireproof_simulator.sweep.workers import run_all
from wireproof_simulator.worlds.crossplane.manifests import BUILT_IN

SCENARIO = {"duration": "20m", "machines": {"count": 6, "zones": 3}, "crossplane": {"composites": 1}}
CHAOS = {"chaos": {"faults_per_hour": 90}}
BUG = Cause(name="bug", kind="safety", text="", detail="")


class Inline:
    def __init__(self, run=run_job, capacity=1):
        self._run, self._capacity = run, capacity

    def capacity(self):
        return self._capacity

    def submit(self, job):
        future = Future()
        future.set_result(self._run(job))
        return future

    def result(self, done):
        return done.result()


def ended(job, *causes):
    verdict = "failed" if causes else "passed"
    return Finished(RunResult(seed=job.seed, verdict=verdict, causes=causes, simulated_seconds=1100))


def needs_three_kinds(job):
    kinds = {fault.kind.name for fault in job.setup.faults_for(job.seed)}
    return ended(job, *[BUG] * (kinds >= {"crash", "pause", "partition"}))


@pytest.fixture
def file(tmp_path):
    def write(**keys):
        (tmp_path / "scenario.yaml").write_text(json.dumps(SCENARIO | keys))
        return str(tmp_path / "scenario.yaml")

    return write


def swept(source, workers, seeds=3, **options):
    out = Path(source).parent
    sweep = Sweep(Plan(source, variants_of(source, (), (), None), range(1, seeds + 1), out, **options))
    sweep.run(workers, id)
    sweep.shrink(workers, id)
    write_sweep(summary := sweep.summary(), out, Path(source))
    return summary


@pytest.mark.parametrize(
    "rows",
    [
        None,
        ["a,east,r", "b,west,r", "no,west,s"],
        ["3,2,1", "1,1,1", "1e3,1,2"],
        ["machine-1,zone-1,x", "é: #,zone-0,x"],
    ],
    ids=["dealt", "racks-of-one-name", "numbers-as-names", "misleading-names"],
)
def test_explicit_faults_read_back_as_exactly_those_that_chaos_drew(file, tmp_path, rows):
    (tmp_path / "machines.csv").write_text("\n".join(["name,zone,rack", *(rows or ())]))
    own = [{"at": "0.01ms", "slow": {"machine": 1}, "by": "2.5x"}]
    source = file(
        chaos={"faults_per_hour": 900}, faults=own, **{"machines": {"inventory": "machines.csv"}} if rows else {}
    )
    [variant] = variants_of(source, (), (), None)
    (folder := tmp_path / "out/failures").mkdir(parents=True)

    job = Case.of(variant, 7, None, BUG, folder).job(exact=False)

    assert job.setup.faults_for(job.seed) == variant.setup.faults_for(7)


def test_a_case_runs_as_the_seed_did_and_finds_its_files_from_a_linked_folder(file, tmp_path):
    (tmp_path / "none.yaml").write_text("{apiVersion: v1, kind: ConfigMap}")
    files = {"xr": str(BUILT_IN / "app.yaml"), "composition": str(BUILT_IN / "app-composition.yaml")}
    source = file(crossplane=files | {"composites": 1, "required_resources": "none.yaml"}, **CHAOS)
    [variant] = variants_of(source, (), (), None)
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "link").symlink_to("far/away")

    job = Case.of(variant, 3, None, BUG, tmp_path / "link").job(exact=False)

    assert run_job(job).result.trace_hash == run_job(Job(variant.setup, 3)).result.trace_hash


def test_shrinking_keeps_just_the_faults_that_matter_on_any_number_of_workers(file):
    alone, crowd = (swept(file(**CHAOS), Inline(needs_three_kinds, count)).failures for count in (1, 7))

    [failure] = alone
    faults = load_scenario(Path(file()).parent / failure.file).faults
    assert sorted(fault.kind.name for fault in faults) == ["crash", "partition", "pause"]
    assert all(len(fault.targets) == 1 and fault.at.is_integer() for fault in faults)
    assert (failure.count, failure.shrinking, alone) == (3, "finished", crowd)


def test_a_stubborn_seed_gives_way_to_one_that_shrinks_further(file):
    source = file(**CHAOS)
    easy = max((1, 2, 3), key=lambda seed: len(load_scenario(source).faults_for(seed)))

    def bug(job):
        return ended(job, *[BUG] * (len(job.setup.faults_for(job.seed)) >= (1 if job.seed == easy else 6)))

    [failure] = swept(source, Inline(bug)).failures

    assert (failure.seed, failure.faults, failure.file) == (easy, 1, f"failures/{easy}.yaml")


@pytest.mark.parametrize("runs", [0, 4])
def test_a_search_that_runs_out_still_saves_a_failing_file(file, tmp_path, runs):
    [failure] = swept(file(**CHAOS), Inline(needs_three_kinds, 3), shrink_runs=runs).failures

    assert (failure.shrinking, failure.shrink_runs) == ("out-of-runs", runs)
    assert needs_three_kinds(Job(load_scenario(tmp_path / failure.file), failure.seed)).result.causes


def test_two_causes_of_one_seed_get_a_file_each_and_a_flaky_one_is_called_so(file):
    flaky = BUG.model_copy(update={"name": "flaky"})

    summary = swept(file(**CHAOS), Inline(lambda job: ended(job, BUG, *[flaky] * bool(job.setup.scenario.chaos))), 1)

    found = [(each.file, each.shrinking) for each in summary.failures]
    assert found == [("failures/1.yaml", "finished"), ("failures/1-2.yaml", "not-reproduced")]


@pytest.mark.parametrize(
    ("defect", "invariant"),
    [("joint-single-majority", "both-majorities"), ("trusts-stale-epoch", "epochs-never-go-back")],
)
@pytest.mark.thorough
def test_chaos_finds_a_prophet_defect_and_shrinks_it_to_a_few_faults(tmp_path, defect, invariant):
    (source := tmp_path / "chaos.yaml").write_text(built_in_scenarios()["chaos"].read_text())

    [failure] = swept(str(source), Inline(), 4, defect=defect).failures

    saved = load_scenario(tmp_path / failure.file)
    assert (failure.cause.name, len(saved.faults) <= 5) == (invariant, True)
    assert run_job(Job(saved, saved.scenario.seed, saved.scenario.defect)).result.causes == [failure.cause]
    assert run_job(Job(saved, saved.scenario.seed)).result.verdict == "passed"


def test_a_broken_limit_is_shrunk_in_its_faults_alone(file):
    outage = {"at": "1s", "crash": {"service": "crossplane"}, "for": "5m"}
    source = file(faults=[outage], limits={"time_to_ready_max": {"max": "290s"}}, crossplane={"composites": 2}, **CHAOS)

    [failure] = swept(source, Inline(), 1).failures

    saved = yaml.safe_load(failure.scenario)
    assert (failure.cause.kind, saved["crossplane"], saved["duration"]) == ("limit", {"composites": 2}, "20m")
    assert saved["faults"] == [outage | {"for": "300s"}]


def test_an_outcome_that_is_too_good_is_not_shrunk(file):
    source = file(expect="unavailable", faults=[{"at": "1m", "disk_full": {"zone": 0}}])

    [failure] = swept(source, Inline(), 1).failures

    assert (failure.cause.name, failure.faults) == ("outcome repaired", 1)


def test_a_fault_of_the_simulator_is_neither_a_pass_nor_a_failure(file, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "simulate", lambda *_, **__: {}["<b>"])

    summary = swept(file(), Inline(), 2)

    assert (summary.verdict, summary.failures[0].cause.name) == ("incomplete", "KeyError in test_sweeping.py:<lambda>")
    assert Xml.parse(tmp_path / "junit.xml").getroot().get("errors") == "2"
    assert "<b>" not in (tmp_path / "report.html").read_text()


def test_a_worker_of_another_release_stops_the_sweep(file):
    with pytest.raises(InputError, match="Install the same everywhere"):
        swept(file(), Inline(lambda job: run_job(replace(job, release="0.0.0"))))


def test_a_failure_file_that_is_swept_is_neither_cleared_nor_overwritten(file, tmp_path):
    [failure] = swept(file(), Inline(lambda job: ended(job, BUG)), 1, defect="never-ready").failures
    saved = tmp_path / failure.file
    sweep = Sweep(Plan(str(saved), variants_of(str(saved), (), (), None), range(1, 2), tmp_path))

    sweep.run(Inline(), id)
    write_sweep(sweep.summary(), tmp_path, saved)

    assert "Fails with bug" in saved.read_text()
    assert [(each.file, each.cause.name) for each in sweep.summary().failures] == [
        ("failures/1-2.yaml", "composites-ready")
    ]


class EndsItsReader:
    def __reduce__(self):
        return os._exit, (9,)


def test_a_job_that_ends_every_worker_is_given_up_and_the_next_one_runs(file):
    setup = load_scenario(file())

    with closing(LocalWorkers(1)) as workers:
        results = dict(run_all(workers, enumerate([Job(EndsItsReader(), 1), Job(setup, 2)])))

    assert (results[0].result.verdict, results[1].result.verdict, workers.lost()) == ("lost", "passed", ATTEMPTS)


def test_vary_crosses_its_options_and_splits_only_at_outer_commas(file):
    varied = ["crossplane={composites: 2, workers: 3}, {mode: polling}", "name='a,b',c"]

    variants = variants_of(file(), (), varied, None)

    found = [(each.setup.sections["crossplane"].workers, each.setup.scenario.name) for each in variants]
    assert found == [(3, "a,b"), (3, "c"), (100, "a,b"), (100, "c")]


def test_each_adds_a_lasting_crash_or_moves_the_scenarios_own(file):
    source = file(faults=[{"at": "5m", "crash": {"zone": 1}, "for": "1m"}])

    def crashes(loss):
        variants = variants_of(source, (), (), loss)
        return [[(each.scope, *each.targets, each.at, each.lasts) for each in v.setup.faults] for v in variants]

    assert crashes(Loss("zone")) == [[("zone", zone, 300, 60)] for zone in range(3)]
    assert crashes(Loss("zone", at=0, lasts=9))[2] == [("zone", 2, 0, 9)]
    assert crashes(Loss("rack"))[2] == [("zone", 1, 300, 60), ("rack", 2, 120, float("inf"))]


X = FigureHeading(name="x", label="X", unit="seconds")


def test_a_time_that_never_came_ranks_last():
    runs = [RunResult(seed=seed, verdict="passed", figures={"x": 60 if seed == 4 else None}) for seed in range(10)]

    found = distribution(X, runs)

    assert (found.min, found.min_seed, found.median, found.max, found.mean) == (60, 4, None, None, None)
    variant = VariantResult(label="", command="", verdicts={"passed": 10}, outcomes={}, distributions={"x": found})
    assert median(variant, X) == "never (1 of 10 runs have a value)"


@pytest.mark.parametrize(
    ("name", "with_it", "without_it"),
    [
        ("time_to_drain", "chaos.operations_per_hour=3000", "chaos.operations_per_hour=0.001"),
        ("time_to_balance", "prophet.balance=true", "prophet.balance=false"),
        ("read_latency_p99", "faults=[]", "faults=[{at: 0s, crash: {zone: 0}, for: 30s}]"),
    ],
)
def test_a_run_in_which_something_never_began_is_not_one_in_which_it_never_ended(name, with_it, without_it):
    small = [
        *("duration=20s", "machines={count: 8, zones: 4}"),
        "prophet={shards: 4, reads: {rate: 10/s}, clients: {zones: [0]}}",
        "chaos={faults_per_hour: 0, operations: [drain]}",
    ]
    had, lacked = (run_job(Job(load_scenario("steady-state", [*small, each]), 1)) for each in (with_it, without_it))

    found = distribution(X.model_copy(update={"name": name}), [had.result, lacked.result])

    assert [each.value for each in lacked.figures if each.name == name] == [None]
    assert (found.count, found.without_value) == (1, 0)
    assert found.max == found.mean == had.result.figures[name]


def test_a_figure_that_only_some_runs_have_is_not_the_same_in_every_run():
    def has_value_throughout(*others):
        runs = [RunResult(seed=1, verdict="passed", figures={"x": 5}), *others]
        summary = SweepSummary(
            scenario="", verdict="passed", first_seed=1, seeds=2, wall_seconds=1, variants=[], runs=runs
        )
        return has_value_in_all(summary, X)

    assert not has_value_throughout(RunResult(seed=2, verdict="passed", figures={"y": 1}))
    assert has_value_throughout(RunResult(seed=2, verdict="failed", figures={"y": 1}, causes=[BUG]))
    assert has_value_throughout(RunResult(seed=2, verdict="lost"))


def test_a_drain_that_cannot_finish_counts_as_never():
    stuck = ["duration=20s", "settle=1m", "machines={count: 3}", "operations=[{at: 1s, drain: {machine: 0}}]"]

    result = run_job(Job(load_scenario("steady-state", [*stuck, "prophet={shards: 4}"]), 1)).result

    assert (result.has("time_to_drain"), result.figure("time_to_drain")) == (True, None)


def test_the_release_of_a_job_follows_the_code(monkeypatch, tmp_path):
    monkeypatch.setattr(wireproof_reference, "__path__", [str(tmp_path)])
    releases = set()
    for text in ("LIMIT = 1", "LIMIT = 2", "LIMIT = 1"):
        (tmp_path / "core.py").write_text(text)
        releases.add(release.__wrapped__())

    assert len(releases) == 2


def test_a_distribution_has_real_values_and_leaves_out_runs_that_were_cut_short():
    runs = [RunResult(seed=seed, verdict="passed", figures={"x": 101 - seed}) for seed in range(1, 101)]
    runs += [RunResult(seed=0, verdict="failed", figures={"x": 999}, causes=[BUG]), RunResult(seed=0, verdict="lost")]

    found = distribution(X, runs)

    assert (found.count, found.min, found.p5, found.median, found.p95, found.max) == (100, 1, 5, 50, 95, 100)
    assert (found.mean, found.min_seed, found.max_seed, distribution(X.model_copy(update={"name": "y"}), runs)) == (
        50.5,
        100,
        1,
        None,
    )
