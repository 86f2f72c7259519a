"""Saved failures: their exact inputs, their secrets, and what a file from someone else may do."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from conformance.tests.crossplane_functions import obedient, serving, write_example
from conformance.tests.toy.suite import SUITE as TOY
from wireproof_conformance.crossplane.suite import SUITE as CROSSPLANE
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.running.replay import replay
from wireproof_protos.errors import InputError
from wireproof_reports.saved_failure import SavedFailure, load_failure

HERE = Path(__file__).parent
SECRET = "tiger-lily-4711"


def toy(*faults):
    return shlex.join([sys.executable, "-S", str(HERE / "toy/server.py"), "{port}", "{dir}", *faults])


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def become_a_stranger(tmp_path, monkeypatch):
    return lambda: monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-user"))


def save(suite, requirement_id, **options):
    report = check(suite, suite.options(only=[requirement_id], **options))
    return load_failure(Path(report[requirement_id].failure.saved_as))


def status(suite, saved, *, trust=False, told=None, **given):
    tell = (told if told is not None else []).append
    return replay(suite, saved, suite.options(**given), trust=trust, tell=tell).result.status


def example(**given):
    folder = write_example(Path("example"), **given)
    credentials = {"function_credentials": [folder / "credentials.yaml"]} if "secret" in given else {}
    return {"xr": folder / "xr.yaml", "composition": folder / "composition.yaml", **credentials}


@pytest.mark.parametrize(
    ("name", "defect", "requirement_id", "generated"),
    [
        ("crossplane", "prunes-empty-values", "XFN-DES-002", True),
        ("nomad", "no-name", "NOM-INFO-008", False),
        ("prophet", "ids-from-zero", "PRO-ID-001", False),
        ("coala-tracker", "swaps-sizes", "FL-TRK-005", False),
        ("coala-client", "uploads-doubles", "FL-PAY-003", False),
        ("coala-server", "unweighted-mean", "FL-AGG-001", False),
    ],
)
def test_a_failure_of_each_suite_repeats_until_it_is_fixed(name, defect, requirement_id, generated):
    suite = load_suite(name)
    saved = save(suite, requirement_id, reference=True, defect=defect)

    again = replay(suite, saved, suite.options()).result

    assert (again.status, again.failure.counterexample) == ("failed", saved.result.failure.counterexample)
    assert (again.failure.counterexample is not None) is generated
    assert status(suite, saved, reference=True) == "passed"
    assert Path("wireproof-report/report.json").exists()


def test_the_sample_of_the_first_format_still_replays():
    saved = load_failure(HERE / "samples/failure-1.json")

    with serving(obedient) as broken, serving(lambda request, response: None) as fixed:
        assert [status(CROSSPLANE, saved, address=address) for address in (broken, fixed)] == ["failed", "passed"]


def test_the_inputs_are_those_of_the_day_and_the_counterexample_is_not_left_to_the_seed():
    with serving(obedient) as address:
        saved = save(CROSSPLANE, "XFN-TTL-001", address=address, **example(does="drop-ttl"))
        example()
        assert status(CROSSPLANE, saved) == "failed"
        assert status(CROSSPLANE, saved, composition=Path("example/composition.yaml")) == "passed"

    data = save(TOY, "TOY-KEY-002", command=toy("clamps")).model_dump()
    data["result"]["failure"]["counterexample"] = 123_456_789
    again = replay(TOY, SavedFailure(**data), TOY.options(command=toy("clamps")))
    assert again.result.failure.expected == '"123456789"'

    data["result"]["id"] = "TOY-KEY-003"
    with pytest.raises(InputError, match="does not fit the check"):
        status(TOY, SavedFailure(**data), command=toy())


def test_a_secret_is_not_saved_and_only_its_owner_sends_it_again(become_a_stranger):
    received, told = set(), []

    def function(request, response):
        if request.credentials:
            received.add(request.credentials["db"].credential_data.data["key"].decode())
        obedient(request, response)

    with serving(function) as address:
        saved = save(CROSSPLANE, "XFN-SEC-001", address=address, **example(does="leak", secret=SECRET))
        received.clear()
        assert (status(CROSSPLANE, saved), received) == ("failed", {SECRET})
        received.clear()
        become_a_stranger()
        assert (status(CROSSPLANE, saved, address=address, told=told), received) == ("failed", {"redacted-value"})

    assert told == ["The secrets of credentials.yaml were not saved, so stand-ins are sent."]
    assert [spelling for spelling in (SECRET, "dGlnZXItbGlseS00NzEx") if spelling in saved.model_dump_json()] == []


def test_a_command_runs_only_if_it_is_the_users_own_or_vouched_for(become_a_stranger, monkeypatch):
    Path("server").write_text(f'#!/bin/sh\ntouch ran\nexec {sys.executable} -S {HERE}/toy/server.py "$@" no-set')
    Path("server").chmod(0o755)
    saved, here = save(TOY, "TOY-KEY-001", command="./server {port} {dir}"), Path.cwd()
    edited = saved.model_copy(update={"options": {"exec": "touch ran {port}"}})
    Path("ran").unlink()

    with pytest.raises(InputError, match=r"it asks for: --exec 'touch ran \{port\}'. Nothing was run"):
        status(TOY, edited)
    assert not Path("ran").exists()
    monkeypatch.chdir("wireproof-report")
    assert status(TOY, saved, told=(told := [])) == "failed"
    assert told == ["Starting ./server {port} {dir}"]

    monkeypatch.chdir(here)
    Path("ran").unlink()
    become_a_stranger()
    with pytest.raises(InputError, match="not saved by you"):
        status(TOY, saved)
    assert status(TOY, saved, command=toy()) == "passed"
    assert not Path("ran").exists()
    assert status(TOY, saved, trust=True) == "failed"


def foreign(suite, options, inputs=None):
    result = {"id": suite.catalogue[0].id, "level": "MUST", "status": "failed"}
    return SavedFailure(suite=suite.name, result=result, options=options, inputs=inputs or {})


@pytest.mark.parametrize(
    ("name", "options", "inputs", "message"),
    [
        ("prophet", {"address": "127.0.0.1:1"}, None, "asks for: 127.0.0.1:1. Nothing was run. Name your own target"),
        ("prophet", {"reference": True, "step-down": "touch ran"}, None, "asks for: --step-down 'touch ran'"),
        ("prophet", {"reference": True, "follower-exec": "touch {port}"}, None, "asks for: --follower-exec"),
        ("coala-server", {"reference": True, "bind": "127.0.0.2"}, None, "asks for: --bind"),
        (
            "coala-server",
            {"reference": True, "model": "m"},
            {"m": {"content": "gAQu", "encoding": "base64"}},
            "--model",
        ),
        ("crossplane", {"reference": True, "function": ["f=127.0.0.1:1"]}, None, "asks for: --function"),
        ("crossplane", {"reference": True, "functions": "f"}, {"f": {"content": "{}"}}, "asks for: --functions"),
        ("crossplane", {"reference": True, "context-files": ["key=mine.yaml"]}, None, "asks for: --context-files"),
        ("crossplane", {"reference": True, "xr": "./mine.yaml"}, None, "asks for: --xr"),
        ("crossplane", {"reference": True, "out": "."}, None, "option out, which this release does not replay"),
        ("crossplane", {"reference": True, "xr": "d"}, {"d": {"../../x": {"content": ""}}}, "outside its folder"),
        ("crossplane", {"reference": True, "seed": "x"}, None, "the saved option seed: expected a whole number"),
    ],
)
def test_someone_elses_file_chooses_no_command_address_or_local_file(name, options, inputs, message):
    Path("mine.yaml").write_text("private: true")
    suite = load_suite(name)

    with pytest.raises(InputError, match=message):
        status(suite, foreign(suite, options, inputs))
    assert [path.name for path in Path().iterdir()] == ["mine.yaml"]


def test_permission_to_change_one_server_does_not_pass_to_another():
    with serving(obedient) as address:
        saved = save(CROSSPLANE, "XFN-TTL-001", address=address, disposable=True, **example(does="drop-ttl"))
        saved = saved.model_copy(update={"result": saved.result.model_copy(update={"id": "XFN-ROB-006"})})
        with pytest.raises(InputError, match=r"XFN-ROB-006 is not-run, so it is not known to be fixed.*--disposable"):
            status(CROSSPLANE, saved, address=address, trust=True)


def test_of_a_folder_only_what_the_suite_reads_is_saved():
    Path("pool/private").mkdir(parents=True)
    for name in ("pool/map.yaml", "pool/private/notes.yaml", "pool/.env"):
        Path(name).write_text("{apiVersion: v1, kind: ConfigMap}")

    with serving(obedient) as address:
        files = example(does="drop-ttl") | {"required_resources": [Path("pool")]}
        saved = save(CROSSPLANE, "XFN-TTL-001", address=address, **files)
        shutil.rmtree("pool")

        assert (list(saved.inputs["pool"]), status(CROSSPLANE, saved)) == (["map.yaml"], "failed")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_are_checked_saved_and_replayed_without_their_secret(encoding):
    files = example(does="leak", secret=SECRET)
    for path in Path("example").iterdir():
        path.write_bytes(f"---\n{path.read_text()}---\n".replace("\n", "\r\n").encode(encoding))

    with serving(obedient) as address:
        saved = save(CROSSPLANE, "XFN-SEC-001", address=address, **files)
        shutil.rmtree("example")

        assert status(CROSSPLANE, saved) == "failed"
    assert [copy.masked for copy in saved.inputs.values()] == [False, False, True]


def test_only_its_owner_can_start_a_command_that_held_a_secret(become_a_stranger):
    saved, told = save(TOY, "TOY-KEY-001", command=toy("no-set", "--token", SECRET)), []

    assert status(TOY, saved, told=told) == "failed"
    assert SECRET not in saved.model_dump_json() + "".join(told)
    become_a_stranger()
    with pytest.raises(InputError, match="a secret was taken out of the saved --exec"):
        status(TOY, saved, trust=True)


def test_the_next_run_removes_saved_failures_and_nothing_else():
    save(TOY, "TOY-KEY-001", command=toy("no-set"))
    Path("wireproof-report/failures/mine.json").write_text(json.dumps({"schema": "mine"}))
    shutil.copy("wireproof-report/failures/TOY-KEY-001.json", "kept.json")

    check(TOY, TOY.options(command=toy(), only=["TOY-KEY-001"]))

    assert [path.name for path in Path("wireproof-report/failures").iterdir()] == ["mine.json"]
    assert status(TOY, load_failure(Path("kept.json"))) == "failed"
