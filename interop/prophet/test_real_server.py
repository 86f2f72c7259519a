"""The suite against MatrixCube's own Prophet. The baseline gives the source line behind each failure."""

import shlex
from pathlib import Path

import pytest

from conformance.tests.prophet_servers import PATIENCE, bootstrap, started
from interop.checking import check
from interop.prophet.installs import MATRIXCUBE
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.prophet.client import Client
from wireproof_reports.model import Status, Verdict

HERE = Path(__file__).parent


def server(*flags):
    return shlex.join([str(MATRIXCUBE.folder / "server"), "-address", "{address}", "-dir", "{dir}", *flags])


def test_the_whole_suite():
    report = check(
        "prophet",
        *("--exec", server("-max-down-time", "8s", "-merge-after", "2s"), "--settings", HERE / "short-times.yaml"),
        *("--follower-exec", server("-follow"), "--step-down", "sh -c 'kill -USR1 {pid}'"),
        *("--hazards", "--level", "should", "--require-complete", "--baseline", HERE / "baselines/matrixcube.yaml"),
        publish_as="prophet-matrixcube",
        implementation=("MatrixCube Prophet", "0.3.0"),
    )

    assert report.gate.problems == []
    assert report.verdict is Verdict.NONCONFORMANT
    assert {result.status for result in report.results} == {Status.PASSED, Status.FAILED}
    # Only the five requests that are known to end it did so.
    assert [log.ending for log in report.logs if log.ending != "stopped by wireproof"] == ["exited with status 1"] * 5


def test_the_json_adapter_and_undeclared_joint_consensus():
    only = ["PRO-STO-001", "PRO-HB-001", "PRO-RES-00[12]", "PRO-SCH-01[238]", "PRO-JOB-005"]

    report = check(
        "prophet", "--exec", server("-adapter", "json", "-joint-consensus"), *(f"--only={id_}" for id_ in only)
    )

    assert report.facts["adapter"] == "json"
    assert [result.id for result in report.having(Status.FAILED)] == ["PRO-SCH-018"]
    assert [result.id for result in report.having(Status.UNSUPPORTED)] == ["PRO-JOB-005"]
    assert len(report.having(Status.PASSED)) == 6


def test_without_disposable_the_cluster_is_left_as_it_was(tmp_path):
    argv = [MATRIXCUBE.folder / "server", "-address", str(free_address()), "-dir", tmp_path]
    with started(list(map(str, argv))) as address, Client(address, timeout=PATIENCE) as client:
        state = bootstrap(client)
        before = state()

        report = check("prophet", str(address))

        assert state() == before
    assert {result.status for result in report.results} == {Status.PASSED, Status.NOT_RUN}


@pytest.mark.parametrize("adapter", ["protobuf", "json"])
def test_a_plain_run_finds_the_adapter_of_an_empty_server(adapter, tmp_path):
    argv = [MATRIXCUBE.folder / "server", "-address", str(free_address()), "-dir", tmp_path, "-adapter", adapter]
    with started(list(map(str, argv))) as address:
        report = check("prophet", str(address))

    assert (report.facts["adapter"], report.gate.passed) == (adapter, True)
