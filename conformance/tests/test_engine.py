"""The engine, driven through a toy suite on plain TCP."""

import importlib
import json
import shlex
import signal
import sys
import threading
from pathlib import Path

import pytest

from conformance.tests.toy.suite import SECRET, SUITE
from wireproof_conformance.engine.options.common import CheckOptions, GateLevel
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.sockets import free_address, refusal, wait_for
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_reports.files import load_report

SERVER = [sys.executable, "-S", str(Path(__file__).parent / "toy" / "server.py")]


@pytest.fixture
def run(tmp_path):
    def run(*faults, **options):
        if "address" not in options:
            options.setdefault("command", shlex.join([*SERVER, "{port}", "{dir}", *faults]))
        return check(SUITE, CheckOptions(out=tmp_path / "out", **options))

    return run


@pytest.fixture
def serve(tmp_path):
    processes = []

    def serve(*faults):
        address = free_address()
        processes.append(Process([*SERVER, str(address.port), str(tmp_path), *faults]))
        assert wait_for(lambda: not refusal(address), 30)
        return str(address)

    yield serve
    for process in processes:
        process.stop()


def statuses(report):
    return {result.id: result.status for result in report.results}


def test_every_requirement_gets_one_of_the_five_statuses(run, tmp_path):
    report = run()

    assert statuses(report) == {
        "TOY-NET-001": "passed",
        "TOY-NET-002": "unsupported",
        "TOY-NET-003": "failed",
        "TOY-NET-004": "not-run",
        "TOY-KEY-001": "passed",
        "TOY-KEY-002": "passed",
        "TOY-KEY-003": "passed",
        "TOY-KEY-004": "passed",
        "TOY-KEY-005": "inconclusive",
    }
    assert (report.verdict, str(report.coverage), report.gate.passed) == ("partial", "5 of 6 MUSTs judged", True)
    assert report["TOY-KEY-005"].message.startswith("A fault in wireproof, not in the target: KeyError in checks.py")
    assert load_report(tmp_path / "out") == report


def test_level_and_completeness_move_the_gate_and_not_the_verdict(run):
    only = ["TOY-NET-*"]

    assert [p.id for p in run(only=only, level=GateLevel.SHOULD).gate.problems] == ["TOY-NET-003"]
    assert "TOY-NET-004" in [p.id for p in run(only=only, require_complete=True).gate.problems]
    assert run(hazards=True, require_complete=True).verdict == "conformant"


def test_an_address_is_safe_by_default(run, serve, tmp_path):
    report = run(address=serve())

    assert not (tmp_path / "values.json").exists()
    assert {r.id: r.option for r in report.results if r.option} == {
        "TOY-NET-004": "--disposable --hazards",
        "TOY-KEY-001": "--disposable",
        "TOY-KEY-002": "--disposable",
        "TOY-KEY-003": "--disposable",
        "TOY-KEY-004": "--exec",
    }


def test_hazards_need_a_disposable_target_as_well(run, serve):
    address = serve()

    assert run(address=address, hazards=True)["TOY-NET-004"].option == "--disposable"
    assert run(address=address, hazards=True, disposable=True)["TOY-NET-004"].status == "passed"


def test_one_missing_feature_is_one_failure_that_blocks_others(run):
    report = run("no-set", skip=["TOY-NET-003"])

    assert [result.id for result in report.having("failed")] == ["TOY-KEY-001"]
    assert [r.id for r in report.results if r.blocked_by == "TOY-KEY-001"] == [f"TOY-KEY-00{n}" for n in (2, 3, 4)]
    assert report["TOY-KEY-001"].failure.consequence == "Nothing can be stored."


def test_a_counterexample_is_shrunk_and_shown_with_its_own_exchange(run):
    failure = run("clamps", only=["toy-key-002"], seed=5)["TOY-KEY-002"].failure

    assert (failure.counterexample, failure.expected, failure.received) == (100, '"100"', '"99"')
    assert [step.title for step in failure.exchange] == ["SET n 100", "OK", "GET n", "99"]
    assert failure.repeat.endswith("--only TOY-KEY-002 --seed 5")


