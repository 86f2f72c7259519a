"""A whole project against small functions: one report, one baseline, and one result for each requirement."""

import json
import os
import shutil
import signal
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from conformance.tests.crossplane_functions import obedient, serving, write_example
from wireproof_conformance.crossplane.suite import SUITE
from wireproof_conformance.engine.running.project import check_project
from wireproof_conformance.engine.running.project_file import load_project
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.crossplane import RESOURCE_NAME_ANNOTATION
from wireproof_protos.errors import InputError
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import from_struct
from wireproof_reports.files import load_report

FEW = ["XFN-RPC-001", "XFN-TTL-001", "XFN-RES-004"]
BASELINE = Path("wireproof-baseline.yaml")


@pytest.fixture(scope="module")
def address():
    with serving(obedient) as address:
        yield address


@pytest.fixture
def run(tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    write_example(Path("example/a"))
    write_example(Path("example/b"), does="drop-ttl")

    def run(project=None, chosen=(), **overrides):
        usual = {"suite": "crossplane", "address": address, "only": FEW, "level": "should", "cases": ["example/*"]}
        Path("wireproof.yaml").write_text(yaml.safe_dump(usual | (project or {})))
        return check_project(load_project(Path("wireproof.yaml")), overrides, cases=chosen)

    return run


def problems(report):
    return [(problem.key, problem.kind) for problem in report.gate.problems]


def statuses(result):
    return {part.case: part.status for part in result.parts}


def checked():
    return {json.loads(line)["check"] for line in Path("wireproof-report/transcript.jsonl").read_text().splitlines()}


def test_each_requirement_has_one_result_that_holds_its_cases(run):
    report = run()

    assert [result.id for result in report.results] == [requirement.id for requirement in SUITE.requirements]
    assert statuses(report["XFN-TTL-001"]) == {"example/a": "passed", "example/b": "failed"}
    assert (report["XFN-TTL-001"].status, problems(report)) == ("failed", [("XFN-TTL-001@example/b", "failure")])
    assert report["XFN-TTL-001"].failure.saved_as == "wireproof-report/failures/XFN-TTL-001@example+b.json"
    assert load_report(Path("wireproof-report")) == report
    failing = ElementTree.parse("wireproof-report/junit.xml").findall(".//failure/..")
    assert [case.get("name").split()[0] for case in failing] == ["XFN-TTL-001@example/b"]


def test_what_does_not_depend_on_the_case_runs_once_and_still_blocks(run):
    report = run({"only": ["XFN-ROB-001", "XFN-OPS-001"], "disposable": True})

    assert statuses(report["XFN-ROB-001"]) == {"": "passed"}
    assert "XFN-ROB-001@example/b" not in checked() >= {"XFN-ROB-001@example/a", "XFN-OPS-001@example/b"}

    report = run({"address": None, "reference": True, "defect": "v1-not-found"})

    assert [(part.status, part.blocked_by) for part in report["XFN-TTL-001"].cases] == [("not-run", "XFN-RPC-001")] * 2


def test_the_baseline_goes_by_requirement_and_case(run):
    assert problems(run(update_baseline=True)) == []
    written = yaml.safe_load(BASELINE.read_text())
    assert list(written["known_failures"]) == ["XFN-TTL-001@example/b"]
    assert {"XFN-RPC-001", "XFN-TTL-001@example/a"} < set(written["passed"])
    assert problems(run()) == []

    write_example(Path("example/a"), does="drop-ttl")
    write_example(Path("example/b"))
    assert problems(run()) == [("XFN-TTL-001@example/a", "failure"), ("XFN-TTL-001@example/b", "fixed")]

    shutil.rmtree("example/a")
    assert ("XFN-RES-004@example/a", "unknown-id") in problems(run())


def test_an_update_keeps_reasons_through_a_partial_run_and_a_renamed_case(run):
    run(update_baseline=True)
    written = yaml.safe_load(BASELINE.read_text())
    written["known_failures"]["XFN-TTL-001@example/b"]["reason"] = "Ours."
    BASELINE.write_text(yaml.safe_dump(written))

    alone = run(chosen=["example/a"], update_baseline=True)
    assert (problems(alone), alone.notes[0][:25]) == ([], "--case chose 1 of 2 cases")
    assert problems(run(only=["XFN-RPC-001"], update_baseline=True)) == []
    assert yaml.safe_load(BASELINE.read_text()) == written

    Path("example/b").rename("example/c")
    assert run(update_baseline=True).gate.excused == {"XFN-TTL-001@example/c": "Known failure: Ours."}


def test_one_entry_can_stand_for_every_case(run):
    BASELINE.write_text("suite: crossplane\nknown_failures: {XFN-TTL-001: The SDK.}")

    assert problems(run()) == problems(run(chosen=["example/a"], update_baseline=True)) == []
    assert problems(run(update_baseline=True)) == []
    assert list(yaml.safe_load(BASELINE.read_text())["known_failures"]) == ["XFN-TTL-001"]
    write_example(Path("example/a"), does="drop-ttl")
    assert problems(run()) == [("XFN-TTL-001@example/a", "failure")]


def test_skipping_in_the_file_loses_coverage_until_the_baseline_is_updated(run):
    run(update_baseline=True)
    skipping = {"cases": ["example/*", {"case": "example/a", "skip": "XFN-TTL-001"}]}

    assert problems(run(skipping)) == [("XFN-TTL-001@example/a", "lost-coverage")]
    assert problems(run(skipping, update_baseline=True)) == problems(run(skipping)) == []


def test_a_refused_case_is_a_gap_unless_it_is_meant(run):
    write_example(Path("example/b"), does="refuse")

    def outcome(**declared):
        only = ["XFN-RES-004", "XFN-CNV-002"]
        report = run({"only": only, "cases": ["example/*", {"case": "example/b", **declared}]})
        return [report[id_].status for id_ in only]

    assert outcome() == ["failed", "not-run"]
    assert outcome(expect_fatal=True, fatal_message="such size") == ["passed", "passed"]
    assert outcome(expect_fatal=True, fatal_message="region") == ["failed", "not-run"]
    write_example(Path("example/b"))
    assert outcome(expect_fatal=True)[0] == "failed"


def test_an_operation_and_a_composition_make_up_for_each_other(run):
    operation = {"kind": "Operation", "spec": {"pipeline": [{"step": "one", "functionRef": {"name": "fn"}}]}}
    Path("operation.yaml").write_text(yaml.safe_dump(operation))
    only = {"only": ["XFN-OPS-002", "XFN-CNV-002"]}

    assert run(only)["XFN-OPS-002"].status == "not-run"
    both = run(only | {"cases": ["example/a", "operation.yaml"]})
    assert statuses(both["XFN-OPS-002"]) == {"example/a": "unsupported", "operation": "passed"}
    assert statuses(both["XFN-CNV-002"]) == {"example/a": "passed", "operation": "unsupported"}


def test_connection_details_arrive_once_their_resource_is_ready_and_reach_no_file(run):
    seen = set()

    def function(request, response):
        obedient(request, response)
        thing = request.observed.resources.get("thing")
        details = dict(thing.connection_details) if thing else {}
        ready = bool(thing) and '"True"' in json.dumps(from_struct(thing.resource))
        seen.add((ready, details.get("password"), request.observed.composite.connection_details.get("host")))
        if details:
            response.results.add(severity=pb.SEVERITY_UNSPECIFIED, message=details["password"].decode())

    def secret(key, **values):
        return {
            "kind": "Secret",
            "metadata": {"name": "s", "annotations": {RESOURCE_NAME_ANNOTATION: key}},
            "stringData": values,
        }

    secrets = [secret("thing", password="correct horse", pin="@#"), secret("", host="db.example"), secret("thnig")]
    Path("example/a/connection-details.yaml").write_text(yaml.safe_dump_all(secrets))
    with serving(function) as address:
        report = run({"address": address, "only": ["XFN-RES-001"], "cases": ["example/a"]}, update_baseline=True)

    assert {(True, b"correct horse", b"db.example"), (False, None, None)} <= seen
    assert report["XFN-RES-001"].status == "failed"
    assert "No resource named thnig" in report.notes[0]
    written = [BASELINE, *Path("wireproof-report").rglob("*.*")]
    assert [file for file in written if "horse" in file.read_text() or "@#" in file.read_text()] == []


def test_a_secret_of_one_case_is_masked_in_the_others(run):
    write_example(Path("example/b"), secret="told-in-case-b")

    def function(request, response):
        response.results.add(severity=pb.SEVERITY_UNSPECIFIED, message="last time it was told-in-case-b")

    with serving(function) as address:
        report = run({"address": address, "only": ["XFN-RES-001"]})

    assert "last time it was [redacted]" in report["XFN-RES-001"].cases[0].message


def test_a_target_that_cannot_be_reached_costs_neither_the_report_nor_the_baseline(run, address):
    targets = {"here": {"address": address}, "gone": {"address": str(free_address()), "wait": 0.1}}

    report = run({"address": None, "targets": targets}, update_baseline=True)

    assert statuses(report["XFN-RPC-001"]) == {"gone": "not-run", "here": "passed"}
    assert report["XFN-RPC-001"].status == "not-run"
    assert problems(report) == [("@gone/example/a", "could-not-run"), ("XFN-TTL-001@here/example/b", "failure")]
    assert not BASELINE.exists()
    with pytest.raises(InputError, match="gone/example/a: cannot connect"):
        run({"address": None, "targets": targets}, chosen=["gone"])
    assert [path for path in Path("wireproof-report").rglob("[!.]*") if path.is_file()] == []


def test_a_bad_file_of_the_last_case_is_found_before_anything_starts(run):
    Path("example/b/observed.yaml").write_text("kind: [")

    with pytest.raises(InputError, match=r"wireproof.yaml:\d+: cases\[0\]: in example/b: example/b/observed.yaml:2"):
        run({"address": None, "exec": "touch started {address}"})
    assert not Path("started").exists()


def test_an_interrupt_ends_the_whole_project_with_a_report(run):
    write_example(Path("example/c"))
    main, once = threading.get_ident(), threading.Semaphore()

    def function(request, response):
        if from_struct(request.input).get("does") and once.acquire(blocking=False):
            signal.pthread_kill(main, signal.SIGINT)

    with serving(function) as address:
        report = run({"address": address}, update_baseline=True)

    assert [part.status for part in report["XFN-TTL-001"].cases] == ["passed", "not-run", "not-run"]
    assert (problems(report), BASELINE.exists()) == ([("", "interrupted")], False)


def test_a_folder_may_have_any_name(run):
    for name in ("zoë: [1] #x@y", os.fsdecode(b"caf\xe9"), "a+b", "a b"):
        write_example(Path("example", name), does="drop-ttl")

    run(update_baseline=True)
    report = run()

    assert (problems(report), len(report.gate.excused)) == ([], 5)
    assert len(list(Path("wireproof-report/failures").iterdir())) == 5


def test_paths_are_relative_to_the_project_file(run, tmp_path, monkeypatch):
    run()
    shutil.rmtree("wireproof-report")
    monkeypatch.chdir("example")

    report = check_project(load_project(Path("..")), {"update_baseline": True})

    assert report["XFN-TTL-001"].failure.repeat.startswith("cd .. && wireproof check crossplane")
    assert Path(report["XFN-TTL-001"].failure.saved_as).exists()
    assert (tmp_path / BASELINE).exists()


def test_one_deadline_holds_for_all_cases_and_leaves_the_baseline_alone(run):
    report = run({"deadline": 1e-9}, update_baseline=True)

    assert problems(report) == [("", "out-of-time")]
    assert {part.message for part in report["XFN-RPC-001"].parts} == {"The run reached its deadline."}
    assert not BASELINE.exists()
