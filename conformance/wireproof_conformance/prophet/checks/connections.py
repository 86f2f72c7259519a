"""What holds for every request. These come after the areas, which have by then shown what is missing."""

import itertools

from wireproof_conformance.engine import MUST, SHOULD, Failed, Impact, TargetLost, expect, requirement
from wireproof_conformance.prophet.describe import title
from wireproof_conformance.prophet.samples import samples
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import changed
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import REGISTER, TYPES, name_of, registration, request
from wireproof_protos.prophet.connection import BadLength
from wireproof_protos.prophet.dialects import UNUSED_JOB
from wireproof_protos.prophet.framing import MAX_BODY_BYTES

_FRAMES = ("PRO-FRM-001",)


def _say_coverage(box: Sandbox, count: int) -> None:
    # Register and ResourceHeartbeat need no reply.
    if count < len(TYPES) - 2:
        box.run.remark = f"Tried with {count} of the {len(TYPES) - 2} requests that are answered."


@requirement(
    "PRO-CON-001",
    MUST,
    "Each request other than Register and ResourceHeartbeat gets one reply with its 64-bit id, within 10 s.",
    needs=_FRAMES,
    consequence="The real client matches replies by id alone, and gives up after 10 s.",
)
def test_one_reply_with_the_id(box: Sandbox) -> None:
    peers, unanswered = {}, []
    for number, sent in enumerate(samples(box)):
        peer, name = box.connect(), name_of(sent)
        sent.id = 2**64 - 1 - number
        peer.post(sent)
        try:
            reply = peer.first_response(name)
        except Failed as failure:
            # The areas can hide a missing request behind another. Going on completes the report's list.
            if isinstance(failure, TargetLost) or box.has(name):
                raise
            if peer.arrivals:
                box.link.missing[name].met_by = ""
            else:
                unanswered.append(name)
            continue
        expect(reply.id, f"The id of the reply to {name}").to_be(sent.id)
        peers[name] = (peer, sent.id)
    expect(unanswered, "The requests that got no reply").to_be([])
    box.peer.listen(0.2)
    for name, (peer, id_) in peers.items():
        peer.connection.poll()
        expect(sum(arrival.response.id == id_ for arrival in peer.arrivals), f"The number of replies to {name}").to_be(
            1
        )
    _say_coverage(box, len(peers))


@requirement(
    "PRO-CON-002",
    SHOULD,
    "A reply's type is the request's type plus one, also on an error. PRO-CON-011 checks RemoveJob.",
    needs=_FRAMES,
    consequence="A client that looks at the type misreads the reply. The real client matches by id alone.",
)
def test_reply_types(box: Sandbox) -> None:
    count = 0
    for sent in samples(box):
        count += 1
        allowed = [sent.type + 1, *([rpc.TypeCreateJobRsp] if sent.type == rpc.TypeRemoveJobReq else [])]
        expect(box.connect().exchange(sent).type, f"The type of the reply to {name_of(sent)}").to_be_one_of(allowed)
    _say_coverage(box, count)


@requirement(
    "PRO-CON-011",
    SHOULD,
    "The reply to RemoveJob has its own type, 34.",
    impact=Impact.STATEFUL,
    needs=_FRAMES,
    consequence="A client that looks at the type takes the reply for that of another request.",
)
def test_reply_type_of_remove_job(box: Sandbox) -> None:
    reply = box.peer.exchange(request("RemoveJob", job=UNUSED_JOB))
    expect(reply.type, "The type of the reply to RemoveJob").to_be(rpc.TypeRemoveJobRsp)


@requirement(
    "PRO-CON-004",
    SHOULD,
    "Pipelined requests take effect and are answered in the order sent.",
    needs=("PRO-CON-003",),
    consequence="The real server keeps this order, so a client may send a read right behind a write.",
)
def test_order(box: Sandbox) -> None:
    peer = box.peer
    requests = [
        sent for _ in range(5) for sent in itertools.islice(samples(box), 4) if sent.type != rpc.TypeCreateWatcherReq
    ]
    if box.run.disposable and all(map(box.has, ("AllocID", "PutContainer", "GetContainer"))):
        store = box.new_store()
        for turn in range(10):
            requests.append(
                request("PutContainer", container=box.link.adapter.encode_store(changed(store, version=str(turn))))
            )
            requests.append(request("GetContainer", id=store.id))
    earlier = len(peer.arrivals)
    replies = peer.pipeline(requests)
    order = [arrival.response.id for arrival in peer.arrivals[earlier:]]
    expect(order, "The ids of the replies, in the order of arrival").to_be([sent.id for sent in requests])
    for put, reply in zip(requests, replies[1:], strict=False):
        if put.type == rpc.TypePutContainerReq:
            found = box.link.adapter.decode_store(peer.require_success("GetContainer", reply).getContainer.data)
            expected = box.link.adapter.decode_store(put.putContainer.container).version
            expect(found.version, "The store's version from a GetContainer sent right behind a PutContainer").to_be(
                expected
            )


@requirement(
    "PRO-CON-006",
    SHOULD,
    "Register, even for an unknown store, gets no reply and leaves the connection usable.",
    needs=_FRAMES,
    consequence="The real client registers after every PutContainer, even a failed one.",
)
def test_register_is_silent(box: Sandbox) -> None:
    peer = box.peer
    peer.register(box.unknown_id())
    peer.listen(0.3)
    peer.exchange(request(box.link.control))
    expect(len(peer.arrivals) - 2, "The number of replies to Register").to_be(0)


@requirement(
    "PRO-FRM-007",
    MUST,
    "No response body is empty. None exceeds 10,485,760 bytes, as long as the cluster's metadata fits in that size.",
    needs=_FRAMES,
    consequence="The real client panics on an empty body, and drops the connection on a larger one.",
)
def test_response_sizes(box: Sandbox) -> None:
    # Every connection of the run watches for this. Here are the likeliest causes: a response that has nothing to say,
    # and one that quotes a large request.
    peer = box.peer
    if box.has(REGISTER):
        peer.post(registration(box.unknown_id()))
    peer.post(*itertools.islice(samples(box), 3))
    peer.catch_up(box.link.control)
    if not box.run.disposable:
        box.run.remark = "A request of several MiB, which no store sends, is tried only with --disposable."
    elif box.has("ExecuteJob"):
        large = box.connect("large request")
        large.attempt(request("ExecuteJob", job=UNUSED_JOB, data=b"\xff" * (MAX_BODY_BYTES // 2 + 1)), box.run.timeout)
        if isinstance(large.connection.ended, BadLength):
            large.listen(0)
    peer.listen(0.2)


@requirement(
    "PRO-CON-008",
    SHOULD,
    "An unknown request type is never answered with success (the real leader closes the connection).",
    impact=Impact.STATEFUL,
    needs=_FRAMES,
    consequence="A newer client would believe that a request was carried out when it was ignored.",
)
def test_unknown_types(box: Sandbox) -> None:
    for number in (41, 1000, rpc.TypeAllocIDRsp):
        reply = box.connect().attempt(rpc.Request(type=rpc.Type.ValueType(number)), 1.0)
        subject = f"The reply to a request of type {number}"
        expect(reply and title(reply), subject).to(
            reply is None or reply.error, "an error, a closed connection or none"
        )
    box.peer.exchange(request(box.link.control))
