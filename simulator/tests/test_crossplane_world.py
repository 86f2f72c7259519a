import io
import json
import os
import pickle
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

import wireproof_conformance.crossplane
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import Document
from wireproof_simulator.scenario.load import load_scenario, setup_of
from wireproof_simulator.simulate import simulate
from wireproof_simulator.worlds.crossplane.defects import DEFECTS
from wireproof_simulator.worlds.crossplane.invariants import INVARIANTS
from wireproof_simulator.worlds.crossplane.manifests import BUILT_IN

SAMPLES = Path(wireproof_conformance.crossplane.__file__).with_name("samples")
OWN_FILES = {
    "xr": str(SAMPLES / "xr.yaml"),
    "composition": str(SAMPLES / "composition.yaml"),
    "required_resources": str(SAMPLES / "required.yaml"),
    "required_schemas": str(SAMPLES / "schemas"),
    "function_credentials": str(SAMPLES / "credentials.yaml"),
    "observed_resources": str(SAMPLES / "observed.yaml"),
}
EDITS = [{"at": "2m", "set": {"spec.size": "large", "spec.buckets": 3}}, {"at": "4m", "set": {"spec.buckets": 0}}]
FUNCTION_DOWN = {"at": "59.9s", "crash": {"service": "function"}, "for": "200s"}


def scenario(crossplane=None, **keys):
    section = {"composites": 1} | (crossplane or {})
    data = {"duration": "6m", "settle": "3m", "machines": {"count": 3}, "crossplane": section} | keys
    return setup_of(Document(Path("scenario.yaml"), data))


class Ran:
    def __init__(self, setup, **options):
        trace = io.StringIO()
        self.summary = simulate(setup, trace_file=trace, **{"seed": 1} | options)
        self.counters = self.summary.counters
        self.figures = {figure.name: figure.value for figure in self.summary.figures}
        self.failed = [each.name for each in self.summary.invariants if each.status == "failed"]
        self._events = [json.loads(line) for line in trace.getvalue().splitlines()]

    def times(self, event):
        return [each["time"] for each in self._events if each["event"] == event]

    def details(self, event):
        return [each["details"][0] for each in self._events if each["event"] == event]


def composition_with(folder, change):
    composition = yaml.safe_load((BUILT_IN / "app-composition.yaml").read_text())
    change(composition["spec"]["pipeline"][0]["input"])
    (folder / "composition.yaml").write_text(yaml.safe_dump(composition))
    return {"xr": str(BUILT_IN / "app.yaml"), "composition": str(folder / "composition.yaml")}


def test_the_built_in_scenario_passes_and_shows_a_hung_replica_holding_every_worker():
    ran = Ran(load_scenario("control-plane"))

    assert (ran.summary.verdict, ran.summary.outcome.kind) == ("passed", "unavailable")
    assert ran.counters["reconciles_failed"] == 20
    charts = {chart.title: chart for chart in ran.summary.charts}
    assert max(charts["Queue depth"].series["waiting for a worker"]) == ran.figures["queue_depth_max"] == 100
    assert max(charts["Time to ready"].series["longest still waiting"]) > 120


def test_a_composite_is_ready_just_after_its_slowest_resource():
    ran = Ran(scenario())

    assert ran.summary.outcome.kind == "repaired"
    assert 0 < ran.figures["time_to_ready_max"] - max(ran.times("resource-ready")) < 0.2


def test_an_edit_creates_and_updates_and_garbage_collection_removes_only_what_it_dropped():
    ran = Ran(scenario({"edits": EDITS}))

    assert ran.summary.verdict == "passed"
    assert ran.details("resource-created") == ["bucket-0", "database", "bucket-1", "bucket-2"]
    assert ran.details("resource-updated") == ["database"]
    assert ran.details("resource-deleted") == ["bucket-0", "bucket-1", "bucket-2"]


def test_an_edit_that_comes_too_late_for_a_running_reconcile_is_no_violation():
    edits = [{"at": "2m", "set": {"spec.buckets": 0}}, {"at": "120.01s", "set": {"spec.buckets": 1}}]

    ran = Ran(scenario({"edits": edits}))

    assert ran.summary.verdict == "passed"
    assert ran.times("resource-deleted")[0] > 120.01


def test_a_new_revision_reaches_every_composite_at_once(tmp_path):
    revision = composition_with(tmp_path, lambda given: given["resources"].pop(0))["composition"]

    ran = Ran(scenario({"composites": 5, "edits": [{"at": "2m", "composition": revision}]}))

    assert ran.summary.verdict == "passed"
    assert ran.details("resource-deleted") == ["database"] * 5
    assert max(ran.times("resource-deleted")) < 121


