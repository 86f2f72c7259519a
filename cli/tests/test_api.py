"""The Python API, called as a user's tests would call it: from inside pytest, again and again."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import wireproof
from wireproof import api
from wireproof_reports.files import load_report

PAIR = ["XFN-DES-001", "XFN-DES-005"]


@pytest.fixture(scope="module")
def function(wireproof_serve_session):
    return wireproof_serve_session("crossplane", insecure=True, defect="connection-details-as-text")


def test_checks_repeat_alike_and_leave_the_process_as_it_was(function, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    before = (dict(os.environ), signal.getsignal(signal.SIGTERM), list(sys.path))

    reports = [wireproof.check("crossplane", function.address, only=PAIR, seed=3) for _ in range(3)]

    assert [[result.id for result in report.having(wireproof.Status.FAILED)] for report in reports] == [PAIR[1:]] * 3
    assert (reports[0].verdict, reports[0].gate.passed, reports[0].seed) == (wireproof.Verdict.NONCONFORMANT, False, 3)
    assert (dict(os.environ), signal.getsignal(signal.SIGTERM), sys.path) == before
    assert (list(tmp_path.iterdir()), capfd.readouterr().out) == ([], "")


def test_checks_from_several_threads_take_turns(function):
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda id_: wireproof.check("crossplane", function.address, only=id_), PAIR))

    assert [report.gate.passed for report in reports] == [True, False]


def test_no_thread_reads_its_options_while_another_runs(function, monkeypatch):
    """typer changes the environment as it parses, which a run is reading."""
    steps, second_parsed = [], threading.Event()
    parse, run = api.parse_options, api.runner.check

    def parse_options(*arguments):
        steps.append("parse")
        if steps.count("parse") == 2:
            second_parsed.set()
        second_parsed.wait(1)
        return parse(*arguments)

    def check(*arguments):
        steps.append("run")
        return run(*arguments)

    monkeypatch.setattr(api, "parse_options", parse_options)
    monkeypatch.setattr(api.runner, "check", check)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda id_: wireproof.check("crossplane", function.address, only=id_), PAIR))

    assert steps == ["parse", "run"] * 2


def test_a_command_is_a_list_and_options_are_the_flags(tmp_path):
    command = [sys.executable, "-m", "wireproof", "serve", "prophet", "--address", "{address}", "--adapter", "json"]

    report = wireproof.check("prophet", exec=command, only="PRO-ID-001", adapter="json", timeout=60, out=tmp_path)

    assert (report["PRO-ID-001"].status, report.facts["adapter"]) == (wireproof.Status.PASSED, "json")
    assert load_report(tmp_path) == report


def test_a_project(function, tmp_path):
    (tmp_path / "wireproof.yaml").write_text(f"suite: crossplane\naddress: {function.address}\nonly: {PAIR}\n")

    report = wireproof.check_project(tmp_path / "wireproof.yaml")

    assert [result.id for result in report.having(wireproof.Status.FAILED)] == PAIR[1:]
    assert [path.name for path in tmp_path.iterdir()] == ["wireproof.yaml"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"composision": "file"}, "No such option.*--composision"),
        ({"timeout": "soon"}, "--timeout"),
        ({"only": "XFN-CFG-002"}, "no requirement could be judged"),
        ({"exec": "./function"}, "exactly one target"),
    ],
)
def test_what_would_exit_with_2_raises(function, options, message):
    with pytest.raises(wireproof.InputError, match=message):
        wireproof.check("crossplane", function.address, **options)


def test_a_reference_that_cannot_start_says_why():
    with (
        pytest.raises(wireproof.InputError, match="Did you mean no-ttl"),
        wireproof.serve("crossplane", defect="no-tll"),
    ):
        pass


def test_an_interrupt_reaches_the_caller_after_the_report_is_written(tmp_path):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    target = ["sh", "-c", f"kill -TERM {os.getpid()}; sleep 600", "{address}"]

    with pytest.raises(KeyboardInterrupt):
        wireproof.check("prophet", exec=target, out=tmp_path)

    assert load_report(tmp_path).interrupted


def test_a_simulation_repeats_and_writes_only_if_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = {"duration": "30s", "prophet.shards": 20}

    first, again = (wireproof.simulate("steady-state", small, seed=5) for _ in range(2))
    assert list(tmp_path.iterdir()) == []
    written = wireproof.simulate("steady-state", small, seed=5, out="out")

    assert (first.verdict, first.seed) == ("passed", 5)
    assert first.trace_hash == again.trace_hash == written.trace_hash
    assert "--set prophet.shards=20" in written.command
    assert (tmp_path / "out/summary.json").exists()
    with pytest.raises(wireproof.InputError, match=r"prophet\.shard"):
        wireproof.simulate("steady-state", {"prophet.shardz": 1})


def test_a_shrunk_scenario_brings_its_seed_and_defect(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "seed: 9\ndefect: split-leaves-gap\nduration: 2m\nmachines: {count: 3}\n"
        "prophet: {shards: 1, writes: {rate: 4MiB/s}}"
    )

    summary = wireproof.simulate(tmp_path / "s.yaml")

    assert (summary.seed, summary.defect, summary.verdict) == (9, "split-leaves-gap", "failed")


def test_the_package_and_its_command_line_import_nothing_heavy():
    code = "import sys, wireproof, wireproof.main; print(*sys.modules)"

    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert loaded & {"grpc", "google.protobuf", "hypothesis", "pydantic", "jinja2", "numpy", "pytest"} == set()
