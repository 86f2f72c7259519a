"""What the COALA suites let through the gate, and what they send to a target in use."""

import threading

import grpc
import numpy as np
import pytest

from conformance.tests.coala_targets import SimpleServer, call, ids, listening, run_suite, serving
from wireproof_conformance.coala import calls
from wireproof_conformance.coala.listener import ACCEPTED
from wireproof_conformance.engine.output.conclusion import require_a_verdict
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.coala.dialects import COALA
from wireproof_protos.coala.settings import Settings
from wireproof_protos.coala.writer import linear, write_model
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Call, Reply
from wireproof_reference.coala.client.defects import DEFECTS as CLIENT_DEFECTS
from wireproof_reference.coala.learning.data import Synthetic
from wireproof_reference.coala.server.defects import DEFECTS as SERVER_DEFECTS
from wireproof_reference.coala.tracker.core import TrackerCore
from wireproof_reference.coala.tracker.defects import DEFECTS as TRACKER_DEFECTS
from wireproof_reference.core import Received, Send, Started
from wireproof_reports.model import Status

BROKEN = pb.Status(code=pb.SC_UNKNOWN, message="out of memory")
MISFIT = pb.Status(code=pb.SC_UNKNOWN, message="mat1 and mat2 shapes cannot be multiplied (8x784 and 4x2)")
MODEL = write_model(linear(np.ones((2, 4), "f4"), np.ones(2, "f4")))


@pytest.fixture
def run(tmp_path):
    return lambda role, address, **options: run_suite(role, tmp_path, address=address, wait=0.2, **options)


def problems(report):
    return {problem.kind for problem in report.gate.problems}


def answers(core, method, request):
    effects = core.handle(Received("caller", Call(1, method, request)), 0.0)
    return [each.message.body for each in effects if isinstance(each, Send) and isinstance(each.message, Reply)]


def started(core):
    core.handle(Started({}), 0.0)
    return core


def tracker():
    core = started(TrackerCore())
    return lambda method, payload: answers(core, method, method.request.FromString(payload))[0].SerializeToString()


@pytest.mark.parametrize("disposable", [False, True])
@pytest.mark.parametrize("fate", ["dies", pytest.param("hangs", marks=pytest.mark.waits), "internal", "unknown"])
def test_a_tracker_that_breaks_down_after_its_first_call_fails_the_gate(run, monkeypatch, fate, disposable):
    monkeypatch.setattr(calls, "LEAST_PATIENCE", 0.5)
    work, called = tracker(), threading.Event()

    def answer(method, payload, context):
        if payload == b"\xff" or (fate == "internal" and called.is_set()):
            context.abort(grpc.StatusCode.INTERNAL, "broken")
        if not called.is_set():
            called.set()
            return work(method, payload)
        if fate == "dies":
            server.stop(None)
        if fate == "hangs":
            ended = threading.Event()
            context.add_callback(ended.set)
            ended.wait(60)
        return method.response(status=BROKEN).SerializeToString()

    with serving("TrackingService", answer) as (address, server):
        report = run("tracker", address, disposable=disposable, timeout=0.5 if fate == "hangs" else None)

    assert "target-gone" in problems(report)
    assert len(ids(report, Status.FAILED)) == 1


def test_a_tracker_that_only_knows_no_unknown_task_passes_the_gate(run):
    def answer(method, payload, context):
        return method.response(status={"code": pb.SC_NOT_FOUND if "Get" in method.name else 1}).SerializeToString()

    with serving("TrackingService", answer) as (address, _):
        report = run("tracker", address)

    assert (ids(report, Status.FAILED), report.gate.passed) == (["FL-TRK-014", "FL-TRK-015", "FL-TRK-020"], True)


class WedgedByABadModel(SimpleServer):
    wedged = False

    def __call__(self, request):
        if isinstance(request, pb.RunRequest):
            self.wedged |= not request.model.startswith(b"\x80")
        return BROKEN if self.wedged else super().__call__(request)


@pytest.mark.parametrize("later", [[], ["FL-UPL-011"]], ids=["last", "before-a-should"])
def test_a_server_that_no_longer_completes_a_run_fails_the_gate(run, later):
    with listening("ServerService", WedgedByABadModel()) as address:
        report = run("server", address, disposable=True, only=["FL-RUN-001", "FL-WIRE-004", *later])

    assert ids(report, Status.FAILED) == []
    assert problems(report) == {"target-gone"}
    assert any("no longer completes an ordinary run since FL-WIRE-004" in note for note in report.notes)


