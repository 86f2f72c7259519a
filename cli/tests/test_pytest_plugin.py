"""wireproof in somebody else's pytest run: the suites as tests, the fixtures, and otherwise nothing."""

import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.sockets import free_address, refusal
from wireproof_protos.address import Address

DEFECTS = {
    "crossplane": ("connection-details-as-text", "XFN-DES-005", "XFN-TTL-001"),
    "prophet": ("drops-store-details", "PRO-STO-001", "PRO-FRM-001"),
    "nomad": ("configures-once", "NOM-CFG-003", "NOM-HS-001"),
    "coala-server": ("unweighted-mean", "FL-AGG-001", "FL-RUN-001"),
    "coala-client": ("uploads-doubles", "FL-PAY-003", "FL-CLI-003"),
    "coala-tracker": ("loses-rounds", "FL-TRK-004", "FL-TRK-001"),
}


@pytest.fixture
def run_pytest(tmp_path):
    def run(*arguments, tests=""):
        (tmp_path / "test_own.py").write_text(tests)
        argv = [sys.executable, "-m", "pytest", "-rxs", "-p", "no:cacheprovider", *arguments]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=900)
        print(done.stdout, done.stderr)
        return done

    return run


@pytest.mark.parametrize(
    "suite", [pytest.param(suite, marks=[pytest.mark.thorough] * (suite != "nomad")) for suite in DEFECTS]
)
def test_each_suite_runs_with_junit_k_and_xdist(run_pytest, tmp_path, suite):
    defect, broken, sound = DEFECTS[suite]
    arguments = ["--wireproof", f"{suite} --reference --defect {defect}", "-k", f"{broken} or {sound}"]

    done = run_pytest(*arguments, "-n", "2", "--junitxml=junit.xml")

    [failure] = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase/failure")
    assert failure.text.startswith(f"{broken} (MUST)")
    assert done.returncode == 1
    assert f"1 failed, 1 passed, {len(load_suite(suite).catalogue) - 2} deselected" in done.stdout


def test_a_failed_should_counts_only_at_that_level(run_pytest, wireproof_serve):
    arguments = f"crossplane {wireproof_serve('crossplane', insecure=True, defect='no-ttl').address} --only XFN-TTL-001"

    lenient, strict = run_pytest("--wireproof", arguments), run_pytest("--wireproof", f"{arguments} --level should")

    assert (lenient.returncode, strict.returncode) == (0, 1)
    assert "77 skipped, 1 xfailed" in lenient.stdout
    assert "XFN-TTL-001 (SHOULD) The response sets meta.ttl." in strict.stdout


def test_no_target_and_nothing_judged_are_errors_but_listing_needs_no_target(run_pytest, wireproof_serve):
    absent = shlex.join(["prophet", str(free_address()), "--wait", "0.1"])

    listed, refused = run_pytest("--wireproof", absent, "--collect-only", "-q"), run_pytest("--wireproof", absent)
    idle = run_pytest("--wireproof", f"prophet {wireproof_serve('prophet').address}", "-k", "PRO-PER")

    assert (listed.returncode, refused.returncode, idle.returncode) == (0, *[pytest.ExitCode.USAGE_ERROR] * 2)
    assert "--wireproof: cannot connect" in refused.stderr
    assert "--wireproof: no requirement could be judged" in idle.stderr


LATE_SUITE = """
from wireproof_conformance.engine import MUST, Failed, Inconclusive, Session, Suite, requirement

class Idle(Session):
    def open(self): pass
    def greet(self): pass

@requirement("A-1", MUST, "It looks sound at first.")
def test_first(): pass

@requirement("A-2", MUST, "This shows otherwise.")
def test_second(run):
    run.charge("A-1", Failed("It", expected="this", received="that"))

@requirement("A-3", MUST, "Nobody can tell.")
def test_third():
    raise Inconclusive("It is dark.")

SUITE = Suite("late", "", "", {"A": "All"}, ("late",), Idle)
"""


def test_a_late_failure_and_an_undecided_must_fail_the_session(run_pytest, tmp_path):
    (tmp_path / "late.py").write_text(LATE_SUITE)
    (tmp_path / "late-1.dist-info").mkdir()
    (tmp_path / "late-1.dist-info/METADATA").write_text("Name: late\nVersion: 1\n")
    (tmp_path / "late-1.dist-info/entry_points.txt").write_text("[wireproof.suites]\nlate = late:SUITE\n")

    done = run_pytest("--wireproof", f"late {free_address()}")

    assert done.returncode == 1
    assert "A-1 (MUST) failed during a later check. It: expected this; received that." in done.stdout
    assert "A-3 (MUST) could not be decided. It is dark." in done.stdout


CLIENT_TESTS = """
import pathlib
from wireproof_protos.address import Address
from wireproof_protos.prophet.client import Client

def test_ids(wireproof_serve):
    prophet = wireproof_serve("prophet", adapter="json")
    pathlib.Path("address").write_text(prophet.address)
    with Client(Address.parse(prophet.address)) as client:
        assert client.alloc_id() == 0
"""


def test_a_failed_client_test_shows_what_it_sent_and_the_reference_ends(run_pytest, tmp_path):
    done = run_pytest(tests=CLIENT_TESTS)

    address = (tmp_path / "address").read_text()
    assert done.returncode == 1
    assert f"transcript of {address}" in done.stdout
    assert "\nreceived AllocID {" in done.stdout
    assert refusal(Address.parse(address))


IDLE_TEST = """
import signal, sys

def test_nothing_happened():
    ours = {name for name in sys.modules if name.startswith("wireproof")}
    assert ours == {"wireproof_conformance", "wireproof_conformance.pytest_plugin"}
    assert not {"grpc", "google.protobuf", "pydantic", "jinja2", "numpy", "docker", "typer"} & set(sys.modules)
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
"""


def test_unasked_the_plugin_does_nothing_and_imports_nothing(run_pytest):
    done = run_pytest(tests=IDLE_TEST)

    assert "wireproof-" in done.stdout.partition("plugins:")[2].splitlines()[0]
    assert (done.returncode, "1 passed" in done.stdout) == (0, True)
