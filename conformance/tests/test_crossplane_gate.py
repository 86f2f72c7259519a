"""The exit status when a function dies, hangs or stops working, and when it is right."""

import itertools
import subprocess
import sys
import threading

import pytest

from conformance.tests.crossplane_functions import obedient, serving, write_example
from wireproof_conformance.engine import reference_command
from wireproof_protos.pb import crossplane as pb
from wireproof_reports.files import load_report
from wireproof_reports.model import Status

DIES_ON_A_LARGE_REQUEST = """
import os, threading
from conformance.tests.crossplane_functions import serving
with serving(lambda request, response: request.ByteSize() > 2**20 and os._exit(2)) as address:
    print(address, flush=True)
    threading.Event().wait()
"""


@pytest.fixture
def files(tmp_path):
    folder = write_example(tmp_path / "example")
    return ["--xr", folder / "xr.yaml", "--composition", folder / "composition.yaml"]


@pytest.fixture
def check(tmp_path):
    def check(*arguments):
        argv = [sys.executable, "-m", "wireproof", "check", "crossplane", *arguments, "--out", tmp_path / "out"]
        done = subprocess.run(argv, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        return done.returncode, load_report(tmp_path / "out")

    return check


def test_a_function_that_dies_on_a_large_request_is_spared_or_fails_the_gate(check, files, pytestconfig):
    argv = [sys.executable, "-c", DIES_ON_A_LARGE_REQUEST]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, cwd=pytestconfig.rootpath) as function:
        try:
            address = function.stdout.readline().strip()
            plain, spared = check(address, *files)
            alive = function.poll() is None
            disposable, killed = check(address, *files, "--disposable", "--wait", "0.2")
        finally:
            function.kill()

    assert (plain, alive, spared["XFN-RPC-009"].option) == (0, True, "--disposable")
    assert (disposable, [result.id for result in killed.having(Status.FAILED)]) == (1, ["XFN-RPC-009"])


@pytest.mark.waits
def test_a_function_that_hangs_once_a_resource_is_observed_fails_the_gate(check, files):
    def function(request, response):
        obedient(request, response)
        if "thing" in request.observed.resources:
            released.wait(600)

    released = threading.Event()
    with serving(function) as address:
        try:
            status, report = check(address, *files, "--timeout", "1", "--only", "XFN-CNV-*", "--only", "XFN-RES-004")
        finally:
            released.set()

    assert (status, report["XFN-CNV-001"].status) == (1, Status.INCONCLUSIVE)


@pytest.mark.waits
@pytest.mark.parametrize(
    "breakdown",
    [lambda response: 1 / 0, lambda response: response.results.add(severity=pb.SEVERITY_FATAL, message="no pool")],
    ids=["error", "fatal"],
)
def test_a_function_that_begins_to_fail_every_call_fails_the_gate(check, breakdown):
    calls = itertools.count()

    with serving(lambda request, response: next(calls) and breakdown(response)) as address:
        status, _ = check(address, "--wait", "0.2")

    assert status == 1


@pytest.mark.parametrize("with_files", [False, True])
def test_a_correct_function_passes_at_an_address(check, files, with_files):
    with serving(obedient) as address:
        status, report = check(address, *(files if with_files else ()))

    assert (status, report.having(Status.INCONCLUSIVE)) == (0, [])
    assert all(result.option for result in report.having(Status.NOT_RUN))


def test_a_correct_function_passes_when_it_is_started_without_files(check):
    status, report = check("--exec", reference_command("crossplane"), "--skip", "XFN-CFG-*", "--skip", "XFN-TLS-*")

    assert (status, report.having(Status.INCONCLUSIVE, Status.FAILED)) == (0, [])
