"""A gRPC service of the suite's own, for the calls that the target makes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message

from wireproof_conformance.coala.transcription import transcribed
from wireproof_conformance.engine.transcript import Transcript
from wireproof_protos.address import Address
from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb
from wireproof_protos.rpc import Method

Handler = Callable[[Any], pb.Status]
"""Given a request in COALA's form, on a thread of the listener's."""

ACCEPTED = pb.Status(code=pb.SC_OK)
REFUSED = pb.Status(code=pb.SC_UNKNOWN, message="refused on purpose by wireproof")

MOST_CALLS = 256
MOST_BYTES_BESIDE_MODEL = 2 * 1024 * 1024
"""Decoded, a list of empty values takes dozens of times its size."""

_decoding = threading.Lock()


class Listener(grpc.GenericRpcHandler):
    def __init__(
        self,
        name: str,
        service: str,
        dialects: Callable[[], Sequence[Dialect]],
        handler: Handler,
        transcript: Transcript,
        most_bytes: int = MOST_BYTES_BESIDE_MODEL,
    ) -> None:
        """`dialects` is asked at each call, since a listener may have to exist before the target does."""
        self._name, self._service, self._dialects = name, service, dialects
        self._handler, self._transcript, self._most_bytes = handler, transcript, most_bytes
        self._threads = ThreadPoolExecutor(4)
        # With gRPC's default, a port that a real server holds could be bound too, and share its calls.
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", most_bytes)]
        self._server = grpc.server(self._threads, [self], options=options, maximum_concurrent_rpcs=MOST_CALLS)

    def listen(self, address: Address, flag: str) -> Address:
        try:
            port = self._server.add_insecure_port(address.grpc_target)
        except RuntimeError:
            raise InputError(
                f"{flag}: cannot listen on {address}. wireproof plays {self._name} there, "
                "so it must be an address of this machine that nothing else holds."
            ) from None
        self._server.start()
        return address if address.path else Address(address.host, port)

    def close(self) -> None:
        self._server.stop(grace=None).wait(5)
        self._threads.shutdown(wait=False, cancel_futures=True)

    def service(self, handler_call_details: Any) -> Any:
        for dialect in self._dialects():
            for method in dialect.service(self._service):
                if method.path == handler_call_details.method:
                    # A stream of one is the same on the wire, and tells us of a request that gRPC refuses.
                    return grpc.stream_unary_rpc_method_handler(partial(self._answer, dialect, method))
        self._transcript.received(f"a call to {handler_call_details.method} at {self._name}, which has no such method")
        return None

    def _answer(self, dialect: Dialect, method: Method, payloads: Iterator[bytes], context: Any) -> bytes:
        try:
            payload = next(payloads)
        except (StopIteration, grpc.RpcError):
            flaw = f"broke off or has more than {self._most_bytes:,} bytes"
        else:
            request = _decode(payload, method, dialect)
            if not isinstance(request, str):
                title = f"{method.name}{_purpose(request)} at {self._name}"
                self._transcript.received(title, transcribed(payload, method.request, dialect))
                return self._respond(method, self._handler(request))
            flaw = request
        self._transcript.received(f"{method.name} at {self._name}, which {flaw}")
        return bytes(context.abort(grpc.StatusCode.INTERNAL, f"the request {flaw}"))

    def _respond(self, method: Method, status: pb.Status) -> bytes:
        if status.code != pb.SC_OK:
            self._transcript.sent(f"{self._name} refused it", status)
        response: Any = method.response()
        response.status.code, response.status.message = status.code, status.message
        return bytes(response.SerializeToString())


def _decode(payload: bytes, method: Method, dialect: Dialect) -> Message | str:
    """The request in COALA's form, or what is wrong with it."""
    with _decoding:
        try:
            request: Any = method.request.FromString(payload)
        except DecodeError:
            return f"does not decode: {len(payload):,} bytes that start with 0x{payload[:24].hex()}"
        model = request.content.data if method.name == "Upload" else getattr(request, "model", b"")
        if len(payload) - len(model) > MOST_BYTES_BESIDE_MODEL:
            del request
            return f"has more than {MOST_BYTES_BESIDE_MODEL:,} bytes beside its model"
    message: Message = dialect.from_wire(request)
    return message


def _purpose(request: object) -> str:
    if isinstance(request, pb.OperateRequest):
        return f" {'TRAIN' if request.type == pb.OP_TYPE_TRAIN else 'TEST'} for round {request.config.round_id}"
    return f" for round {request.round_id}" if isinstance(request, pb.UploadRequest) else ""