def test_failures_back_off_from_one_second_to_thirty_and_delete_nothing():
    ran = Ran(scenario({"edits": [{"at": "1m", "set": {"spec.size": "huge"}}]}))

    # The first failure changes the status, and that event starts the second run at once.
    gaps = [round(later - earlier) for earlier, later in pairwise(ran.times("reconcile-failed"))]
    assert gaps[:8] == [0, 1, 4, 8, 16, 30, 30, 30]
    assert (ran.failed, ran.times("resource-deleted")) == (["composites-ready"], [])
    assert "fatal result: resource database" in ran.summary.outcome.detail


def test_a_function_that_is_down_holds_a_worker_until_the_deadline():
    edit = {"at": "1m", "set": {"spec.size": "large"}}

    ran = Ran(scenario({"edits": [edit]}, faults=[FUNCTION_DOWN]))

    assert ran.times("reconcile-failed") == [pytest.approx(180, abs=0.1)]
    assert ran.details("reconcile-failed") == ["step resources failed: DEADLINE_EXCEEDED"]
    assert (ran.summary.verdict, ran.figures["control_plane_outage"]) == ("passed", pytest.approx(200))


def test_a_paused_control_plane_that_wakes_to_a_deadline_and_a_later_answer_fails_the_reconcile():
    edit = {"at": "1m", "set": {"spec.size": "large"}}
    faults = [
        {"at": "59.9s", "pause": {"service": "function"}, "for": "125s"},
        {"at": "170s", "pause": {"service": "crossplane"}, "for": "30s"},
    ]

    ran = Ran(scenario({"edits": [edit]}, faults=faults))

    assert ran.times("reconcile-failed") == [pytest.approx(200, abs=0.1)]
    assert ran.summary.verdict == "passed"


def test_the_deadline_also_covers_writes():
    ran = Ran(scenario({"write_time": "50s"}, settle="10m"))

    assert ran.details("reconcile-failed")[0] == "the deadline passed while resources were written"
    assert ran.details("resource-created") == ["bucket-0"]


@pytest.mark.parametrize(("ttl", "fewest", "most"), [(10, 327, 400), (60, 54, 67), (0, 1, 1)])
def test_the_ttl_sets_the_idle_load_and_without_one_only_the_resync_is_left(tmp_path, ttl, fewest, most):
    files = composition_with(tmp_path, lambda given: given.update(ttlSeconds=ttl))
    composition = yaml.safe_load(Path(files["composition"]).read_text())
    del composition["spec"]["pipeline"][1]
    Path(files["composition"]).write_text(yaml.safe_dump(composition))

    short, long = (Ran(scenario(files, duration=duration)).counters["reconciles"] for duration in ("2m", "62m"))

    assert fewest <= long - short <= most


def test_polling_finds_readiness_only_through_the_backoff():
    realtime, polling = (Ran(scenario({"mode": mode})) for mode in ("realtime", "polling"))

    assert polling.summary.verdict == "passed"
    assert polling.figures["time_to_ready_max"] > realtime.figures["time_to_ready_max"] + 1


def test_workers_and_function_cores_each_bound_the_throughput():
    def longest_wait(**keys):
        return Ran(scenario({"composites": 12, "function_work": "1s"} | keys, duration="1s")).figures

    few_workers = longest_wait(workers=2, function_cores=12)
    few_cores, plenty = longest_wait(function_cores=1), longest_wait(function_cores=12)

    assert few_workers["queue_depth_max"] == 10
    assert plenty["queue_depth_max"] == few_cores["queue_depth_max"] == 0
    assert few_cores["time_to_ready_median"] > plenty["time_to_ready_median"] + 20


def test_a_feedback_loop_opens_the_circuit_breaker():
    ran = Ran(scenario(duration="4m", settle="0s"), defect="counts-reconciles")

    [opened] = ran.times("breaker-opened")
    assert 0 < len([time for time in ran.times("resource-updated") if time > opened + 1]) < 20


def test_a_restarted_control_plane_picks_up_the_edits_that_it_missed():
    crash = {"at": "100s", "crash": {"service": "crossplane"}, "for": "1m"}

    ran = Ran(scenario({"edits": EDITS[:1]}, faults=[crash]))

    assert ran.summary.verdict == "passed"
    assert ran.times("resource-updated") == [pytest.approx(160, abs=0.2)]


def test_the_users_own_files_run_with_their_look_ups_also_after_pickling():
    setup = scenario(OWN_FILES | {"composites": 2})

    ran = Ran(pickle.loads(pickle.dumps(setup)))

    assert ran.summary.verdict == "passed"
    assert ran.counters["reconciles_replayed"] > 0
    assert ran.summary.trace_hash == Ran(setup, exact=True).summary.trace_hash


@pytest.mark.parametrize("defect", list(DEFECTS), ids=lambda defect: defect.name)
def test_each_defect_trips_its_invariant(defect):
    two_deadlines = FUNCTION_DOWN | {"at": "3m", "for": "6m"}
    edits = [{"at": "1m", "set": {"spec.size": "huge"}}, {"at": "2m", "set": {"spec.size": "small", "spec.buckets": 0}}]
    setup = scenario({"edits": edits}, faults=[two_deadlines])

    assert Ran(setup).failed == []
    assert Ran(setup, defect=defect.name).failed == list(defect.breaks)


