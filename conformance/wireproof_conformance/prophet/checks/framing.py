"""Frames and the envelope, tried with the one request that the server is known to answer."""

import contextlib

from wireproof_conformance.engine import MUST, SHOULD, Failed, Impact, expect, requirement
from wireproof_conformance.prophet.describe import title
from wireproof_conformance.prophet.link import in_go_layout, says_unimplemented
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import MEMBERS, request
from wireproof_protos.prophet.connection import Disconnected, Garbled
from wireproof_protos.prophet.framing import MAX_BODY_BYTES, frame


def _expect_served(box: Sandbox, reply: rpc.Response, subject: str) -> None:
    name = box.link.control
    served = not reply.error and (reply.allocID.id > 0 or name != "AllocID")
    expect(title(reply), f"The reply to {subject}").to(served, f"that of {name}")


def _send_as_it_is(box: Sandbox, sent: rpc.Request, subject: str, extra: bytes = b"") -> None:
    peer = box.peer
    body = peer.connection.number(sent).SerializeToString() + extra
    box.transcript.sent(f"{subject}, {len(body):,} bytes", body[:100].hex(" "))
    with peer.minding(subject):
        peer.connection.write(frame(body))
    with peer.minding(box.link.control):
        reply = peer.connection.reply(sent.id)
    if reply.error:
        peer.exchange(request(box.link.control))  # It has broken down only if the plain request fails too.
    else:
        peer.learn(box.link.control, reply)
    _expect_served(box, reply, subject)


def _padded(box: Sandbox, size: int) -> rpc.Request:
    """The control request, filled up to this size in a member that its type does not select."""
    sent = box.link.dressed(request(box.link.control))
    sent.id = 1
    sent.containerHeartbeat.data = bytes(size - 1000)
    sent.containerHeartbeat.data = bytes(size - 1000 + size - sent.ByteSize())
    assert sent.ByteSize() == size
    return sent


@requirement(
    "PRO-FRM-001",
    MUST,
    "Every message in both directions is a 4-byte big-endian body length followed by that protobuf body.",
    consequence="The real client cannot read any reply.",
)
def test_frames(box: Sandbox) -> None:
    # Two replies in a row show that the first prefix counted exactly its body.
    for _ in range(2):
        box.peer.exchange(request(box.link.control))


@requirement(
    "PRO-CON-005",
    MUST,
    "Requests are served on a connection that never registered, and on a cluster with no stores.",
    consequence="The first store of a cluster asks for its id before it can register, and never starts.",
)
def test_needs_no_set_up(box: Sandbox) -> None:
    with box.peer.tolerating_refusal() as errors:
        box.peer.call(request(box.link.control))
    expect(errors, f"The errors for {box.link.control} as the first request of a connection").to_be([])
    # The greeting moves on to another request if this one is refused. One that is missing is PRO-ID-001's matter.
    if box.link.control != "AllocID" and box.has("AllocID"):
        reply = box.connect().attempt(request("AllocID"), box.run.timeout)
        if reply and reply.error and not says_unimplemented(reply.error):
            raise Failed("The reply to AllocID as the first request", expected="an id", received=title(reply))
    if box.session.used:
        box.run.remark = "The cluster had stores already, so only a connection that never registered was tried."


@requirement(
    "PRO-FRM-002",
    MUST,
    "A frame split across TCP segments and several frames in one segment are all decoded.",
    needs=("PRO-FRM-001",),
    consequence="TCP may cut and join frames anywhere, so requests get lost under load.",
)
def test_segmentation(box: Sandbox) -> None:
    peer = box.peer
    requests = [peer.connection.number(request(box.link.control)) for _ in range(5)]
    frames = [frame(box.link.dressed(sent).SerializeToString()) for sent in requests]
    first, joined = frames[0], b"".join(frames[1:])
    # Within the prefix, after it and within the body; then three frames and a half, and the other half.
    cut = len(joined) - len(frames[-1]) // 2
    for segment in (first[:1], first[1:4], first[4:6], first[6:], joined[:cut], joined[cut:]):
        box.transcript.sent(f"a segment of {len(segment)} bytes", segment.hex(" "))
        with peer.minding(box.link.control):
            peer.connection.write(segment)
        peer.listen(0.1)
    for sent in requests:
        peer.reply_to(sent)


@requirement(
    "PRO-FRM-003",
    MUST,
    "A request is dispatched by its type alone, even if all the other sub-messages are present and empty.",
    needs=("PRO-CON-005",),
    consequence="The real client writes every member of the envelope in every request.",
)
def test_dispatch_on_type(box: Sandbox) -> None:
    subject = f"{box.link.control} with every other member present and empty"
    _send_as_it_is(box, in_go_layout(request(box.link.control)), subject)


@requirement(
    "PRO-FRM-004",
    SHOULD,
    "A request that omits empty sub-messages or has unknown fields is served normally.",
    impact=Impact.STATEFUL,
    needs=("PRO-CON-005",),
    consequence="Clients in other languages leave empty sub-messages out, and newer ones add fields.",
)
def test_sparse_and_unknown_fields(box: Sandbox) -> None:
    name = box.link.control
    bare = request(name)
    bare.ClearField(MEMBERS[name])  # type: ignore[arg-type]
    _send_as_it_is(box, bare, f"{name} with only an id and a type")
    # Field 1000 as a number, and field 1001 as bytes.
    _send_as_it_is(box, box.link.dressed(request(name)), f"{name} with unknown fields", b"\xc0\x3e\x01\xca\x3e\x02hi")


@requirement(
    "PRO-FRM-005",
    SHOULD,
    "A body of exactly 10,485,760 bytes is accepted.",
    impact=Impact.STATEFUL,
    needs=("PRO-FRM-002", "PRO-FRM-003"),
    consequence="The real server accepts this size, so a client may send it.",
)
def test_largest_body(box: Sandbox) -> None:
    _send_as_it_is(box, _padded(box, MAX_BODY_BYTES), f"{box.link.control} in the largest frame")


@requirement(
    "PRO-FRM-006",
    SHOULD,
    "A length prefix above 10,485,760, or a body that is not protobuf, closes that connection and no other.",
    impact=Impact.STATEFUL,
    needs=("PRO-FRM-001",),
    consequence="One bad client can hold memory, or take the others down.",
)
def test_bad_frames_close_their_connection(box: Sandbox) -> None:
    box.peer.catch_up(box.link.control)
    too_long = _padded(box, MAX_BODY_BYTES + 1).SerializeToString()
    cases = {
        f"a frame of {len(too_long):,} bytes": len(too_long).to_bytes(4, "big") + too_long,
        "a frame that is not protobuf": frame(b"\xff" * 16),
    }
    for what, data in cases.items():
        connection = box.connect("bad client").connection
        box.transcript.sent(f"[bad client] {what}", data[:20].hex(" "))
        with contextlib.suppress(Disconnected):
            connection.write(data)
            connection.wait(lambda: False, box.session.event_patience)
        closed = connection.ended and not isinstance(connection.ended, Garbled)
        expect("closed" if closed else str(connection.ended or "still open"), f"The connection after {what}").to_be(
            "closed"
        )
        box.peer.exchange(request(box.link.control))


@requirement(
    "PRO-CON-003",
    MUST,
    "Requests pipelined on one connection are all answered.",
    needs=("PRO-FRM-002",),
    consequence="All callers of a store share one connection, and do not wait for each other.",
)
def test_pipelining(box: Sandbox) -> None:
    box.transcript.note(f"500 {box.link.control} requests in one write")
    with box.peer.off_the_record():
        box.peer.pipeline([request(box.link.control) for _ in range(500)])
