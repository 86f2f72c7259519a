"""The first exchange: whether the target is a Prophet, whether it leads, and how it wants to be addressed."""

import contextlib
import time

from google.protobuf.message import DecodeError

from wireproof_conformance.engine import Entry, Failed
from wireproof_conformance.engine.sockets import wait_for
from wireproof_conformance.prophet.link import Link, in_go_layout, says_unimplemented
from wireproof_protos.dialing import dial
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.calls import TYPES, request
from wireproof_protos.prophet.framing import frame

CONTROLS = ("AllocID", "GetDestroying", "GetScheduleGroupRule")

_ID = 77
_PREFIX_BYTES = 4


def greet(link: Link) -> None:
    """Settles the link's control request and layout. Raises InputError if there is no leading Prophet."""
    candidates = [name for name in CONTROLS if name not in link.missing]
    if not candidates:
        raise InputError(f"--unimplemented: the suite needs one of {', '.join(CONTROLS)} to see that a server answers.")
    link.unusable = None
    seconds, heard, fallback = link.run.timeout, b"", None
    for name in candidates:
        for go_layout in (True, False):
            data = _ask_leader(link, name, go_layout, seconds)
            seconds, heard = min(seconds, 1.0), heard or data
            if (reply := _understand(link, name, data)) is None:
                continue
            if name == "AllocID" and not reply.error and reply.HasField("allocID") and reply.type == TYPES[name] + 1:
                link.issued.append(reply.allocID.id)
            if link.unusable or _is_served(name, reply):
                link.control, link.go_layout = name, go_layout
                link.answered.add(name)
                return
            if not fallback or (not says_unimplemented(reply.error) and fallback[2]):
                fallback = (name, go_layout, says_unimplemented(reply.error))
    if fallback and link.served.intersection(candidates):
        raise InputError(f"{link.run.target.address} now refuses {', '.join(candidates)}.")
    if fallback:
        link.control, link.go_layout, _ = fallback
        link.answered.add(link.control)
        return
    said = f"it answered with {heard[:40]!r}" if heard else "it answered no request"
    death = link.run.target.died()
    raise InputError(
        f"{link.run.target.address} does not speak Prophet's protocol: {death or said}. "
        "The protocol is length-prefixed protobuf on plain TCP, not gRPC, and its default port is 10001."
    )


def _is_served(name: str, reply: rpc.Response) -> bool:
    return not reply.error and (reply.allocID.id > 0 or reply.type == TYPES[name] + 1)


def _ask_leader(link: Link, name: str, go_layout: bool, seconds: float) -> bytes:
    """A node listens before it has been elected."""
    sent = request(name)
    sent.id = _ID
    target, data = link.run.target, b""

    def leads() -> bool:
        nonlocal data
        data = _first_bytes(link, frame((in_go_layout(sent) if go_layout else sent).SerializeToString()), seconds)
        return NOT_LEADER not in data

    if not wait_for(leads, target.wait, interval=0.1):
        reply = _parsed(data[_PREFIX_BYTES:])
        leader = (
            f"It names {reply.leader!r} as the leader: check that" if reply and reply.leader else "Check the leader"
        )
        raise InputError(f"{target.address} is not the leader. {leader}, and give this node as --follower.")
    return data


def _first_bytes(link: Link, sent: bytes, seconds: float) -> bytes:
    """One frame, or what has come by the time that the server pauses, since its framing may be wrong."""
    data, deadline = b"", time.monotonic() + seconds
    with contextlib.suppress(OSError), dial(link.run.target.address, seconds) as connection:
        connection.sendall(sent)
        while (chunk := connection.recv(65536)) and len(data := data + chunk) < 65536:
            if _is_one_frame(data) or time.monotonic() > deadline:
                break
            if len(data) > _PREFIX_BYTES and _unframed(data):
                connection.settimeout(min(seconds, 1.0))
    return data


def _is_one_frame(data: bytes) -> bool:
    return len(data) > _PREFIX_BYTES and int.from_bytes(data[:_PREFIX_BYTES], "big") == len(data) - _PREFIX_BYTES


def _parsed(body: bytes) -> rpc.Response | None:
    with contextlib.suppress(DecodeError):
        return rpc.Response.FromString(body)
    return None


def _unframed(data: bytes) -> tuple[int, rpc.Response] | None:
    """Our reply behind some other prefix, with the length of that prefix."""
    found = ((start, _parsed(data[start:])) for start in range(9))
    return next(((start, reply) for start, reply in found if reply and reply.id == _ID), None)


def _understand(link: Link, name: str, data: bytes) -> rpc.Response | None:
    """A Prophet that gets the envelope wrong is still a Prophet: that is one failure, which blocks the rest."""
    exchange = [Entry("sent", f"{name} with id {_ID}"), Entry("received", f"{len(data)} bytes", data[:200].hex(" "))]
    length = int.from_bytes(data[:_PREFIX_BYTES], "big")
    reply = _parsed(data[_PREFIX_BYTES:][:length]) if 0 < length <= len(data) - _PREFIX_BYTES else None
    if reply and reply.id == _ID:
        # An echo server returns the request, which has a number where a response has its error.
        return reply if reply.error or reply.type or reply.allocID.id else None
    if reply and reply.type == TYPES[name] + 1:
        failure = Failed("The id of a reply", expected=str(_ID), received=str(reply.id), exchange=exchange)
        link.unusable = ("PRO-CON-001", failure)
        return reply
    if found := _unframed(data):
        start, reply = found
        expected, prefix = (len(data) - start).to_bytes(_PREFIX_BYTES, "big").hex(" "), data[:start].hex(" ") or "none"
        link.unusable = (
            "PRO-FRM-001",
            Failed("The prefix of a reply", expected=expected, received=prefix, exchange=exchange),
        )
        return reply
    return None
