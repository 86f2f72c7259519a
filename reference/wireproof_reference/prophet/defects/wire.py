"""Mistakes in framing, in the envelope, and in what a connection may expect."""

import asyncio
import contextlib

from google.protobuf.unknown_fields import UnknownFieldSet

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.framing import FrameDecoder, FrameError
from wireproof_reference.core import Close, Peer, Received
from wireproof_reference.prophet.context import Refused
from wireproof_reference.prophet.core import ProphetCore
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.requests import Requests
from wireproof_reference.prophet.transport import Connection


@defect("prefix-counts-itself", "PRO-FRM-001")
class PrefixCountsItself(Connection):
    """Includes the four bytes of the length prefix in the length of each reply."""

    def encode(self, response: Response) -> bytes:
        framed = super().encode(response)
        return len(framed).to_bytes(4, "big") + framed[4:]


@defect("one-read-one-frame", "PRO-FRM-002")
class OneReadOneFrame(Connection):
    """Keeps no buffer between reads, as if TCP never cut a frame in two."""

    def data_received(self, data: bytes) -> None:
        if data:
            self._decoder = FrameDecoder()
        super().data_received(data)


@defect("dispatches-on-presence", "PRO-FRM-003")
class DispatchesOnPresence(ProphetCore):
    """Treats the envelope as a oneof, and serves the first sub-message that is present."""

    def serve(self, peer: Peer, request: Request) -> None:
        if members := [field.message_type for field, _ in request.ListFields() if field.message_type]:
            served = Request.FromString(request.SerializeToString())
            served.type = rpcpb.Type.Value(f"Type{members[0].name}")
            request = served
        super().serve(peer, request)


@defect("empty-keep-alive", "PRO-FRM-007")
class EmptyKeepAlive(Connection):
    """Sends an empty frame as a keep-alive when a connection has been idle for a moment."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._idle: asyncio.TimerHandle | None = None

    def send(self, response: Response) -> None:
        super().send(response)
        if self._idle:
            self._idle.cancel()
        self._idle = self._loop.call_later(0.05, self._keep_alive)

    def _keep_alive(self) -> None:
        if not self._socket.is_closing():
            self._socket.write(bytes(4))


@defect("group-key-as-text", "PRO-FRM-008")
class GroupKeyAsText(Requests):
    """Declares groupKey a string, as the schema does, so that its parser insists on UTF-8."""

    def resource_heartbeat(self, peer: Peer, request: Request, response: Response) -> None:
        try:
            request.resourceHeartbeat.groupKey.decode()
        except UnicodeDecodeError:
            raise Refused("string field groupKey contains invalid UTF-8") from None
        super().resource_heartbeat(peer, request, response)


@defect("request-id-32-bits", "PRO-CON-001")
class RequestId32Bits(ProphetCore):
    """Keeps request ids in 32 bits."""

    def reply(self, peer: Peer, request: Request, response: Response) -> None:
        response.id &= 0xFFFFFFFF
        super().reply(peer, request, response)


@defect("reply-type-unset", "PRO-CON-002")
class ReplyTypeUnset(ProphetCore):
    """Leaves the type out of an error reply."""

    def reply(self, peer: Peer, request: Request, response: Response) -> None:
        if response.error:
            response.ClearField("type")
        super().reply(peer, request, response)


@defect("drops-pipelined-requests", "PRO-CON-003")
class DropsPipelinedRequests(Connection):
    """Queues at most 16 requests from one read, and drops the rest without a word."""

    def _read_batch(self, data: bytes, events: list[Received]) -> None:
        requests = [Request.FromString(body) for body in self._decoder.feed(data)]
        events.extend(Received(self._peer, request) for request in requests[:16])


@defect("needs-bootstrap", "PRO-CON-005")
class NeedsBootstrap(Requests):
    """Hands out no id until a store exists, although a new store needs one first."""

    def alloc_id(self, peer: Peer, request: Request, response: Response) -> None:
        if not self._cluster.stores.by_id:
            raise Refused("prophet: not bootstrapped")
        super().alloc_id(peer, request, response)


@defect("answers-register", "PRO-CON-006")
class AnswersRegister(ProphetCore):
    """Acknowledges Register like any other request."""

    def serve(self, peer: Peer, request: Request) -> None:
        super().serve(peer, request)
        if request.type == rpcpb.TypeRegisterContainer:
            self.reply(peer, request, Response(id=request.id, type=rpcpb.TypeResourceHeartbeatReq))


@defect("closes-after-error", "PRO-CON-007")
class ClosesAfterError(ProphetCore):
    """Closes the connection after each refused request."""

    def reply(self, peer: Peer, request: Request, response: Response) -> None:
        super().reply(peer, request, response)
        if response.error:
            self._context.effects.append(Close(peer))


@defect("rewords-not-leader", "PRO-CON-009")
class RewordsNotLeader(ProphetCore):
    """Adds the leader's address to the not-leader text, which clients compare exactly."""

    def reply(self, peer: Peer, request: Request, response: Response) -> None:
        if response.error == NOT_LEADER:
            response.error += f", try {response.leader}".encode()
        super().reply(peer, request, response)


