"""One connection to one plugin process: its calls and streams, and what it has been sent so far."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message

from wireproof_conformance.engine import Failed, Run, TargetLost
from wireproof_conformance.engine.grpc_client import Connection, PendingCall, Response
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import refusal
from wireproof_protos.address import Address
from wireproof_protos.nomad.methods import BROKER, SET_CONFIG, STDIO
from wireproof_protos.pb.nomad_base import SetConfigRequest
from wireproof_protos.rpc import Method

MOST_MESSAGES_KEPT = 20
LONGEST_OPEN_CALL = 3600.0


class Hung(TargetLost):
    """A call did not end in time."""


@dataclass(frozen=True)
class Answer:
    code: str
    """The name of the gRPC status."""
    text: str
    """The status in words, with how the process ended if it did."""
    message: Any = None
    died: bool = False
    status_details: bytes = b""

    @property
    def ok(self) -> bool:
        return self.code == "OK"

    def failure(self, subject: str, consequence: str = "") -> Failed:
        return Failed(subject, expected="gRPC status OK", received=self.text, consequence=consequence)


def _answer(method: Method, response: Response) -> Answer:
    try:
        message = method.response.FromString(response.payload)
        return Answer(response.code, str(response), message, status_details=response.status_details)
    except DecodeError:
        return Answer("INTERNAL", f"bytes that are not a {method.response.__name__}")


class Stream:
    """A server stream, read in the background."""

    def __init__(self, method: Method, channel: Any, run: Run, request: Message | None = None) -> None:
        self.messages: list[Any] = []
        self.arrivals: list[float] = []
        """When each of them came, on the monotonic clock."""
        self.latest: Any = None
        self.ending: Answer | None = None
        self._changed = threading.Condition()
        self._transcript = run.transcript
        self._cancelled = threading.Event()
        run.transcript.sent(f"{method.name}, a stream", request)
        payload = b"" if request is None else request.SerializeToString()
        if method.client_streams:
            self._call = channel.stream_stream(method.path)(self._then_silence([payload] if request else []))
        else:
            self._call = channel.unary_stream(method.path)(payload)
        threading.Thread(target=self._read, args=(method,), daemon=True).start()

    def await_message(self, seconds: float, count: int = 1) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self.messages) >= count or self.ending, seconds)

    def await_ending(self, seconds: float) -> Answer | None:
        with self._changed:
            return self._changed.wait_for(lambda: self.ending, seconds)

    def cancel(self) -> None:
        self._cancelled.set()
        self._call.cancel()

    def _then_silence(self, payloads: list[bytes]) -> Iterator[bytes]:
        yield from payloads
        self._cancelled.wait()

    def _read(self, method: Method) -> None:
        ending = Answer("OK", "the end of the stream, with gRPC status OK")
        try:
            for payload in self._call:
                answer = _answer(method, Response("OK", "", payload, 0.0))
                if not answer.ok:
                    ending = answer
                    break
                self.latest = answer.message
                if len(self.messages) < MOST_MESSAGES_KEPT:
                    self._transcript.received(f"{method.name} response", answer.message, len(payload))
                    with self._changed:
                        self.arrivals.append(time.monotonic())
                        self.messages.append(answer.message)
                        self._changed.notify_all()
        except grpc.RpcError as error:
            ending = _answer(method, Response(error.code().name, error.details() or "", b"", 0.0))
        if not self._cancelled.is_set():
            self._transcript.received(f"{method.name}: {ending.text}")
        with self._changed:
            self.ending = ending
            self._changed.notify_all()


class Plugin:
    def __init__(self, run: Run, address: Address, process: Process | None = None) -> None:
        self.address = address
        self.process = process
        self.connection = Connection(address)
        self.calls: list[tuple[Method, Message]] = []
        self.accepted: list[SetConfigRequest] = []
        self.given_up = False
        """It hung or died in a call, or was disconnected from."""
        self._run = run
        self._streams: list[Stream] = []

    @property
    def usable(self) -> bool:
        return not self.given_up and (self.process is None or self.process.exit_status is None)

    def call(self, method: Method, request: Message | None = None, *, may_exit: bool = False) -> Answer:
        """Raises Hung, or TargetLost for a plugin that is gone and is not ours to launch again."""
        run = self._run
        request = method.request() if request is None else request
        self.calls.append((method, request))
        run.transcript.sent(method.name, request, request.ByteSize())
        response = self.connection.call(method.path, request.SerializeToString(), run.timeout)
        return self.settle(method, response, may_exit=may_exit)

    def begin(self, method: Method, request: Message) -> PendingCall:
        """For a call that may rightly take as long as a task runs. Its response goes to `settle`."""
        self.calls.append((method, request))
        self._run.transcript.sent(f"{method.name}, left open", request)
        return self.connection.begin(method.path, request.SerializeToString(), LONGEST_OPEN_CALL)

    def settle(self, method: Method, response: Response, *, may_exit: bool = False) -> Answer:
        run = self._run
        answer = _answer(method, response)
        run.transcript.received(answer.text, answer.message if answer.ok else None, len(response.payload))
        # A plugin may return this status itself, for a deadline of its own.
        if response.code == "DEADLINE_EXCEEDED" and response.seconds > 0.9 * run.timeout:
            self.given_up = True
            raise Hung(f"no end to {method.name} within {run.timeout:g} s (--timeout allows more)")
        if answer.ok or may_exit or response.code not in ("UNAVAILABLE", "CANCELLED", "INTERNAL"):
            return answer
        return self._after_broken_call(answer)

    def _after_broken_call(self, answer: Answer) -> Answer:
        if self.connection.knock(self._run.timeout).code != "UNAVAILABLE":
            return answer
        if self.process is None:
            raise TargetLost(f"{answer.text}, and then {refusal(self.address) or 'no gRPC'} at {self.address}")
        self.given_up = True
        if self.process.wait(5.0) is None:
            return Answer(answer.code, f"{answer.text}, and it no longer answers", died=True)
        text = f"no answer: its process {self.process.ending}.{self.process.last_words()}"
        return Answer(answer.code, text.removesuffix("."), died=True)

    def set_config(self, request: SetConfigRequest) -> Answer:
        answer = self.call(SET_CONFIG, request)
        if answer.ok:
            self.accepted.append(request)
        return answer

    def open(self, method: Method, request: Message | None = None) -> Stream:
        self.calls.append((method, request or method.request()))
        self._streams.append(Stream(method, self.connection.channel, self._run, request))
        return self._streams[-1]

    def open_auxiliary_streams(self) -> list[Stream]:
        """The agent opens these on every connection."""
        streams = [self.open(STDIO), self.open(BROKER)]
        for stream in streams:
            # Nothing shows that an idle stream has reached its handler, so it gets a head start.
            stream.await_ending(0.2)
        return streams

    def close_streams(self) -> None:
        while self._streams:
            self._streams.pop().cancel()

    def disconnect(self) -> None:
        self.close_streams()
        self.connection.close()
        self.given_up = True

    def reconnect(self) -> None:
        self.disconnect()
        self._run.transcript.note("closed the connection and made a new one")
        self.connection, self.given_up = Connection(self.address), False
