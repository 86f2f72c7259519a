"""The suite's options, and its calls to the target."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from wireproof_conformance.engine import CheckOptions, Run, Session, TargetLost, Use, option
from wireproof_conformance.engine.grpc_client import Connection, Response, what_answers
from wireproof_protos.errors import InputError

CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
SILENCE = "gRPC status DEADLINE_EXCEEDED"


@dataclass(frozen=True, kw_only=True)
class HealthOptions(CheckOptions):
    service: Annotated[
        str, option("--service", "NAME", "A registered service; the whole server by default.", use=Use.DATA)
    ] = ""
    toggle: Annotated[
        str | None,
        option(
            "--toggle", "COMMAND", "Changes that service's status. With --exec, {pid} is filled in.", use=Use.COMMAND
        ),
    ] = None


class HealthSession(Session):
    """An answer is a word such as SERVING, or else says what came in its place."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert isinstance(run.options, HealthOptions)
        self.options = run.options
        self._connection = Connection(run.target.address)

    def greet(self) -> None:
        address = self.run.target.address
        self._connection.close()
        self._connection = Connection(address)
        if self._connection.knock(self.run.timeout).code in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            raise InputError(f"{address} {what_answers(address)}. Check the address.")
        if self._connection.call(CHECK, b"", self.run.timeout).code == "UNIMPLEMENTED":
            raise InputError(f"{address} speaks gRPC but has no health service. Register one.")

    def close(self) -> None:
        self._connection.close()

    def check(self, service: str) -> str:
        answer = self._heard(self._connection.call(CHECK, self._request("Check", service), self.run.timeout))
        if answer == SILENCE:
            raise TargetLost(f"no answer within {self.run.timeout:g} s")
        return answer

    @contextlib.contextmanager
    def watch(self, service: str, seconds: float) -> Iterator[Iterator[str]]:
        """The last answer says how the stream ended: SILENCE if it was still open after these seconds."""
        call = self._connection.channel.unary_stream(WATCH)(self._request("Watch", service), timeout=seconds)

        def answers() -> Iterator[str]:
            with contextlib.suppress(grpc.RpcError):
                for payload in call:
                    yield self._heard(Response("OK", "", payload, 0.0))
            code = call.code().name
            yield "the end of the stream" if code == "OK" else self._heard(Response(code, call.details(), b"", 0.0))

        try:
            yield answers()
        finally:
            call.cancel()

    def _request(self, method: str, service: str) -> bytes:
        request = HealthCheckRequest(service=service)
        self.run.transcript.sent(method, request)
        return bytes(request.SerializeToString())

    def _heard(self, response: Response) -> str:
        answer = _status_in(response.payload) if response.ok else f"gRPC status {response.code}"
        self.run.transcript.received(answer, response.detail or None, len(response.detail))
        if response.code == "UNAVAILABLE":
            raise TargetLost(self.run.target.died(within=1.0) or str(response))
        return answer


def _status_in(payload: bytes) -> str:
    try:
        number = HealthCheckResponse.FromString(payload).status
    except DecodeError:
        return "bytes that are not a HealthCheckResponse"
    statuses = HealthCheckResponse.ServingStatus
    return statuses.Name(number) if number in statuses.values() else f"status {number}"
