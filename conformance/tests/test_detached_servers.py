"""A command whose server is not in its process group. The old server must never answer for a new launch."""

import contextlib
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

from conformance.tests.toy.suite import SUITE as TOY
from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.targets import command as targets
from wireproof_reports.model import Status

pytestmark = pytest.mark.skipif(not shutil.which("setsid"), reason="needs Linux")

FORGETFUL = shlex.join(
    [sys.executable, "-S", str(Path(__file__).parent / "toy/server.py"), "{port}", "{dir}", "forgets"]
)


def detached(command):
    return f"setsid --fork --wait {command}"


@pytest.fixture
def out_of_reach(tmp_path, monkeypatch):
    """As under `docker run`, where nothing shows the server to be the command's."""
    pids = tmp_path / "pids"
    script = f'echo $$ >> {shlex.quote(str(pids))}; exec env -u WIREPROOF_RUN "$@" >/dev/null 2>&1'
    monkeypatch.setattr(targets, "VACATE_SECONDS", 0.1)
    yield lambda command: detached(f"{shlex.join(['sh', '-c', script, 'sh'])} {command}")
    for pid in pids.read_text().split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


def run(suite, command, only, out):
    return check(suite, suite.options(command=command, only=only, out=out))


def assert_not_judged(result):
    assert result.status is Status.INCONCLUSIVE
    assert "something still listens on 127.0.0.1:" in result.message


def test_a_restart_is_a_real_one(tmp_path):
    result = run(TOY, detached(FORGETFUL), ["TOY-KEY-004"], tmp_path)["TOY-KEY-004"]

    assert (result.status, result.failure.received) == (Status.FAILED, '"NONE"')


def test_a_server_that_cannot_be_stopped_is_not_found_durable(out_of_reach, tmp_path):
    assert_not_judged(run(TOY, out_of_reach(FORGETFUL), ["TOY-KEY-004"], tmp_path)["TOY-KEY-004"])


def test_a_function_that_cannot_be_stopped_is_not_blamed_for_plaintext(out_of_reach, tmp_path):
    command = out_of_reach(reference_command("crossplane"))

    assert_not_judged(run(load_suite("crossplane"), command, ["XFN-CFG-004"], tmp_path)["XFN-CFG-004"])


def test_a_prophet_that_cannot_be_stopped_is_not_blamed_for_staying_away(out_of_reach, tmp_path):
    command = out_of_reach(reference_command("prophet", "--address", "{address}"))

    report = run(load_suite("prophet"), command, ["PRO-PER-*"], tmp_path)

    assert_not_judged(report["PRO-PER-001"])
    assert not report.having(Status.FAILED, Status.PASSED)
