"""The COALA suites on targets that are absent, broken, wedged, or right in ways that the reference is not."""

import contextlib
import os
import pickle
import shlex
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from conformance.tests.coala_targets import DATA, SimpleServer, call, ids, listening, run_suite
from wireproof_conformance.coala.listener import ACCEPTED
from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.address import LOOPBACK
from wireproof_protos.coala.models import read_model
from wireproof_protos.coala.writer import RELU, linear, sequential, write_model
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb
from wireproof_reports.model import Status

SHORT = "server: {rounds: 2, clients_per_round: 2}\n"


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def run(tmp_path):
    return lambda role, **options: run_suite(role, tmp_path, **options)


@pytest.fixture
def settings(tmp_path):
    def write(text):
        (tmp_path / "settings.yaml").write_text(text)
        return tmp_path / "settings.yaml"

    return write


@pytest.fixture
def serve(stack):
    def serve(role, *flags):
        process = Process(shlex.split(reference_command(f"coala-{role}", "--address", "127.0.0.1:0", *map(str, flags))))
        stack.callback(process.stop, grace=0)
        return process.first_line(60).decode().split()[-1]

    return serve


@pytest.fixture
def listen(stack):
    return lambda service, handler: stack.enter_context(listening(service, handler))


def test_a_closed_port_is_exit_2(tmp_path):
    argv = ["check", "coala-server", str(free_address()), "--wait", "0.1", "--out", tmp_path]

    done = subprocess.run([sys.executable, "-m", "wireproof", *argv], capture_output=True, text=True)

    assert done.returncode == 2
    assert "cannot connect" in done.stderr
    assert "Traceback" not in done.stderr


def test_another_protocol_is_named(run, stack):
    server = stack.enter_context(socket.create_server((LOOPBACK, 0)))

    def answer():
        with contextlib.suppress(OSError):
            while True:
                connection, _ = server.accept()
                with connection, contextlib.suppress(OSError):
                    connection.recv(4096)
                    connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    threading.Thread(target=answer, daemon=True).start()
    stack.callback(server.shutdown, socket.SHUT_RDWR)

    with pytest.raises(InputError, match="is no plaintext gRPC service"):
        run("tracker", address=f"{LOOPBACK}:{server.getsockname()[1]}")


@pytest.mark.parametrize(
    ("role", "options", "remedy"),
    [("tracker", {}, "Check it with coala-client"), ("client", {"dialect": "easyfl"}, "Leave out --dialect")],
)
def test_the_wrong_role_or_dialect_is_named(run, listen, role, options, remedy):
    address = listen("ClientService", lambda request: ACCEPTED)
    callback = {"server_addr": str(free_address())} if role == "client" else {}

    with pytest.raises(InputError, match=remedy):
        run(role, address=address, **options, **callback)


def test_a_server_address_that_is_taken_is_named(run, listen):
    taken = listen("ServerService", lambda request: ACCEPTED)

    with pytest.raises(InputError, match="--server-addr: cannot listen"):
        run("client", address=taken, server_addr=taken)


@pytest.mark.parametrize(
    ("role", "options", "cause"),
    [
        ("client", {}, "Add --server-addr"),
        ("client", {"server_addr": "127.0.0.1:0"}, "cannot guess port 0"),
        ("client", {"server_addr": "127.0.0.1:1", "partition_sizes": "8,4"}, "TRAIN:TEST"),
        ("client", {"server_addr": "127.0.0.1:1", "partition_sizes": "8:4", "data_index": 1}, "names no partition"),
        ("server", {"input_shape": "4"}, "go together"),
        ("server", {"input_shape": "4,-1", "classes": 2}, "is not a shape"),
        ("server", {"input_shape": "100000,100000", "classes": 2}, "Use --model"),
        ("server", {"advertise": "127.0.0.1:80"}, "without a port"),
        ("server", {"address": None, "command": "server {address} {tracker_addr}"}, "Add --tracker-addr"),
    ],
)
def test_a_mistake_in_the_options_is_named(run, role, options, cause):
    with pytest.raises(InputError, match=cause):
        run(role, **{"address": str(free_address()), **options})


def test_a_server_elsewhere_needs_a_way_back():
    with pytest.raises(InputError, match="Add --advertise"):
        load_suite("coala-server").options(address="server.invalid:22999").validate()


def test_a_mistake_in_the_settings_has_its_line(run, settings):
    with pytest.raises(InputError, match=r"settings.yaml:2: server.round"):
        run("server", address=str(free_address()), settings=settings("server:\n  round: 3\n"))


def test_an_applications_own_settings_are_passed_over_and_named(run, listen, settings):
    file = settings("loss: mse\ntest_mode: test_in_server\nserver: {rounds: 2, clients_per_round: 2, cut_layer: 3}")
    address = listen("ServerService", SimpleServer())

    report = run("server", address=address, disposable=True, settings=file, only=["FL-RUN-003"])

    assert report["FL-RUN-003"].status is Status.PASSED
    assert any(note.endswith(": loss, server.cut_layer.") for note in report.notes)