def test_a_server_without_settings_passes_the_gate_and_is_told_what_would_count_its_rounds(run):
    with listening("ServerService", SimpleServer()) as address:
        report = run("server", address, disposable=True, only=["FL-RUN-00[13]"])

    assert (report["FL-RUN-003"].status, report["FL-RUN-003"].option) == (Status.NOT_RUN, "--settings")
    assert report.gate.passed


@pytest.mark.parametrize(("status", "passes"), [(MISFIT, True), (BROKEN, False)], ids=["misfit", "broken"])
def test_a_failing_run_is_put_down_to_the_options_only_if_it_speaks_of_shapes(run, status, passes):
    class FailsAtTheEnd(SimpleServer):
        def __call__(self, request):
            super().__call__(request)
            return status if isinstance(request, pb.RunRequest) else ACCEPTED

    with listening("ServerService", FailsAtTheEnd()) as address:
        report = run("server", address, disposable=True, only=["FL-RUN-00[16]"])

    assert report["FL-RUN-006"].option.startswith("--input-shape")
    assert report.gate.passed is passes


class Echo:
    """A client that uploads the model that it got, unless `objection` gives a status."""

    def __init__(self, objection):
        self.server, self.objection = str(free_address()), objection

    def __call__(self, request):
        if status := self.objection(request):
            return status
        upload = pb.UploadRequest(round_id=request.config.round_id, content=pb.UploadContent(data=request.model))
        threading.Thread(target=call, args=[self.server, "Upload", upload]).start()
        return ACCEPTED

    def report(self, run, *only):
        with listening("ClientService", self) as address:
            return run("client", address, server_addr=self.server, disposable=True, only=list(only))


@pytest.mark.waits
@pytest.mark.parametrize("least_epochs", [0, 1])
@pytest.mark.parametrize(("status", "passes"), [(MISFIT, True), (BROKEN, False)], ids=["misfit", "broken"])
def test_a_client_that_refuses_to_train_is_excused_only_if_it_speaks_of_shapes(run, least_epochs, status, passes):
    client = Echo(lambda request: request.config.local_epoch >= least_epochs and status)

    report = client.report(run, "FL-CLI-009", "FL-CLI-002", "FL-WIRE-004")

    assert report.gate.passed is passes


@pytest.mark.waits
def test_a_client_that_the_last_check_wedges_fails_the_gate(run):
    wedged = threading.Event()

    def objection(request):
        if not request.model.startswith(b"\x80"):
            wedged.set()
        return wedged.is_set() and BROKEN

    report = Echo(objection).report(run, "FL-PAY-001", "FL-WIRE-004")

    assert (ids(report, Status.FAILED), problems(report)) == ([], {"target-gone"})


ROLES = {
    "server": (
        SERVER_DEFECTS,
        lambda variant: variant(Settings(), tracker="tracker"),
        ("Run", pb.RunRequest(model=MODEL, clients=[{"client_id": "a", "address": "client"}])),
    ),
    "client": (
        CLIENT_DEFECTS,
        lambda variant: variant([Synthetic(0, (4,), 2).partition(0, 8, 4)], "server"),
        ("Operate", pb.OperateRequest(model=MODEL, config={"batch_size": 4, "optimizer": {"type": "Adam"}})),
    ),
    "tracker": (
        TRACKER_DEFECTS,
        lambda variant: variant(),
        ("TrackTaskMetric", pb.TrackTaskMetricRequest(task_metric={"task_id": "a", "configuration": "{}"})),
    ),
}


@pytest.mark.parametrize("role", ROLES)
def test_each_defect_serves_as_before_after_the_requests_of_a_plain_run(run, role):
    defects, build, (name, normal) = ROLES[role]
    received, work = [], tracker()

    def answer(method, payload, context):
        received.append((method, payload))
        return work(method, payload)

    with serving(COALA.method(name).path.split("/")[1].rpartition(".")[2], answer) as (address, _):
        report = run(role, address, **({"server_addr": str(free_address())} if role == "client" else {}))

    requests = [(method, method.request.FromString(payload)) for method, payload in received]
    if role == "tracker":
        assert report.gate.passed
        assert all(method.name.startswith("Get") or not request.ByteSize() for method, request in requests)
        assert all(getattr(request, "interval", 1) > 0 for _, request in requests)
    else:
        assert requests == []
        with pytest.raises(InputError, match="Add --disposable"):
            require_a_verdict(report)
    for defect in defects:
        fresh, used = (started(build(defect.variant)) for _ in range(2))
        for method, request in requests:
            answers(used, method, request)
        assert answers(used, COALA.method(name), normal) == answers(fresh, COALA.method(name), normal), defect.name
