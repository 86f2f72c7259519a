"""Targets whose traffic is endless, huge, slow or garbage. Each run must end, blame the target, and keep little."""

import contextlib
import itertools
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from conformance.tests.coala_targets import DATA, call, ids, listening, run_suite
from wireproof_conformance.coala.listener import ACCEPTED
from wireproof_conformance.coala.server.stage import SPARE_BYTES
from wireproof_conformance.coala.server.tracker import Reports
from wireproof_conformance.engine.grpc_client import Connection
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.coala.dialects import COALA
from wireproof_protos.pb import coala as pb
from wireproof_reports.model import Status

MIB = 1024 * 1024
TEST = {"type": pb.OP_TYPE_TEST}


def check_server(folder, train, **options):
    """`train` is given the Run request, a function that sends an operation, and a semaphore that counts uploads."""
    uploads = threading.Semaphore(0)

    def serve(request):
        def operate(round_id, **fields):
            operation = pb.OperateRequest(**{"model": request.model, "config": {"round_id": round_id}, **fields})
            return call(request.clients[0].address, "Operate", operation).ok

        if isinstance(request, pb.RunRequest):
            train(request, operate, uploads)
        elif isinstance(request, pb.UploadRequest):
            uploads.release()
        return ACCEPTED

    (folder / "settings.yaml").write_text("server: {rounds: 2, clients_per_round: 1}")
    with listening("ServerService", serve) as address:
        options = {"only": ["FL-RUN-003", "FL-SEL-001", "FL-TEST-002"], **options}
        return run_suite(
            "server", folder, address=address, disposable=True, settings=folder / "settings.yaml", **options
        )


@pytest.mark.waits
def test_a_server_that_tests_for_ever(tmp_path):
    def train(request, operate, uploads):
        operate(0)
        while uploads.acquire(timeout=20) and operate(0, **TEST):
            pass

    report = check_server(tmp_path, train)

    assert ids(report, Status.FAILED) == ["FL-TEST-002"]
    assert report["FL-TEST-002"].failure.received == "one TEST after another"


@pytest.mark.waits
def test_a_server_that_sends_operations_without_end(tmp_path):
    def train(request, operate, uploads):
        while operate(0):
            pass

    report = check_server(tmp_path, train)

    assert report["FL-SEL-001"].status is Status.FAILED


@pytest.mark.waits
def test_a_server_whose_models_keep_growing_fills_no_memory(tmp_path):
    def train(request, operate, uploads):
        for round_id in itertools.count():
            model = request.model + bytes([round_id]) * 12 * MIB
            if not (operate(round_id, model=model) and uploads.acquire(timeout=20)):
                return

    tracemalloc.start()
    try:
        report = check_server(tmp_path, train)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert report["FL-RUN-003"].failure.received == "far more bytes than that"
    assert peak < 3 * SPARE_BYTES


def test_reports_without_end_are_not_all_kept():
    small, large = Reports(), Reports()
    for _ in range(11_000):
        small.accept(pb.TrackRoundMetricRequest())
    for _ in range(20):
        large.accept(pb.TrackTaskMetricRequest(task_metric={"configuration": "x" * (MIB - 100)}))

    assert (len(small.requests), len(large.requests)) == (10_000, 2)


def check_client(folder, react):
    server = free_address()

    def operate(request):
        threading.Thread(target=react, args=[server], daemon=True).start()
        return ACCEPTED

    with listening("ClientService", operate) as address:
        options = {"server_addr": str(server), "disposable": True, "track": True, "timeout": 10.0}
        return run_suite("client", folder, address=address, only=["FL-CLI-002"], **options)["FL-CLI-002"]


@pytest.mark.waits
@pytest.mark.parametrize(
    ("payload", "shown"),
    [
        (lambda: pb.UploadRequest(content={"data": bytes(33 * MIB)}).SerializeToString(), "has more than 33,5"),
        (lambda: pb.UploadRequest(client_id="x" * 3 * MIB).SerializeToString(), "bytes beside its model"),
        (lambda: b"\xff\xff", "does not decode"),
    ],
    ids=["a huge model", "a huge name", "garbage"],
)
def test_an_upload_that_cannot_be_taken_is_named_in_the_failure(tmp_path, payload, shown):
    encoded = payload()

    def upload(server):
        with contextlib.closing(Connection(server)) as connection:
            connection.call(COALA.method("Upload").path, encoded, 30)

    result = check_client(tmp_path, upload)

    assert result.status is Status.FAILED
    assert any(shown in step.title for step in result.failure.exchange)


@pytest.mark.waits
def test_uploads_that_never_finish_hold_up_nothing(tmp_path):
    over = threading.Event()

    def begin_uploads(server):
        with contextlib.closing(Connection(server)) as connection:
            path = COALA.method("Upload").path
            calls = [connection.begin_slowly(path, lambda: bytes(over.wait()), 600) for _ in range(8)]
            for each in calls:
                each.response()

    try:
        assert check_client(tmp_path, begin_uploads).failure.received == "none within 10 s"
    finally:
        over.set()


REPLIES = {
    "garbage": lambda source: b"\xff" + source.randbytes(20),
    "huge": lambda source: pb.RunResponse(status={"message": "x" * 2 * MIB}).SerializeToString(),
    "long refusal": lambda source: pb.RunResponse(status={"code": 99, "message": "x" * 60_000}).SerializeToString(),
}


@pytest.mark.waits
@pytest.mark.parametrize(
    ("role", "reply"), [*zip(("server", "client", "tracker"), REPLIES, strict=True), ("tracker", "garbage")]
)
def test_senseless_replies_fail_the_target_and_not_the_suite(tmp_path, role, reply):
    source, service = random.Random(0), {"tracker": "TrackingService"}.get(role, f"{role.title()}Service")
    handler = grpc.unary_unary_rpc_method_handler(lambda request, context: REPLIES[reply](source))
    handlers = {method.name: handler for method in COALA.service(service)}
    server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler(f"coala.pb.{service}", handlers)])
    address = Address(LOOPBACK, server.add_insecure_port(f"{LOOPBACK}:0"))
    options = {"server": DATA, "client": {"server_addr": str(free_address()), **DATA}}.get(role, {})
    server.start()
    try:
        report = run_suite(role, tmp_path, address=str(address), disposable=True, **options)
    finally:
        server.stop(None)

    assert ids(report, Status.FAILED)
    assert ids(report, Status.INCONCLUSIVE) == []
    assert [result.id for result in report.having(Status.PASSED) if result.level == "MUST"] == []
    assert (tmp_path / "report/report.json").stat().st_size < 300_000
