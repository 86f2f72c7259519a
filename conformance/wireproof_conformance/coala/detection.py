"""Finds a target's role and dialect by which methods it has, without running any handler."""

import threading
from collections.abc import Iterator, Sequence

from wireproof_conformance.coala.calls import LEAST_PATIENCE, SILENCE
from wireproof_conformance.engine import Run
from wireproof_conformance.engine.grpc_client import GREETING_BYTES, Connection, PendingCall, Response, what_answers
from wireproof_protos.coala.dialects import DIALECTS, Dialect
from wireproof_protos.errors import InputError

SIGNATURE_METHODS = {"server": "Upload", "client": "Operate", "tracker": "TrackRoundMetric"}
NOT_PROTOBUF = b"\xff"
_REFUSAL_SECONDS = 0.2


def detect(run: Run, connection: Connection, wanted: str, dialects: Sequence[Dialect]) -> Dialect:
    """The first of these in which the target has the wanted role. Raises InputError, naming what it is instead."""

    def serves(dialect: Dialect, role: str) -> bool:
        return _has_method(run, connection, dialect.method(SIGNATURE_METHODS[role]).path)

    for dialect in dialects:
        if serves(dialect, wanted):
            return dialect
    address = run.target.address
    for role in (wanted, *SIGNATURE_METHODS):
        for dialect in DIALECTS.values():
            if serves(dialect, role):
                remedy = "Leave out --dialect." if role == wanted else f"Check it with coala-{role}."
                raise InputError(f"{address} is a {role} in the {dialect.name} dialect. {remedy}")
    raise InputError(f"{address} speaks gRPC but has no {wanted} service of COALA or EasyFL. Check the address.")


def _has_method(run: Run, connection: Connection, path: str) -> bool:
    seconds = min(max(run.timeout, LEAST_PATIENCE), 15.0)
    if run.disposable:
        response = connection.call(path, NOT_PROTOBUF, seconds, most_memory=GREETING_BYTES)
        return _answered(run, response).code != "UNIMPLEMENTED"
    # A target in use sees only a caller that gives up before its message.
    given_up = threading.Event()

    def no_message() -> Iterator[bytes]:
        given_up.wait()
        yield from ()

    call = PendingCall(connection.channel.stream_unary(path).future(no_message()))
    try:
        # Once later calls to a missing method have been refused, this one would have been.
        for _ in range(2):
            _answered(run, connection.knock(seconds, most_memory=GREETING_BYTES))
        return not (call.ends_within(_REFUSAL_SECONDS) and call.response().code == "UNIMPLEMENTED")
    finally:
        call.cancel()
        given_up.set()


def _answered(run: Run, response: Response) -> Response:
    if response.code in SILENCE:
        address, death = run.target.address, run.target.died(within=0.5)
        raise InputError(f"{address} is no plaintext gRPC service: {death or 'it ' + what_answers(address)}.")
    return response
