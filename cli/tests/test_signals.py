"""However a run is ended, it leaves no process behind and, short of SIGKILL, a valid report."""

import os
import shlex
import signal
import subprocess
import sys
import uuid

import pytest

from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.process import kill_marked, processes_with
from wireproof_conformance.engine.sockets import wait_for
from wireproof_protos.plumbing import interrupts
from wireproof_reference.services import SERVICES
from wireproof_reports.files import load_report

MARK = "WIREPROOF_SIGNAL_TEST"
TALKATIVE = "from wireproof import main; from wireproof.commands import progress; progress.LOG_EVERY = 2; main.main()"
STUBBORN = shlex.join(
    ["sh", "-c", "trap '' TERM; setsid sleep 600 & echo slow start >&2; touch up; sleep 600", "{address}"]
)
"""It never listens or prints a handshake, ignores SIGTERM, and has a child outside its process group."""


@pytest.fixture
def start(tmp_path):
    """Everything that a run starts inherits its mark, by which `start.survivors()` finds what is left."""
    mark = uuid.uuid4().hex

    def start(*arguments):
        argv = ["env", f"{MARK}={mark}", sys.executable, *arguments]
        return subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    start.survivors = lambda: list(processes_with(MARK, mark))
    yield start
    kill_marked(MARK, mark)


def interrupt(run, first, until):
    """With the other signal too, again and again, so that the clean-up and the writing of the report get some."""
    run.send_signal(first)
    other = signal.SIGINT if first is signal.SIGTERM else signal.SIGTERM
    # Stop short of the time after which a signal would be taken to mean that the clean-up is stuck.
    wait_for(lambda: until.exists() or run.send_signal(other), interrupts.PATIENCE_SECONDS / 3, 0.05)
    output = run.communicate(timeout=300)[0]
    print(output)
    assert run.returncode != 0
    assert "Traceback" not in output


def assert_partial_report(folder, suite):
    report = load_report(folder)
    assert report.interrupted
    assert not report.gate.passed
    assert [result.id for result in report.results] == [each.id for each in load_suite(suite).requirements]
    assert {"report.html", "report.md", "junit.xml"} <= {path.name for path in folder.iterdir()}
    return report


@pytest.mark.parametrize(
    ("suite", "number"), list(zip(SERVICES, [signal.SIGINT, signal.SIGTERM] * 3, strict=True)), ids=str
)
def test_in_the_middle_of_a_suite(start, tmp_path, suite, number):
    out = tmp_path / "wireproof-report"
    run = start("-c", TALKATIVE, "check", suite, "--reference")
    assert run.stdout.readline().startswith("[2/")

    interrupt(run, number, until=out / "report.json")

    report = assert_partial_report(out, suite)
    assert report.judged_any
    assert [result.id for result in report.results if result.status in ("failed", "inconclusive")] == []
    assert start.survivors() == []


@pytest.mark.waits
@pytest.mark.parametrize(
    ("suite", "number"), list(zip(SERVICES, [signal.SIGTERM, signal.SIGINT] * 3, strict=True)), ids=str
)
def test_while_the_target_starts(start, tmp_path, suite, number):
    options = ["--server-addr", "unix:server"] if suite == "coala-client" else []
    run = start("-m", "wireproof", "check", suite, "--exec", STUBBORN, *options)
    assert wait_for((tmp_path / "up").exists, 300)

    interrupt(run, number, until=tmp_path / "wireproof-report/report.json")

    report = assert_partial_report(tmp_path / "wireproof-report", suite)
    assert [(log.output, log.ending) for log in report.logs] == [("slow start\n", "stopped by wireproof")]
    assert start.survivors() == []


def test_before_anything_is_started(start, tmp_path):
    os.mkfifo(tmp_path / "settings.yaml")
    run = start("-m", "wireproof", "check", "prophet", "--exec", STUBBORN, "--settings", "settings.yaml")

    with (tmp_path / "settings.yaml").open("w") as settings:
        run.send_signal(signal.SIGTERM)
        settings.write("{}")
    run.communicate(timeout=300)

    assert run.returncode == 1
    assert assert_partial_report(tmp_path / "wireproof-report", "prophet").logs == []


@pytest.mark.waits
def test_under_pytest(start, tmp_path):
    run = start("-m", "pytest", "--wireproof", shlex.join(["prophet", "--exec", STUBBORN]))
    assert wait_for((tmp_path / "up").exists, 300)

    run.terminate()
    run.communicate(timeout=300)

    assert (run.returncode, start.survivors()) == (pytest.ExitCode.INTERRUPTED, [])


def test_even_sigkill_ends_the_targets_process_group(start, tmp_path):
    run = start("-m", "wireproof", "check", "prophet", "--exec", STUBBORN.replace("setsid", ""))
    assert wait_for((tmp_path / "up").exists, 300)
    # The program can be quicker than wireproof's arrangements for this case.
    assert wait_for(lambda: len(start.survivors()) >= 5, 300)

    run.kill()
    run.communicate(timeout=300)

    assert wait_for(lambda: not start.survivors(), 300)
