"""No reply and no output can hang a run or exhaust its memory."""

import contextlib
import shlex
import sys
from pathlib import Path

import pytest

from wireproof_conformance.crossplane.suite import SAMPLE_FILES, SUITE
from wireproof_conformance.engine.grpc_client import Connection
from wireproof_conformance.engine.process import Process, memory
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.sockets import free_address, refusal, wait_for
from wireproof_protos.errors import InputError
from wireproof_reports.model import Status

FUNCTIONS = Path(__file__).with_name("hostile_functions.py")
FILES = {name: SAMPLE_FILES[name] for name in ("xr", "composition", "function_credentials")}
MOST_MEMORY = 500 * 1024 * 1024


@pytest.fixture
def run(tmp_path):
    """Checks a hostile function, and holds the growth of this process to a limit meanwhile."""

    def run(name, files=FILES, **options):
        address = free_address()
        server = Process([sys.executable, str(FUNCTIONS), name, str(address)])
        try:
            assert wait_for(lambda: not refusal(address), 300), server.output
            Path("/proc/self/clear_refs").write_text("5")
            before = peak_memory()
            try:
                return check(
                    SUITE, SUITE.options(address=str(address), disposable=True, out=tmp_path, **files, **options)
                )
            finally:
                assert peak_memory() - before < MOST_MEMORY
                assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 20 * 1024 * 1024
        finally:
            server.stop(grace=0)

    return run


def peak_memory():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def ids(report, status):
    assert [result.message for result in report.results if "fault in wireproof" in result.message] == []
    return {result.id for result in report.having(status)}


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("huge", "XFN-RPC-010"),
        ("garbage", "XFN-RES-004"),
        ("huge-error", "XFN-RES-004"),
        ("endless-requirements", "XFN-REQ-001"),
    ],
)
def test_a_reply_that_crossplane_could_not_use_is_a_failure(run, name, broken):
    report = run(name, only=["XFN-RPC-01*", "XFN-RE[SQ]-*"])

    assert broken in ids(report, Status.FAILED)


@pytest.mark.parametrize("name", ["tiny-results", "tiny-resources", "tiny-values"])
def test_a_reply_of_countless_small_things_is_inconclusive(run, name):
    report = run(name)

    assert (report.verdict, ids(report, Status.FAILED)) == ("partial", set())
    assert "too much to examine" in report["XFN-RES-004"].message


def test_large_replies_are_examined_until_the_memory_allowance_is_used_up(run, monkeypatch):
    only = ["XFN-RPC-001", "XFN-TAG-001"]
    roomy = run("large", only=only, files={})
    monkeypatch.setattr(memory, "ALLOWED_BYTES", -MOST_MEMORY)
    used_up = run("large", only=only, files={})

    assert ids(roomy, Status.PASSED) == set(only)
    assert "MiB of memory" in used_up["XFN-TAG-001"].message
    assert ids(used_up, Status.INCONCLUSIVE) == {"XFN-TAG-001"}


@pytest.mark.waits
@pytest.mark.parametrize("name", ["silent", "endless-stream"])
def test_a_call_that_never_ends_passes_nothing(run, name):
    report = run(name, timeout=1)

    assert ids(report, Status.PASSED) == set()
    assert ids(report, Status.INCONCLUSIVE) | ids(report, Status.FAILED)


@pytest.mark.waits
@pytest.mark.parametrize("name", ["endless-noise", "endless-frames", "drip", "compression-bomb"])
def test_bytes_that_are_no_answer_end_the_run_with_a_message(run, name):
    with pytest.raises(InputError, match="speaks HTTP/2"):
        run(name, timeout=60)


def test_noise_is_never_taken_for_a_status_of_the_server():
    address, codes = free_address(), set()
    server = Process([sys.executable, str(FUNCTIONS), "endless-noise", str(address)])
    try:
        assert wait_for(lambda: not refusal(address), 300), server.output
        for _ in range(50):
            with contextlib.closing(Connection(address)) as connection:
                codes.add(connection.knock(60).code)
    finally:
        server.stop(grace=0)

    assert codes == {"UNAVAILABLE"}


@pytest.mark.parametrize("flood", ["yes", "cat /dev/zero", "cat /dev/urandom >&2"])
def test_a_program_that_floods_its_output_gets_one_short_message(tmp_path, flood):
    before = memory.MemoryAllowance()

    with pytest.raises(InputError, match="did not listen") as raised:
        check(SUITE, SUITE.options(command=shlex.join(["sh", "-c", flood]), wait=0.5, out=tmp_path))

    assert len(str(raised.value)) < 2_000
    assert not before.used_up
