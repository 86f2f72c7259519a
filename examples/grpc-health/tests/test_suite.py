"""The suite passes grpcio's own server, and each of its checks catches a broken one."""

import sys
from pathlib import Path

import pytest

from wireproof import Status, Verdict, check

SERVER = [sys.executable, Path(__file__).with_name("server.py"), "{address}"]
TOGGLE = "sh -c 'kill -USR1 {pid}'"


def test_grpcios_own_server_conforms():
    report = check("grpc-health", exec=SERVER, toggle=TOGGLE)

    assert report.verdict is Verdict.CONFORMANT
    assert {result.status for result in report.results} == {Status.PASSED}


@pytest.mark.parametrize(
    ("variant", "broken"),
    [
        ("ForgetsTheStatus", ["HLT-CHK-001", "HLT-CHK-002"]),
        ("NoOverallStatus", ["HLT-CHK-002"]),
        ("AlwaysServing", ["HLT-CHK-003"]),
        ("DiesOnUnknownNames", ["HLT-CHK-003"]),
        ("OnlyChanges", ["HLT-WAT-002"]),
        ("WatchNotFound", ["HLT-WAT-003"]),
        ("OneShot", ["HLT-WAT-004"]),
        ("NeverUpdates", ["HLT-WAT-005"]),
    ],
)
def test_a_broken_server_fails_exactly_what_it_breaks(variant, broken):
    report = check("grpc-health", exec=[*SERVER, variant], service="shop.Cart", toggle=TOGGLE, timeout=10)

    assert [result.id for result in report.having(Status.FAILED, Status.INCONCLUSIVE)] == broken


def test_watch_is_optional():
    report = check("grpc-health", exec=[*SERVER, "NoWatch"], toggle=TOGGLE)

    assert report.verdict is Verdict.CONFORMANT
    assert {result.status for result in report.results if "WAT" in result.id} == {Status.UNSUPPORTED}


def test_what_cannot_be_judged_is_no_pass():
    report = check("grpc-health", exec=SERVER, service="shop.Misspelt")

    assert report.verdict is Verdict.PARTIAL
    assert (report["HLT-CHK-001"].status, report["HLT-CHK-001"].option) == (Status.NOT_RUN, "--service")