def test_a_server_that_is_busy_is_neither_failed_nor_stopped(run, listen):
    requests = []
    busy = pb.Status(code=pb.SC_ALREADY_EXISTS, message="busy")
    address = listen("ServerService", lambda request: requests.append(request) or busy)

    report = run("server", address=address, disposable=True)

    assert ids(report, Status.FAILED) == []
    assert "busy with another run" in report["FL-RUN-001"].message
    assert not report.gate.passed
    assert {type(request) for request in requests} == {pb.RunRequest}


@pytest.mark.parametrize("role", ["server", "client", "tracker"])
def test_the_easyfl_dialect_is_detected_and_spoken(run, serve, settings, role):
    callback = str(free_address())
    tracking = settings("server: {rounds: 1, clients_per_round: 2, track: true}\nclient: {track: true}\n")
    flags, options, only = {
        "server": (["--settings", tracking, "--tracker-addr", callback], {"tracker_addr": callback}, "FL-TEST-00[125]"),
        "client": (["--server-addr", callback], {"server_addr": callback, **DATA}, "FL-CLI-01[017]"),
        "tracker": ([], {}, "FL-TRK-01[067]"),
    }[role]

    report = run(role, address=serve(role, "--dialect", "easyfl", *flags), disposable=True, only=[only], **options)

    assert report.facts["dialect"] == "easyfl"
    assert len(ids(report, Status.PASSED)) == 3


def test_an_inferred_setting_that_could_be_a_fault_is_no_pass(run, serve, settings):
    file = settings("server: {rounds: 2, clients_per_round: 6, aggregation_strategy: equal}")

    report = run(
        "server", address=serve("server", "--settings", file), disposable=True, only=["FL-AGG-00[12]", "FL-SEL-00[13]"]
    )

    assert "rounds 2, clients_per_round 6" in report.facts["inferred settings"]
    assert ids(report, Status.PASSED) == ["FL-AGG-002", "FL-SEL-001", "FL-SEL-003"]
    assert (report["FL-AGG-001"].status, report["FL-AGG-001"].option) == (Status.NOT_RUN, "--settings")


def test_a_rule_of_its_own_fails_only_if_it_is_not_declared(run, serve, settings):
    file = settings("server: {rounds: 1, clients_per_round: 3}")
    median = "wireproof_reference.coala.server.aggregation:median"
    options = {"address": serve("server", "--settings", file, "--aggregator", median), "disposable": True}
    options |= {"settings": file, "only": ["FL-AGG-001", "FL-UPL-006"]}

    undeclared = run("server", **options)
    declared = run("server", aggregation="custom", **options)

    assert ids(undeclared, Status.FAILED) == ["FL-AGG-001"]
    assert [declared[id_].status for id_ in options["only"]] == [Status.UNSUPPORTED, Status.PASSED]


def test_a_template_is_averaged_in_its_own_architecture(run, listen, settings, tmp_path):
    layers = linear(np.ones((5, 3), np.float64), np.ones(5, np.float64)), RELU, linear(np.ones((2, 5), np.float16))
    (tmp_path / "model.pkl").write_bytes(write_model(sequential(*layers)))
    options = {"settings": settings(SHORT + "test_mode: test_in_server"), "model": tmp_path / "model.pkl"}

    report = run(
        "server",
        address=listen("ServerService", SimpleServer()),
        disposable=True,
        only=["FL-AGG-001", "FL-PAY-*"],
        **options,
    )

    assert ids(report, Status.PASSED) == ["FL-AGG-001", "FL-PAY-001", "FL-PAY-003"]
    assert report["FL-PAY-002"].status is Status.NOT_RUN


@pytest.mark.waits
@pytest.mark.parametrize(("habit", "broken"), [("answers_at_once", "FL-RUN-004"), ("one_by_one", "FL-OPS-005")])
def test_a_server_that_breaks_a_should_fails_no_must(run, listen, settings, habit, broken):
    only = ["FL-RUN-00[1-46]", "FL-SEL-001", "FL-OPS-00[125]", "FL-AGG-001", "FL-UPL-003", "FL-WIRE-001"]
    options = {"settings": settings(SHORT + "test_mode: test_in_server"), "timeout": 10.0, "only": only}

    report = run("server", address=listen("ServerService", SimpleServer(**{habit: True})), disposable=True, **options)

    assert ids(report, Status.FAILED) == [broken]
    assert len(ids(report, Status.PASSED)) == 11


@pytest.mark.waits
def test_the_last_checks_leave_a_correct_server_working(run, serve, settings):
    address = serve("server", "--settings", settings(SHORT))

    report = run("server", address=address, disposable=True, only=["FL-WIRE-004", "FL-RUN-009", "FL-RUN-012"])

    assert (ids(report, Status.PASSED), report.gate.passed) == (["FL-RUN-009", "FL-WIRE-004"], True)


