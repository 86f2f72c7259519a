"""Each suite on the real services. The baselines hold every expected result, and the evidence for each failure."""

import contextlib
import os
import shlex
from pathlib import Path

import pytest

from interop.checking import check
from interop.coala.launch import command
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import free_address
from wireproof_reports.model import Status

HERE = Path("interop/coala")
CHECKOUT = os.environ.get("WIREPROOF_COALA_CHECKOUT")
needs_checkout = pytest.mark.skipif(
    not CHECKOUT, reason="COALA is in no registry: set WIREPROOF_COALA_CHECKOUT to a checkout of commit e55ac8a"
)
PACKAGES = ["easyfl", pytest.param("coala", marks=needs_checkout)]
IMPLEMENTATIONS = {"easyfl": ("EasyFL", "0.1.2"), "coala": ("COALA", "e55ac8a")}
DATA = ["--input-shape", "4", "--classes", "2"]
ANY_PORT = "127.0.0.1:0"

# Every requirement that is neither passed nor failed, and the one that stands in its way.
UNJUDGED = {
    ("easyfl", "server"): {"FL-RUN-012": ""},
    ("easyfl", "client"): {},
    ("easyfl", "tracker"): {"FL-TRK-012": "FL-TRK-007", "FL-TRK-017": "FL-TRK-007"},
    ("coala", "server"): {
        "FL-RUN-012": "",
        **dict.fromkeys(["FL-TEST-004", "FL-TEST-005", "FL-TEST-006", "FL-TEST-007"], "FL-TEST-002"),
        **dict.fromkeys(["FL-STOP-002", "FL-STOP-004"], "FL-STOP-001"),
    },
    ("coala", "client"): {},
    ("coala", "tracker"): {
        **dict.fromkeys(["FL-TRK-009", "FL-TRK-010", "FL-TRK-011", "FL-TRK-023", "FL-TRK-024"], "FL-TRK-004"),
        "FL-TRK-016": "FL-TRK-007",
    },
}


def launch(package, role, *flags):
    checkout = ["--checkout", CHECKOUT] if package == "coala" else []
    return shlex.join(command(role, "--port", "{port}", "--dir", "{dir}", *checkout, *flags))


def expect_baseline(package, role, flags, options):
    baseline = ["--baseline", HERE / f"baselines/{package}-{role}.yaml", "--level", "should"]
    target = ["--exec", launch(package, role, *flags), "--hazards"]
    published = {"publish_as": f"coala-{role}-{package}", "implementation": IMPLEMENTATIONS[package]}
    report = check(f"coala-{role}", *target, *options, *baseline, **published)

    assert report.gate.problems == []
    assert report.facts["dialect"] == package
    unjudged = report.having(Status.NOT_RUN, Status.INCONCLUSIVE, Status.UNSUPPORTED)
    assert {result.id: result.blocked_by for result in unjudged} == UNJUDGED[package, role]


@pytest.mark.waits
@pytest.mark.parametrize("package", PACKAGES)
def test_server(package):
    # COALA ends no run with test_in_client, so that is left to the checks which ask for it.
    settings = ["--settings", HERE / "test-in-server.yaml"] if package == "coala" else []
    flags = ["--settings", "{settings}", "--tracker-addr", "{tracker_addr}"]
    expect_baseline(package, "server", flags, ["--tracker-addr", ANY_PORT, "--timeout", "6", *DATA, *settings])


@pytest.mark.waits
@pytest.mark.parametrize("package", PACKAGES)
def test_client(package):
    flags = ["--settings", "{settings}", "--server-addr", "{server_addr}"]
    expect_baseline(
        package,
        "client",
        flags,
        ["--server-addr", ANY_PORT, "--partition-sizes", "8:4,24:6,16:10", "--timeout", "10", *DATA],
    )


@pytest.mark.parametrize("package", PACKAGES)
def test_tracker(package):
    expect_baseline(package, "tracker", [], [])


@pytest.mark.parametrize("package", PACKAGES)
def test_a_tracker_in_use_is_found_and_only_read(package, tmp_path):
    address = free_address()
    words = shlex.split(launch(package, "tracker").format(port=address.port, dir=tmp_path))
    with contextlib.ExitStack() as stack:
        stack.callback(Process(words).stop)
        report = check("coala-tracker", str(address), "--wait", "60")

    assert (report.facts["dialect"], report.gate.passed) == (package, True)
    assert [result.id for result in report.having(Status.PASSED)] == ["FL-TRK-014", "FL-TRK-020"]


def test_settings_of_a_server_are_inferred(tmp_path):
    settings = tmp_path / "settings.yaml"
    settings.write_text("server: {rounds: 2, clients_per_round: 3, aggregation_strategy: equal}")

    report = check(
        "coala-server", "--exec", launch("easyfl", "server", "--settings", settings), "--only", "FL-AGG-00[12]"
    )

    assert "rounds 2, clients_per_round 3" in report.facts["inferred settings"]
    assert report["FL-AGG-002"].status is Status.PASSED
    assert (report["FL-AGG-001"].status, report["FL-AGG-001"].option) == (Status.NOT_RUN, "--settings")


@needs_checkout
def test_the_hang_of_coala_with_its_defaults_is_one_failure():
    report = check("coala-server", "--exec", launch("coala", "server"), "--timeout", "6", "--skip", "FL-WIRE-004")

    assert [result.id for result in report.having(Status.FAILED)] == ["FL-TEST-002"]
    assert report["FL-AGG-001"].status is Status.PASSED
    assert report["FL-UPL-002"].blocked_by == "FL-TEST-002"
