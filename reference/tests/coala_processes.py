"""Starts the references as users do, and calls them."""

import contextlib
import subprocess
import sys

import grpc
import numpy as np

from wireproof_protos.coala.dialects import COALA, MAX_MESSAGE_BYTES
from wireproof_protos.coala.writer import linear, write_model
from wireproof_protos.pb import coala as pb


def serve_command(role, *flags):
    return [sys.executable, "-m", "wireproof", "serve", f"coala-{role}", *map(str, flags)]


@contextlib.contextmanager
def serving(role, *flags, address="127.0.0.1:0"):
    """Yields the process, with the address that it listens on."""
    with subprocess.Popen(
        serve_command(role, "--address", address, *flags), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            first_line = process.stdout.readline()
            assert first_line.startswith("listening on ")
            process.address = first_line.split()[-1]
            yield process
        finally:
            process.kill()


def connect(address):
    return grpc.insecure_channel(
        address, [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]
    )


def call(channel, name, request, dialect=COALA, timeout=120):
    method = dialect.method(name)
    response = channel.unary_unary(method.path)(dialect.to_wire(request).SerializeToString(), timeout=timeout)
    return dialect.from_wire(method.response.FromString(response))


def blank_model(inputs=4, classes=2):
    return write_model(linear(np.zeros((classes, inputs), "f4"), np.zeros(classes, "f4")))


def run_request(model, addresses):
    clients = [pb.Client(client_id=f"c{index}", address=each, index=index) for index, each in enumerate(addresses)]
    return pb.RunRequest(model=model, clients=clients)