def test_every_invariant_has_a_defect():
    assert {name for defect in DEFECTS for name in defect.breaks} == {each.name for each in INVARIANTS}


@pytest.mark.parametrize("seed", range(1, 9))
def test_chaos_passes_and_replaying_idle_runs_changes_nothing(seed):
    section = {"composites": 3, "workers": 2, "function_replicas": 2, "function_work": "2s", "edits": EDITS}
    section["mode"] = "polling" if seed % 4 == 0 else "realtime"
    setup = scenario(section, duration="12m", settle="15m", chaos={"faults_per_hour": 60, "longest": "3m"})

    usual, exact = Ran(setup, seed=seed), Ran(setup, seed=seed, exact=True)

    assert usual.summary.verdict == "passed"
    assert usual.counters.pop("reconciles_replayed") > 0
    assert (usual.summary.trace_hash, usual.counters) == (exact.summary.trace_hash, exact.counters)


def test_the_hash_is_the_same_in_another_process(tmp_path):
    data = {"duration": "6m", "machines": {"count": 3}, "crossplane": {"edits": EDITS}, "chaos": {}}
    (path := tmp_path / "scenario.yaml").write_text(json.dumps(data))
    program = (
        "from wireproof_simulator.scenario.load import load_scenario;"
        "from wireproof_simulator.simulate import simulate;"
        f"print(simulate(load_scenario({str(path)!r}), seed=1).trace_hash)"
    )

    there = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True
    )

    assert there.strip() == Ran(load_scenario(path)).summary.trace_hash


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"xr": OWN_FILES["xr"]}, "crossplane.xr: an XR needs its Composition"),
        ({"composition": OWN_FILES["composition"]}, "needs an XR to copy"),
        (OWN_FILES | {"xr": "absent.yaml"}, "crossplane.xr: there is no file absent.yaml"),
        (OWN_FILES | {"required_resources": []}, "fails even without faults: .* nothing matches the source settings"),
        ({"create_over": "7m"}, "longer than `duration`"),
        ({"edits": [{"at": "1m"}]}, "give `set` or `composition`"),
        ({"edits": EDITS[::-1]}, r"edits\[1\].at: list the entries in order"),
        ({"edits": [{"at": "6m", "set": {"spec.a": 1}}]}, "before `duration` is over"),
        ({"edits": [{"at": "1m", "set": {"size": 1}}]}, "only fields under spec"),
        ({"edits": [{"at": "1m", "set": {"spec.size.a": 1}}]}, "spec.size is not an object"),
        ({"edits": [{"at": "1m", "set": {"spec.a": float("nan")}}]}, "JSON has no such number"),
        ({"scale_stores": [{"at": "1m", "to": 3}]}, "needs a `prophet` section"),
    ],
)
def test_a_section_that_cannot_run_is_refused(section, message):
    with pytest.raises(InputError, match=message):
        scenario(section)


def test_stores_cannot_be_scaled_down():
    with pytest.raises(InputError, match="there are 3 stores by then"):
        scenario({"scale_stores": [{"at": "1m", "to": 2}]}, prophet={"stores": 3})


def test_input_for_another_function_is_refused(tmp_path):
    files = composition_with(tmp_path, lambda given: given.update(kind="GoTemplate"))

    with pytest.raises(InputError, match=r"cannot read that of resources: input.kind"):
        scenario(files)


def test_a_readiness_check_on_a_made_up_status_asks_for_a_real_one(tmp_path):
    check = {"type": "MatchString", "fieldPath": "status.state", "matchString": "online"}
    files = composition_with(tmp_path, lambda given: given["resources"][0].update(readinessChecks=[check]))
    metadata = {"annotations": {"crossplane.io/composition-resource-name": "database"}}
    sample = {
        "apiVersion": "sql.example.org/v1",
        "kind": "Database",
        "metadata": metadata,
        "status": {"state": "online"},
    }
    (observed := tmp_path / "observed.yaml").write_text(json.dumps(sample))

    with pytest.raises(InputError, match=r"never be ready: database is not ready.*observed_resources"):
        scenario(files)
    assert Ran(scenario(files | {"observed_resources": str(observed)})).summary.verdict == "passed"


def test_an_edit_of_one_composite_adds_stores_which_wait_for_their_machines_and_then_get_replicas():
    setup = scenario(
        {"scale_stores": [{"at": "1m", "to": 5}]},
        machines={"count": 5},
        prophet={"stores": 3, "shards": 30},
        faults=[{"at": "50s", "crash": {"machine": 4}, "for": "40s"}],
        duration="4m",
    )

    ran = Ran(setup)

    assert ran.summary.verdict == "passed"
    assert [key for key in ran.details("resource-created") if key.startswith("store")] == ["store-3", "store-4"]
    assert 30 < ran.figures["time_to_add_stores"] < 32
    assert ran.counters["replicas_added"] > 20
