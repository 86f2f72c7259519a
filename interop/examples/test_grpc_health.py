"""A suite from another package works with every command, through its entry point alone."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from interop.examples.installs import EXAMPLE, HEALTH_SUITE
from wireproof_reports.files import load_report

SERVER = shlex.join([sys.executable, str(EXAMPLE / "tests/server.py"), "{address}"])


@pytest.fixture
def run(tmp_path):
    def run(module, *arguments, installed=True):
        environment = os.environ | {"PYTHONPATH": str(HEALTH_SUITE.folder / "site") if installed else ""}
        argv = [sys.executable, "-m", module, *map(str, arguments)]
        done = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        print(done.stdout, done.stderr)
        return done

    return run


def test_installing_it_is_all_that_it_takes(run):
    def suites(**how):
        return {suite["name"] for suite in json.loads(run("wireproof", "list", "suites", "--json", **how).stdout)}

    assert suites() - suites(installed=False) == {"grpc-health"}
    assert len(json.loads(run("wireproof", "list", "requirements", "grpc-health", "--json").stdout)) == 8


def test_its_own_tests_against_grpcios_server_and_broken_ones(run):
    done = run("pytest", "-q", "-p", "no:cacheprovider", EXAMPLE)

    assert done.returncode == 0
    assert "11 passed" in done.stdout


def test_it_gets_the_reports_the_baseline_and_plain_pytest(run, tmp_path):
    sound = run("wireproof", "check", "grpc-health", "--exec", SERVER, "--baseline=baseline.yaml", "--update-baseline")
    broken = run("wireproof", "check", "grpc-health", "--exec", f"{SERVER} AlwaysServing", "--baseline=baseline.yaml")
    hosted = run("pytest", "-q", "--wireproof", shlex.join(["grpc-health", "--exec", SERVER]))

    assert (sound.returncode, broken.returncode, hosted.returncode) == (0, 1, 0)
    assert load_report(tmp_path / "wireproof-report")["HLT-CHK-003"].failure.counterexample == ""
    assert "HLT-CHK-003" in (tmp_path / "wireproof-report/report.html").read_text()
    assert "7 passed, 1 skipped" in hosted.stdout
