"""Small fake services for the COALA suites to check."""

import contextlib
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from wireproof_conformance.coala.listener import ACCEPTED, Listener
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.grpc_client import Connection
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.transcript import Transcript
from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.coala.dialects import COALA
from wireproof_protos.coala.models import read_model
from wireproof_protos.pb import coala as pb

DATA = {"input_shape": "4", "classes": 2}


def run_suite(role, folder, **options):
    suite = load_suite(f"coala-{role}")
    return check(suite, suite.options(out=folder / "report", **options))


@contextlib.contextmanager
def listening(service, handler):
    with contextlib.closing(Listener("the fake", service, lambda: [COALA], handler, Transcript())) as listener:
        yield str(listener.listen(Address(LOOPBACK), ""))


@contextlib.contextmanager
def serving(service, answer):
    """`answer` gets the method, the request's bytes and gRPC's context. Gives the address and the server."""

    def handler(method):
        return grpc.unary_unary_rpc_method_handler(lambda payload, context: answer(method, payload, context))

    server, methods = grpc.server(ThreadPoolExecutor(16)), COALA.service(service)
    handlers = {method.name: handler(method) for method in methods}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(methods[0].path.split("/")[1], handlers)])
    port = server.add_insecure_port(f"{LOOPBACK}:0")
    server.start()
    try:
        yield f"{LOOPBACK}:{port}", server
    finally:
        server.stop(None)


def ids(report, *statuses):
    return sorted(result.id for result in report.having(*statuses))


def call(address, name, request):
    with contextlib.closing(Connection(Address.parse(address))) as connection:
        return connection.call(COALA.method(name).path, request.SerializeToString(), 30)


class SimpleServer:
    """Two rounds of FedAvg on the first two clients, with no test phase."""

    def __init__(self, *, answers_at_once=False, one_by_one=False):
        self.answers_at_once, self.one_by_one = answers_at_once, one_by_one
        self.uploads = queue.Queue()

    def __call__(self, request):
        if isinstance(request, pb.UploadRequest):
            self.uploads.put(request.content)
        elif isinstance(request, pb.RunRequest):
            training = threading.Thread(target=self.train, args=[request], daemon=True)
            training.start()
            training.join(0 if self.answers_at_once else 60)
        return ACCEPTED

    def train(self, request):
        payload = request.model
        for round_id in range(2):
            uploads = []
            for client in request.clients[:2]:
                config = pb.OperateConfig(round_id=round_id)
                call(
                    client.address, "Operate", pb.OperateRequest(model=payload, data_index=client.index, config=config)
                )
                uploads += [self.uploads.get()] if self.one_by_one else []
            uploads = uploads or [self.uploads.get(), self.uploads.get()]
            models, sizes = [read_model(each.data) for each in uploads], [each.data_size for each in uploads]
            mean = {name: np.average([m.tensors[name] for m in models], 0, sizes) for name in models[0].tensors}
            payload = models[0].with_tensors(mean)
