"""A gRPC connection for checks. Every call has a deadline, and a status is a value, not an exception."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import grpc

from wireproof_conformance.engine.process.memory import MemoryAllowance
from wireproof_protos.address import Address
from wireproof_protos.dialing import dial
from wireproof_protos.plumbing import interrupts
from wireproof_protos.rpc import status_details

MAX_RESPONSE_BYTES = 64 * 1024 * 1024
"""Beyond what any protocol here expects by default, so that an oversized reply can be measured."""

GREETING_BYTES, CALL_BYTES = 128 * 1024 * 1024, 2048 * 1024 * 1024
"""By how much the process may grow during one. gRPC buffers a flood of frames, whatever its limit on messages."""

CLOSE_SECONDS = 2.0
NO_SUCH_METHOD = "/wireproof.Probe/NoSuchMethod"
_CUT_OFF = "Stream removed"


@dataclass(frozen=True)
class Response:
    code: str
    """The name of the gRPC status."""
    detail: str
    payload: bytes
    seconds: float
    status_details: bytes = b""

    @property
    def ok(self) -> bool:
        return self.code == "OK"

    @property
    def too_large(self) -> bool:
        """The server answered, with more than this connection takes in."""
        return (
            self.code == "RESOURCE_EXHAUSTED" and "message larger than max" in self.detail and "CLIENT" in self.detail
        )

    def __str__(self) -> str:
        return f"gRPC status {self.code}" + (f": {self.detail}" if self.detail else "")


class PendingCall:
    def __init__(self, future: Any) -> None:
        self._future = future
        self._began = time.monotonic()

    def cancel(self) -> None:
        self._future.cancel()

    def ends_within(self, seconds: float) -> bool:
        try:
            self._future.exception(seconds)
        except grpc.FutureTimeoutError:
            return False
        return True

    def response(self) -> Response:
        try:
            payload = self._future.result()
            if payload is None:
                return Response("INTERNAL", "the call ended with OK and no message", b"", self._seconds())
        except grpc.FutureCancelledError:
            return Response("CANCELLED", "by the caller", b"", self._seconds())
        except grpc.RpcError as error:
            detail = error.details() or ""
            # gRPC names its own failure to parse by the moment at which it came, mostly as if a handler had raised.
            # Older releases of it give no cause.
            garbled = detail == _CUT_OFF or (detail.startswith(_CUT_OFF) and "Failed parsing HTTP/2" in detail)
            code = "UNAVAILABLE" if garbled else error.code().name
            return Response(code, detail, b"", self._seconds(), status_details(error))
        return Response("OK", "", payload, self._seconds())

    def _seconds(self) -> float:
        return time.monotonic() - self._began


class Connection:
    """One HTTP/2 connection of its own. gRPC would otherwise share it between channels."""

    def __init__(
        self,
        address: Address,
        credentials: grpc.ChannelCredentials | None = None,
        *,
        server_name: str | None = None,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> None:
        options: list[tuple[str, Any]] = [
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.enable_retries", 0),
            ("grpc.enable_http_proxy", 0),
            ("grpc.max_receive_message_length", max_response_bytes),
            *([("grpc.ssl_target_name_override", server_name)] if server_name else []),
        ]
        self._open: Callable[[], Any]
        if credentials is None:
            self._open = partial(grpc.insecure_channel, address.grpc_target, options)
        else:
            self._open = partial(grpc.secure_channel, address.grpc_target, credentials, options)
        self.channel: Any = self._open()

    def begin(self, path: str, payload: bytes, timeout: float) -> PendingCall:
        return PendingCall(self.channel.unary_unary(path).future(payload, timeout=timeout))

    def begin_slowly(self, path: str, payload: Callable[[], bytes], timeout: float) -> PendingCall:
        """Opens the call at once, and sends its message when `payload` returns."""

        def messages() -> Iterator[bytes]:
            yield payload()

        return PendingCall(self.channel.stream_unary(path).future(messages(), timeout=timeout))

    def call(self, path: str, payload: bytes, timeout: float, *, most_memory: int = CALL_BYTES) -> Response:
        began, memory, pending = time.monotonic(), MemoryAllowance(most_memory), self.begin(path, payload, timeout)
        while not pending.ends_within(0.05):
            interrupts.checkpoint()
            if memory.used_up:
                self.close()
                self.channel = self._open()
                return Response("UNAVAILABLE", f"a flood of bytes took {memory}", b"", time.monotonic() - began)
        return pending.response()

    def knock(self, timeout: float, *, most_memory: int = CALL_BYTES) -> Response:
        """Call a method that no server has. UNIMPLEMENTED shows gRPC without running any handler."""
        return self.call(NO_SUCH_METHOD, b"", timeout, most_memory=most_memory)

    def close(self) -> None:
        # In a user's pytest session, Ctrl-C can come at the wrong moment in a call. Then gRPC waits for ever.
        closing = threading.Thread(target=self.channel.close, daemon=True)
        closing.start()
        closing.join(CLOSE_SECONDS)


def what_answers(address: Address, seconds: float = 5.0) -> str:
    """Why a server that accepts connections is not a plaintext gRPC server, in words."""
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes.fromhex("000000040000000000")
    try:
        with dial(address, seconds) as connection:
            connection.sendall(preface)
            greeting = connection.recv(80)
    except TimeoutError:
        return "accepts connections and stays silent"
    except (ConnectionResetError, BrokenPipeError):
        greeting = b""
    except OSError as error:
        return f"no longer accepts connections ({error.strerror})"
    if not greeting or greeting.startswith(b"\x15\x03"):
        return "closes the connection, as a server does that wants TLS or another protocol"
    if greeting[3:4] == b"\x04":
        return "speaks HTTP/2 but did not answer a gRPC call"
    line = greeting.decode("latin-1").splitlines()[0]
    return f"speaks another protocol: it answered {line!a}"
