"""The checks that all three services face."""

from wireproof_conformance.coala.calls import SILENCE
from wireproof_conformance.coala.detection import SIGNATURE_METHODS
from wireproof_conformance.coala.session import CoalaSession
from wireproof_conformance.engine import MAY, MUST, SHOULD, Failed, Impact, Inconclusive, Unsupported, requirement
from wireproof_protos.coala.dialects import MAX_MESSAGE_BYTES


@requirement(
    "FL-WIRE-001",
    MUST,
    "A successful call ends with gRPC OK and status code SC_OK.",
    impact=Impact.STATEFUL,
    consequence="The caller believes that the call failed, although the work was done.",
)
def test_success_is_reported_as_such(session: CoalaSession) -> None:
    for reply in session.do_ordinary_work():
        reply.expect()


@requirement(
    "FL-WIRE-003",
    MUST,
    "A service still serves valid requests after one with an undecodable payload.",
    needs=("FL-WIRE-001",),
    impact=Impact.STATEFUL,
    last=True,
    consequence="One faulty peer takes the service away from all the others.",
)
def test_survives_an_undecodable_payload(session: CoalaSession) -> None:
    session.expect_to_serve_after_undecodable()


@requirement(
    "FL-WIRE-004",
    SHOULD,
    "A refusal is given in the response's status field, with a message, and not as a gRPC error.",
    impact=Impact.STATEFUL,
    last=True,
    consequence="Real callers catch no gRPC error, so it ends the thread that made the call.",
)
def test_refusal_is_in_band(session: CoalaSession) -> None:
    reply = session.send_undecodable()
    if reply.ok:
        raise Unsupported(
            f"The service accepted {reply.method} with an undecodable payload, so there was no refusal to judge."
        )
    if reply.message is None or not reply.message.status.message:
        raise reply.failure("gRPC OK, with an error code and a message in status", to=f"an undecodable {reply.method}")


@requirement(
    "FL-WIRE-005",
    MAY,
    f"A message above {MAX_MESSAGE_BYTES:,} bytes is refused.",
    impact=Impact.HAZARDOUS,
    slow=True,
    last=True,
)
def test_oversized_message_is_refused(session: CoalaSession) -> None:
    session.recover()
    run, method = session.run, session.dialect.method(SIGNATURE_METHODS[session.role])
    # Zeros are no protobuf message, so a service without the limit has nothing to act on.
    run.transcript.sent(f"{method.name} of {MAX_MESSAGE_BYTES + 1:,} zero bytes")
    response = session.caller.connection.call(method.path, bytes(MAX_MESSAGE_BYTES + 1), max(run.timeout, 60.0))
    run.transcript.received(str(response))
    session.caller.require_alive()
    if response.code in SILENCE:
        raise Inconclusive(f"The call ended with {response}.")
    if response.code not in ("RESOURCE_EXHAUSTED", "OUT_OF_RANGE"):
        raise Failed("The answer", expected="gRPC status RESOURCE_EXHAUSTED", received=str(response))