@pytest.mark.waits
def test_a_wedged_server_is_one_failure(run, serve, settings):
    address = serve("server", "--settings", settings(SHORT), "--defect", "hangs-after-tests")

    report = run("server", address=address, disposable=True, timeout=10.0)

    assert ids(report, Status.FAILED) == ["FL-TEST-002"]
    assert report["FL-AGG-001"].status is Status.PASSED
    assert {report[id_].blocked_by for id_ in ("FL-UPL-002", "FL-RUN-009", "FL-WIRE-003")} == {"FL-TEST-002"}


def test_a_dead_server_is_one_failure(run, serve, settings):
    file = settings(SHORT)
    address = serve("server", "--settings", file, "--defect", "crashes-on-junk")

    report = run(
        "server", address=address, disposable=True, settings=file, wait=0.2, only=["FL-WIRE-00[34]", "FL-UPL-004"]
    )

    assert ids(report, Status.FAILED) == ["FL-WIRE-003"]
    assert {report[id_].blocked_by for id_ in ("FL-WIRE-004", "FL-UPL-004")} == {"FL-WIRE-003"}


@pytest.mark.waits
@pytest.mark.parametrize(
    ("defect", "broken"), [("crashes-on-junk", "FL-WIRE-003"), ("misses-early-uploads", "FL-UPL-004")]
)
def test_a_server_of_ours_is_restarted(run, defect, broken):
    report = run("server", reference=True, defect=defect, only=[broken, "FL-UPL-011"])

    assert [report[id_].status for id_ in (broken, "FL-UPL-011")] == [Status.FAILED, Status.PASSED]
    assert len(report.logs) == 2


@pytest.mark.waits
def test_a_client_that_falls_silent_is_one_failure(run, listen):
    server, silent = str(free_address()), threading.Event()

    def operate(request):
        if request.config.optimizer.type == "SGD":
            silent.set()
        if not silent.is_set():
            model = read_model(request.model)
            trained = model.with_tensors({"bias": model.tensors["bias"] + request.config.local_epoch})
            upload = pb.UploadRequest(round_id=request.config.round_id, content=pb.UploadContent(data=trained))
            threading.Thread(target=call, args=[server, "Upload", upload]).start()
        return ACCEPTED

    only = ["FL-CLI-009", "FL-CLI-012", "FL-CLI-018", "FL-CLI-020"]
    report = run(
        "client",
        address=listen("ClientService", operate),
        server_addr=server,
        disposable=True,
        timeout=10.0,
        only=only,
        **DATA,
    )

    assert [report[id_].status for id_ in only] == [Status.PASSED, Status.FAILED, Status.NOT_RUN, Status.NOT_RUN]
    assert report["FL-CLI-018"].blocked_by == "FL-CLI-012"


@pytest.mark.waits
def test_a_client_may_be_busy_for_a_moment_after_its_upload(run, listen):
    server, busy = str(free_address()), threading.Lock()

    def work(request):
        upload = pb.UploadRequest(round_id=request.config.round_id, content=pb.UploadContent(data=request.model))
        call(server, "Upload", upload)
        time.sleep(0.2)
        busy.release()

    def operate(request):
        if not busy.acquire(blocking=False):
            return pb.Status(code=pb.SC_ALREADY_EXISTS, message="busy")
        threading.Thread(target=work, args=[request]).start()
        return ACCEPTED

    report = run(
        "client", address=listen("ClientService", operate), server_addr=server, disposable=True, only=["FL-CLI-002"]
    )

    assert report["FL-CLI-002"].status is Status.PASSED


@pytest.mark.waits
def test_reports_that_come_after_the_run_are_not_taken_for_those_of_the_next(run, listen, settings):
    tracker = str(free_address())

    def report_round(round_id):
        call(tracker, "TrackRoundMetric", pb.TrackRoundMetricRequest(round_metric={"round_id": round_id}))

    class ReportsLate(SimpleServer):
        def train(self, request):
            super().train(request)
            report_round(0)
            threading.Timer(0.3, report_round, [1]).start()

    file = settings("server: {rounds: 2, clients_per_round: 2, track: true}\ntest_mode: test_in_server")
    options = {"settings": file, "tracker_addr": tracker, "only": ["FL-RUN-006", "FL-REP-002"]}

    report = run("server", address=listen("ServerService", ReportsLate()), disposable=True, **options)

    assert ids(report, Status.PASSED) == ["FL-REP-002", "FL-RUN-006"]


def test_an_upload_that_would_run_a_command_is_only_reported(run, listen, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    server = str(free_address())

    def operate(request):
        kind = pb.DATA_TYPE_PERFORMANCE if request.type == pb.OP_TYPE_TEST else pb.DATA_TYPE_PARAMS
        upload = pb.UploadRequest(content=pb.UploadContent(data=pickle.dumps(MakesAFolder()), type=kind))
        threading.Thread(target=call, args=[server, "Upload", upload]).start()
        return ACCEPTED

    report = run(
        "client",
        address=listen("ClientService", operate),
        server_addr=server,
        disposable=True,
        only=["FL-PAY-*"],
        **DATA,
    )

    assert ids(report, Status.FAILED) == ["FL-PAY-001", "FL-PAY-004"]
    assert not (tmp_path / "ran").exists()