@defect("swallows-heartbeat-errors", "PRO-HB-003", "PRO-HB-004", "PRO-HB-008")
class SwallowsHeartbeatErrors(Requests):
    """Acknowledges a heartbeat that it has refused, since the real client never looks."""

    def resource_heartbeat(self, peer: Peer, request: Request, response: Response) -> None:
        with contextlib.suppress(Refused):
            super().resource_heartbeat(peer, request, response)


@defect("strict-decoder", "PRO-FRM-004")
class StrictDecoder(ProphetCore):
    """Refuses a request with a field that its schema lacks."""

    def serve(self, peer: Peer, request: Request) -> None:
        if len(UnknownFieldSet(request)):
            self.reply(peer, request, Response(id=request.id, error=b"unrecognised field"))
        else:
            super().serve(peer, request)


@defect("small-frame-limit", "PRO-FRM-005")
class SmallFrameLimit(Connection):
    """Keeps its framing library's limit of 8 MiB."""

    def _read_batch(self, data: bytes, events: list[Received]) -> None:
        if self._decoder.buffered + len(data) > 8 << 20:
            raise FrameError("frame size too big")
        super()._read_batch(data, events)


@defect("queues-by-type", "PRO-CON-004")
class QueuesByType(Connection):
    """Has a queue for each type of request, and empties one after the other."""

    def _read_batch(self, data: bytes, events: list[Received]) -> None:
        requests = [Request.FromString(body) for body in self._decoder.feed(data)]
        events.extend(Received(self._peer, request) for request in sorted(requests, key=lambda each: each.type))


@defect("switch-without-default", "PRO-CON-008")
class SwitchWithoutDefault(ProphetCore):
    """Has no case for an unknown type, and so sends the blank reply that it has prepared."""

    def serve(self, peer: Peer, request: Request) -> None:
        if self.cluster and request.type not in (*self._handlers, rpcpb.TypeRegisterContainer):
            self.reply(peer, request, Response(id=request.id))
        else:
            super().serve(peer, request)


@defect("leader-without-port", "PRO-CON-010")
class LeaderWithoutPort(ProphetCore):
    """Names only the leader's host in a not-leader reply."""

    def reply(self, peer: Peer, request: Request, response: Response) -> None:
        response.leader = response.leader.rpartition(":")[0]
        super().reply(peer, request, response)


@defect("remove-job-replies-as-create", "PRO-CON-011")
class RemoveJobRepliesAsCreate(Requests):
    """Its handler for RemoveJob is a copy of that for CreateJob, reply type and all, as MatrixCube's is."""

    def remove_job(self, peer: Peer, request: Request, response: Response) -> None:
        response.type = rpcpb.TypeCreateJobRsp
        super().remove_job(peer, request, response)
