"""Calls to a function: recorded, classified, and watchful for a server that has gone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from wireproof_conformance.crossplane.limits import LARGEST_RESPONSE_BYTES, too_much
from wireproof_conformance.engine import Entry, Inconclusive, Run, TargetLost
from wireproof_conformance.engine.grpc_client import Connection, Response
from wireproof_conformance.engine.sockets import wait_for
from wireproof_protos.address import Address
from wireproof_protos.crossplane import RECONCILE_SECONDS, RUN_FUNCTION, fatal_result
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plain import plain
from wireproof_protos.plumbing.masking import REDACTED
from wireproof_protos.rpc import Method

SILENCE = ("UNAVAILABLE", "DEADLINE_EXCEEDED")
LEAST_PATIENCE = 10.0
"""Seconds that a control call gets before the target is called lost, however short --timeout is."""


@dataclass(frozen=True)
class Answer:
    request: pb.RunFunctionRequest
    status: Response
    reply: pb.RunFunctionResponse | None
    entries: tuple[Entry, Entry]
    excess: str = ""
    """What the response had too much of to be kept."""

    @property
    def response(self) -> pb.RunFunctionResponse:
        """Empty after a gRPC error. Raises Inconclusive if it was not kept."""
        if self.excess:
            raise Inconclusive(f"The response to {self.entries[0].title} is too much to examine: {self.excess}.")
        return pb.RunFunctionResponse() if self.reply is None else self.reply

    @property
    def rejected(self) -> bool:
        return self.reply is None

    @cached_property
    def declined(self) -> bool:
        return fatal_result(self.response) is not None

    @property
    def accepted(self) -> bool:
        return not (self.rejected or self.declined)

    @property
    def served(self) -> bool:
        """Like `accepted`, and also true of a response that was too much to keep."""
        return bool(self.excess) or self.accepted

    def __str__(self) -> str:
        return self.entries[1].title


def _outline(status: Response, reply: pb.RunFunctionResponse | None) -> str:
    if reply is None:
        return str(status)
    if fatal := fatal_result(reply):
        return f"a FATAL result: {fatal.message}"
    asked = reply.requirements
    keys = sorted({*asked.resources, *asked.extra_resources, *asked.schemas})
    desired = ", ".join(sorted(reply.desired.resources)[:8]) or "nothing"
    return f"a response that desires {desired}" + (f" and requires {', '.join(keys)}" if keys else "")


def _without_credentials(request: pb.RunFunctionRequest) -> Any:
    data = plain(request)
    for credentials in data.get("credentials", {}).values():
        values = credentials.get("credential_data", {}).get("data", {})
        values.update(dict.fromkeys(values, REDACTED))
    observed = data.get("observed", {})
    for resource in (observed.get("composite", {}), *observed.get("resources", {}).values()):
        details = resource.get("connection_details", {})
        details.update(dict.fromkeys(details, REDACTED))
    return data


@dataclass(frozen=True)
class Endpoint:
    address: Address
    credentials: grpc.ChannelCredentials | None = None
    server_name: str | None = None

    def connect(self) -> Connection:
        return Connection(
            self.address, self.credentials, server_name=self.server_name, max_response_bytes=LARGEST_RESPONSE_BYTES
        )


class FunctionClient:
    """A function other than the target needs no more than this."""

    def __init__(self, run: Run, endpoint: Endpoint) -> None:
        self.run = run
        self.endpoint = endpoint
        self.connection = endpoint.connect()
        self.method = RUN_FUNCTION

    def reconnect(self, endpoint: Endpoint | None = None) -> None:
        self.connection.close()
        self.endpoint = endpoint or self.endpoint
        self.connection = self.endpoint.connect()

    def close(self) -> None:
        self.connection.close()

    def send(
        self,
        request: pb.RunFunctionRequest,
        label: str,
        method: Method | None = None,
        timeout: float | None = None,
    ) -> Answer:
        """One call, whatever comes of it."""
        path = (method or self.method).path
        status = self.connection.call(path, request.SerializeToString(), timeout or self.run.timeout)
        return self.record(request, label, status)

    def record(self, request: pb.RunFunctionRequest, label: str, status: Response) -> Answer:
        reply = None
        if status.ok:
            try:
                reply = pb.RunFunctionResponse.FromString(status.payload)
            except DecodeError:
                detail = "the reply does not decode as a RunFunctionResponse, or nests more than 100 messages deep"
                status = Response("INTERNAL", detail, b"", status.seconds)
        excess = "" if reply is None else too_much(reply, len(status.payload), self.run.memory)
        if excess:
            reply, status = pb.RunFunctionResponse(), replace(status, payload=b"")
        outline = f"a response with {excess}" if excess else _outline(status, reply)
        transcript = self.run.transcript
        sent = transcript.sent(label, lambda: _without_credentials(request), request.ByteSize())
        received = transcript.received(outline, reply, len(status.payload))
        return Answer(request, status, reply, (sent, received), excess)


class TargetClient(FunctionClient):
    def __init__(self, run: Run, endpoint: Endpoint) -> None:
        super().__init__(run, endpoint)
        self.control: Answer | None = None
        """A call that it has answered, to be sent again as a sign of life."""
        self.slowest: Answer | None = None
        """Among ordinary calls."""

    def call(
        self,
        request: pb.RunFunctionRequest,
        label: str,
        method: Method | None = None,
        *,
        ordinary: bool = False,
    ) -> Answer:
        """A call that the server answers. Raises TargetLost, or Inconclusive if it is only slow."""
        answer = self.send(request, label, method)
        if answer.status.code == "UNAVAILABLE":
            # A server may recycle a connection at any time.
            self.require_alive(answer)
            answer = self.send(request, f"{label}, again", method)
        if ordinary:
            self.time(answer)
        if answer.status.code in SILENCE:
            self.require_alive(answer)
        elif answer.rejected and (death := self.run.target.died()):
            raise TargetLost(death, answer.entries)
        elif not answer.served and self.control and self.control.served:
            # It may refuse this request, but not every request from now on.
            self.require_alive(before=answer.entries)
        if answer.status.code == "DEADLINE_EXCEEDED":
            raise self.too_slow(answer)
        return answer

    def time(self, answer: Answer) -> None:
        if self.slowest is None or answer.status.seconds > self.slowest.status.seconds:
            self.slowest = answer

    def too_slow(self, answer: Answer) -> Inconclusive:
        waited = f"No answer to {answer.entries[0].title} came within {answer.status.seconds:.1f} s."
        return Inconclusive(waited, option=f"--timeout {RECONCILE_SECONDS:g}")

    def require_alive(self, after: Answer | None = None, *, before: Sequence[Entry] = ()) -> None:
        """Raises TargetLost unless the control call fares as it did before."""
        patience = max(self.run.timeout, LEAST_PATIENCE)
        before = after.entries if after else before or self.run.transcript.exchange()
        attempts: list[tuple[str, bool, tuple[Entry, ...]]] = []

        def settled() -> bool:
            if attempts or after:
                self.reconnect()
            if self.control is None:
                knock = self.connection.knock(patience)
                attempts.append((str(knock), knock.code not in SILENCE, ()))
            else:
                again = self.send(self.control.request, "a request that it answered before", timeout=patience)
                as_before = again.status.ok or again.status.code == self.control.status.code
                alive = again.served if self.control.served else as_before
                attempts.append((str(again), alive, again.entries))
            return attempts[-1][1] or self.run.target.died() is not None

        wait_for(settled, 1.0, interval=0.25)
        heard, alive, entries = attempts[-1]
        if not alive:
            raise TargetLost(self.run.target.died(within=0.5) or heard, [*before, *entries])
