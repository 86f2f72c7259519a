"""A function at a plain address gets only Crossplane's everyday requests, and serves as before afterwards."""

import asyncio
import contextlib
import re
import threading

import pytest
import yaml
from google.protobuf.unknown_fields import UnknownFieldSet

from conformance.tests.crossplane_functions import serving
from wireproof_conformance.crossplane.options import FunctionOptions
from wireproof_conformance.crossplane.suite import SAMPLE_FILES, SUITE
from wireproof_conformance.engine.running.one_target import check
from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.crossplane import RUN_FUNCTION, fatal_result
from wireproof_protos.wellknown import from_struct
from wireproof_reference.calls import Call, Reply
from wireproof_reference.core import Received, Send, SetTimer, TimerFired
from wireproof_reference.crossplane.caller.requirements import CAPABILITIES
from wireproof_reference.crossplane.function.compose import respond
from wireproof_reference.crossplane.function.defects import DEFECTS, calls
from wireproof_reference.crossplane.function.defects import serving as serving_defects

FILES = {name: path for name, path in SAMPLE_FILES.items() if name != "operation"}


def plain_run(address, out, **options):
    return check(SUITE, FunctionOptions(address=str(address), out=out, **options))


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The distinct requests of a plain run against a correct function, with the sample files and without."""

    def requests_of(files):
        seen = {}

        def function(request, response):
            seen[request.SerializeToString(deterministic=True)] = request
            response.CopyFrom(respond(request))

        with serving(function) as address:
            assert plain_run(address, tmp_path_factory.mktemp("out"), **files).gate.passed
        return list(seen.values())

    return {"files": requests_of(FILES), "none": requests_of({})}


@pytest.fixture(autouse=True)
def panics(monkeypatch):
    found = []
    for module in (calls, serving_defects):
        monkeypatch.setattr(module, "panic", found.append)
    return found


def test_every_request_is_one_that_crossplane_sends(sent):
    for request in (*sent["files"], *sent["none"]):
        assert request.observed.HasField("composite")
        assert all(map(request.HasField, ("desired", "context")))
        assert re.fullmatch("[0-9a-f]{64}", request.meta.tag)
        assert tuple(request.meta.capabilities) == CAPABILITIES
        assert not any(len(UnknownFieldSet(message)) for message in (request, request.meta))
        assert request.ByteSize() < 64 * 1024
        assert all(found.items for found in request.required_resources.values())
    assert all(request.HasField("input") for request in sent["none"])
    steps = yaml.safe_load(FILES["composition"].read_text())["spec"]["pipeline"]
    assert all(from_struct(request.input) in [step.get("input", {}) for step in steps] for request in sent["files"])
    assert not any(fatal_result(respond(request)) for request in sent["files"])


def answer(core, request):
    effects = core.handle(Received("crossplane", Call(1, core.methods[-1], request)), 0.0)
    if isinstance(effects[0], SetTimer):
        effects = core.handle(TimerFired(effects[0].key), effects[0].seconds)
    [send] = effects
    assert isinstance(send, Send)
    return isinstance(send.message, Reply) and not fatal_result(send.message.body)


CORES = list(dict.fromkeys(defect.variant().make_core for defect in DEFECTS))


@pytest.mark.parametrize("fifth", [0, *(pytest.param(n, marks=pytest.mark.thorough) for n in range(1, 5))])
def test_every_defect_serves_as_before_after_those_requests(sent, panics, fifth):
    normal = sent["files"][0]
    for core_class in CORES[fifth::5]:
        core = core_class()
        before = answer(core_class(), normal)
        for request in (*sent["files"], *sent["none"]):
            answer(core, request)

        assert (answer(core, normal), panics) == (before, []), core_class


@contextlib.contextmanager
def on_a_socket(server):
    async def start():
        core = server.make_core()
        transport = server.transport_class(core, [RUN_FUNCTION])
        address = transport.bind(Address(LOOPBACK, 0))
        await transport.start()
        return address, asyncio.create_task(transport.run_until_stopped(grace=None))

    async def stop():
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        (thread := threading.Thread(target=loop.run_forever)).start()
        address, running = asyncio.run_coroutine_threadsafe(start(), loop).result()
        try:
            yield address
        finally:
            asyncio.run_coroutine_threadsafe(stop(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


@pytest.mark.parametrize("name", ["panics-on-cancel", "panics-on-garbage"])
def test_what_a_replay_cannot_show_is_not_sent_either(name, panics, tmp_path):
    """Cancelled calls and undecodable bytes."""
    with on_a_socket(DEFECTS[name].variant()) as address:
        plain = plain_run(address, tmp_path)
        spared = not panics
        plain_run(address, tmp_path, disposable=True, only=list(DEFECTS[name].breaks))

    assert (plain.gate.passed, spared, bool(panics)) == (True, True, True)


def test_files_that_are_refused_bring_no_made_up_requests(tmp_path):
    def function(request, response):
        kinds.add(from_struct(request.observed.composite.resource)["kind"])
        response.results.add(severity="SEVERITY_FATAL", message="no")

    kinds = set()
    with serving(function) as address:
        plain_run(address, tmp_path, **FILES)

    assert kinds == {"App"}
