"""A gRPC service of the suite's own, for the calls that the target makes."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from wireproof_conformance.engine.transcript import Transcript
from wireproof_protos.address import Address
from wireproof_protos.coala.dialects import MAX_MESSAGE_BYTES, Dialect
from wireproof_protos.coala.rendering import readable
from wireproof_protos.errors import InputError
from wireproof_protos.pb import coala as pb
from wireproof_protos.rpc import Method

Handler = Callable[[Any], pb.Status]
"""Given a request in COALA's form, on a thread of the listener's."""

ACCEPTED = pb.Status(code=pb.SC_OK)
REFUSED = pb.Status(code=pb.SC_UNKNOWN, message="refused on purpose by wireproof")


class Listener(grpc.GenericRpcHandler):
    def __init__(
        self,
        name: str,
        service: str,
        dialects: Callable[[], Sequence[Dialect]],
        handler: Handler,
        transcript: Transcript,
    ) -> None:
        """`dialects` is asked at each call, since a listener may have to exist before the target does."""
        self._name, self._service, self._dialects = name, service, dialects
        self._handler, self._transcript = handler, transcript
        self._threads = ThreadPoolExecutor(4)
        # With gRPC's default, a port that a real server holds could be bound too, and share its calls.
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]
        self._server = grpc.server(self._threads, handlers=[self], options=options)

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
                    return grpc.unary_unary_rpc_method_handler(self._behaviour(dialect, method))
        self._transcript.received(f"a call to {handler_call_details.method} at {self._name}, which has no such method")
        return None

    def _behaviour(self, dialect: Dialect, method: Method) -> Callable[[bytes, Any], bytes]:
        def answer(payload: bytes, context: Any) -> bytes:
            try:
                request = dialect.from_wire(method.request.FromString(payload))
            except DecodeError:
                self._transcript.received(f"{method.name} at {self._name}, which does not decode", payload)
                context.abort(grpc.StatusCode.INTERNAL, "the request does not decode")
            title = f"{method.name}{_purpose(request)} at {self._name}"
            self._transcript.received(title, lambda: readable(request, dialect), len(payload))
            status = self._handler(request)
            if status.code != pb.SC_OK:
                self._transcript.sent(f"{self._name} refused it", status)
            response: Any = method.response()
            response.status.code, response.status.message = status.code, status.message
            return bytes(response.SerializeToString())

        return answer


def _purpose(request: object) -> str:
    if isinstance(request, pb.OperateRequest):
        return f" {'TRAIN' if request.type == pb.OP_TYPE_TRAIN else 'TEST'} for round {request.config.round_id}"
    return f" for round {request.round_id}" if isinstance(request, pb.UploadRequest) else ""
