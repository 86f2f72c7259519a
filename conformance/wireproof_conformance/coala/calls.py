"""Calls to the target. An outcome has two layers: the gRPC status, and the `status` inside the reply."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from google.protobuf.message import DecodeError, Message

from wireproof_conformance.coala.transcription import transcribed
from wireproof_conformance.engine import Failed, Run, TargetLost
from wireproof_conformance.engine.grpc_client import Connection, PendingCall, Response
from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.pb import coala as pb

SILENCE = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED")
LEAST_PATIENCE = 5.0
"""For a sign of life, however short --timeout is."""
SHOWN_CHARACTERS = 1000

_DELIBERATE_CODES = (pb.SC_OK, pb.SC_INVALID_REQUEST, pb.SC_NOT_FOUND, pb.SC_ALREADY_EXISTS)
_DELIBERATE_ERRORS = ("INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "FAILED_PRECONDITION", "OUT_OF_RANGE")
_MISFIT = re.compile(r"(?i)shape|mismatch|dimension|features|channels|out of bounds|\b(inputs?|labels?|classes)\b")


@dataclass(frozen=True)
class Reply:
    method: str
    response: Response
    message: Any
    """In COALA's form, or None after a gRPC error."""

    @property
    def ok(self) -> bool:
        return self.has(pb.SC_OK)

    @property
    def refused(self) -> bool:
        """In either layer. Silence is no refusal."""
        return not self.ok and self.response.code not in SILENCE

    @property
    def deliberate(self) -> bool:
        """A success, or a refusal that blames the request. A service that has broken down gives neither."""
        return self.response.code in _DELIBERATE_ERRORS or any(map(self.has, _DELIBERATE_CODES))

    @property
    def speaks_of_a_misfit(self) -> bool:
        """A refusal in the words that torch and its like have for a model that does not fit the data."""
        return self.refused and bool(_MISFIT.search(str(self)))

    def has(self, code: int) -> bool:
        return self.message is not None and self.message.status.code == code

    def expect(self, code: int = pb.SC_OK, *, to: str = "") -> Any:
        """The message, if it has this status. `to` names the request."""
        if not self.has(code):
            raise self.failure(_code_name(code), to=to)
        return self.message

    def failure(self, expected: str, *, to: str = "") -> Failed:
        return Failed(f"The answer to {to or self.method}", expected=expected, received=str(self))

    def __str__(self) -> str:
        if self.response.code == "DEADLINE_EXCEEDED":
            return f"no answer within {self.response.seconds:.0f} s"
        if self.message is None:
            return str(self.response)
        status = self.message.status
        return _code_name(status.code) + (f": {status.message:.{SHOWN_CHARACTERS}}" if status.message else "")


def _code_name(code: int) -> str:
    known = pb.Status.DESCRIPTOR.file.enum_types_by_name["StatusCode"].values_by_number.get(code)
    return known.name if known else f"status code {code}"


class OpenCall:
    """A call whose answer may come much later, as that of Run does."""

    def __init__(self, future: Any, record: Callable[[Response], Reply], on_end: Callable[[], None]) -> None:
        self.reply: Reply | None = None
        self._future = future
        pending = PendingCall(future)

        def ended(_: object) -> None:
            if not future.cancelled():
                self.reply = record(pending.response())
                on_end()

        future.add_done_callback(ended)

    def cancel(self) -> None:
        self._future.cancel()


class Caller:
    def __init__(self, run: Run, dialect: Dialect, most_reply_bytes: int) -> None:
        self.dialect = dialect
        self._connect = partial(Connection, run.target.address, max_response_bytes=most_reply_bytes)
        self.connection = self._connect()
        self._run = run

    def call(self, name: str, request: Message, title: str = "") -> Reply:
        """Raises TargetLost if the target is gone. One that only leaves this call unanswered gives a silent reply."""
        payload = self._outgoing(name, request, title)
        reply = self._incoming(name, self.connection.call(self.dialect.method(name).path, payload, self._run.timeout))
        if reply.response.code in SILENCE:
            self.require_alive()
        return reply

    def begin(
        self, name: str, request: Message, title: str, deadline: float | None, on_end: Callable[[], None]
    ) -> OpenCall:
        payload = self._outgoing(name, request, title)
        future = self.connection.channel.unary_unary(self.dialect.method(name).path).future(payload, timeout=deadline)
        return OpenCall(future, lambda response: self._incoming(name, response), on_end)

    def require_alive(self) -> None:
        knock = self.connection.knock(max(self._run.timeout, LEAST_PATIENCE))
        if knock.code == "UNAVAILABLE":
            # A server may recycle a connection at any time, and gRPC then waits before it dials again.
            self.connection.close()
            self.connection = self._connect()
            knock = self.connection.knock(max(self._run.timeout, LEAST_PATIENCE))
        if knock.code in SILENCE:
            raise TargetLost(self._run.target.died(within=0.5) or str(knock))

    def serves_any(self, requests: Mapping[str, Message]) -> bool:
        """Whether one of these, by method, gets a deliberate answer. They stay out of the transcript."""
        seconds, dialect = max(self._run.timeout, LEAST_PATIENCE), self.dialect
        calls = {
            name: self.connection.begin(dialect.method(name).path, dialect.to_wire(sent).SerializeToString(), seconds)
            for name, sent in requests.items()
        }
        return any(self._decoded(name, call.response()).deliberate for name, call in calls.items())

    def _outgoing(self, name: str, request: Message, title: str) -> bytes:
        wire = self.dialect.to_wire(request)
        payload: bytes = wire.SerializeToString()
        self._run.transcript.sent(title or name, transcribed(payload, type(wire), self.dialect))
        return payload

    def _decoded(self, name: str, response: Response) -> Reply:
        message = None
        if response.ok:
            try:
                message = self.dialect.from_wire(self.dialect.method(name).response.FromString(response.payload))
            except DecodeError:
                response = Response("INTERNAL", f"the reply does not decode as a {name}Response", b"", response.seconds)
        return Reply(name, response, message)

    def _incoming(self, name: str, response: Response) -> Reply:
        reply = self._decoded(name, response)
        has_more = reply.message is not None and any(field.name != "status" for field, _ in reply.message.ListFields())
        body = transcribed(response.payload, self.dialect.method(name).response, self.dialect) if has_more else None
        self._run.transcript.received(f"{name} answered {reply}", body)
        return reply