def test_a_state_machine_fails_with_its_shortest_sequence(run):
    failure = run("keeps-deleted", only=["TOY-KEY-003"])["TOY-KEY-003"].failure

    assert [step.title.split()[0] for step in failure.exchange if step.direction == "sent"] == ["SET", "DEL", "GET"]


def test_the_seed_alone_decides_the_generated_values(run, tmp_path, monkeypatch):
    def sent(**options):
        run(**options)
        lines = map(json.loads, (tmp_path / "out" / "transcript.jsonl").read_text().splitlines())
        return [line["title"] for line in lines if line["check"] == "TOY-KEY-002" and line["title"].startswith("SET")]

    first = sent(seed=1)
    (tmp_path / "literals.py").write_text(f"NUMBERS = {list(range(5000, 5400))}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("literals")

    assert first == sent(seed=1, only=["TOY-KEY-002"]) != sent(seed=2)


def test_the_folder_survives_a_restart(run):
    assert run("forgets", only=["TOY-KEY-004"])["TOY-KEY-004"].failure.received == '"NONE"'


def test_a_command_that_dies_fails_that_check_and_is_restarted(run):
    report = run("dies")

    assert report["TOY-NET-001"].failure.received == "its process exited with status 3. It printed: panic: junk"
    assert report["TOY-KEY-001"].status == "passed"
    assert "panic: junk" in report.logs[0].output


def test_a_server_that_dies_leaves_a_complete_report(run, serve):
    report = run(address=serve("dies"), disposable=True, wait=0.2)

    assert [result.id for result in report.having("failed")] == ["TOY-NET-001"]
    assert len(report.having("not-run")) == len(report.results) - 1
    assert report["TOY-KEY-002"].blocked_by == "TOY-NET-001"


def test_a_server_that_the_last_check_kills_fails_the_gate_at_any_level(run, serve):
    report = run(address=serve("dies-on-login"), only=["TOY-NET-001", "TOY-NET-003"], wait=0.2)

    assert [(problem.id, problem.kind) for problem in report.gate.problems] == [("TOY-NET-003", "target-gone")]


def test_a_baseline_neither_excuses_nor_records_what_a_lost_server_left_unjudged(run, serve, tmp_path):
    (baseline := tmp_path / "baseline.yaml").write_text(text := "suite: toy\nknown_failures: {TOY-NET-001: Known.}")

    report = run(address=serve("dies"), disposable=True, wait=0.2, baseline=baseline, update_baseline=True)

    assert ("TOY-KEY-001", "target-gone") in [(problem.id, problem.kind) for problem in report.gate.problems]
    assert baseline.read_text() == text


def test_secrets_reach_no_file(run, tmp_path):
    assert run()["TOY-NET-003"].failure.received == '"ERROR LOGIN [redacted]"'
    assert [file.name for file in (tmp_path / "out").rglob("*.*") if SECRET in file.read_text()] == []


def test_an_interrupt_leaves_a_report_and_no_process(run, tmp_path):
    pids, main = tmp_path / "pids", threading.get_ident()

    def interrupt_once_it_hangs():
        wait_for(lambda: pids.exists() and pids.read_text(), 60)
        signal.pthread_kill(main, signal.SIGINT)

    def running(pid):
        stat = Path(f"/proc/{pid}/stat")
        return stat.exists() and stat.read_text().split()[2] != "Z"

    threading.Thread(target=interrupt_once_it_hangs).start()
    report = run("hangs", str(pids))

    assert (report.interrupted, report.gate.passed) == (True, False)
    assert {result.message for result in load_report(tmp_path / "out").results} == {"The run was interrupted."}
    assert wait_for(lambda: not any(map(running, pids.read_text().split())), 30)


def test_the_deadline_ends_a_run_with_a_report_and_a_failed_gate(run, tmp_path):
    report = run("hangs", str(tmp_path / "pids"), deadline=0.5)

    assert [problem.kind for problem in report.gate.problems] == ["out-of-time"]
    assert {result.message for result in load_report(tmp_path / "out").results} == {"The run reached its deadline."}
    assert [log.ending for log in report.logs if log.ending != "stopped by wireproof"] == []


def test_the_folder_and_environment_have_no_say(run, tmp_path, monkeypatch):
    (tmp_path / "conftest.py").write_text("raise SystemExit('loaded')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --collect-only")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k nothing")
    monkeypatch.setenv("PYTEST_PLUGINS", "no_such_plugin")

    assert run()["TOY-KEY-002"].status == "passed"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["conftest.py", "out", "pytest.ini"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "no-such-program {port}"}, "cannot start no-such-program: No such file"),
        ({"command": "sh -c 'echo bad flag; exit 4' {port}"}, "exited with status 4 before it listened.*bad flag"),
        ({"command": "sh -c 'sleep 60' {port}", "wait": 0.2}, "did not listen on .* within 0.2 s"),
        ({"command": "server"}, "put {address} or {port} in the command"),
        ({"command": "server 'oops"}, "no closing quotation"),
        ({"address": free_address, "wait": 0.1}, "Connection refused"),
        ({"address": "x:1", "command": "x"}, "exactly one target"),
        ({"only": ["TOY-KEY-02"]}, "matches no requirement. Did you mean TOY-KEY-002"),
        ({"skip": ["*"]}, "leave no requirement"),
        ({"timeout": 0}, "--timeout must be more than 0"),
        ({"baseline": Path("absent.yaml")}, "Add --update-baseline to create it"),
        ({"command": None, "reference": True}, "has no reference"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_run_that_cannot_start_says_why_and_leaves_no_old_report(run, tmp_path, options, message):
    OutFolder(tmp_path / "out").write({"report.json": "{}"})

    with pytest.raises(InputError, match=message):
        run(**{name: str(value()) if callable(value) else value for name, value in options.items()})
    assert not (tmp_path / "out" / "report.json").exists()


@pytest.mark.parametrize("name", ["baseline.yaml", "baseline.json"])
def test_a_baseline_gates_on_change(run, tmp_path, name):
    baseline = tmp_path / name

    def problems(*faults, **options):
        return [(p.id, p.kind) for p in run(*faults, baseline=baseline, **options).gate.problems]

    assert problems("clamps", update_baseline=True) == []
    assert problems("clamps") == []
    assert problems() == [("TOY-KEY-002", "fixed")]
    assert problems("clamps", "forgets") == [("TOY-KEY-004", "failure")]
    assert problems("clamps", skip=["TOY-KEY-004"]) == [("TOY-KEY-004", "lost-coverage")]


def test_updating_part_of_a_baseline_keeps_the_rest_and_what_people_wrote(run, tmp_path):
    baseline = tmp_path / "baseline.yaml"
    baseline.write_text(
        "suite: toy\nknown_failures: {TOY-KEY-002: By design., TOY-NET-003: Later.}\npassed: [TOY-KEY-001]"
    )

    report = run("clamps", baseline=baseline, update_baseline=True, only=["TOY-KEY-002"])

    assert report.gate.excused == {"TOY-KEY-002": "Known failure: By design."}
    assert report.gate.passed
    for kept in ("reason: By design.\n    counterexample: 100", "reason: Later.", "- TOY-KEY-001"):
        assert kept in baseline.read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("suite: other", "baseline.yaml:1: suite: this baseline is for other, not toy"),
        ("suite: toy\nwaviers: {}", "baseline.yaml:2: waviers: unknown key. Did you mean waivers"),
        ("suite: toy\nwaivers: {TOY-KEY-001: }", "waivers.TOY-KEY-001: should be a valid string"),
        ("schema: wireproof.baseline/2", "from a newer wireproof"),
        ("schema: wireproof.report/1", "not a baseline"),
        ("suite: toy\npassed: [A]\nknown_failures: {A: x}", "A is under both"),
    ],
)
def test_a_bad_baseline_is_named_and_not_overwritten(run, tmp_path, text, message):
    baseline = tmp_path / "baseline.yaml"
    baseline.write_text(text)

    with pytest.raises(InputError, match=message):
        run(baseline=baseline, update_baseline=True)
    assert baseline.read_text() == text
