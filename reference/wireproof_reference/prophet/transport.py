"""Carries a core's messages in frames, over TCP or a Unix socket."""

import asyncio
import itertools
from typing import cast

from google.protobuf.message import DecodeError

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.framing import FrameDecoder, FrameError, frame
from wireproof_reference.core import Core, Disconnected, Peer, Received
from wireproof_reference.drivers.host import Host
from wireproof_reference.drivers.state import StateFolder
from wireproof_reference.drivers.transcript import Transcript

MAX_UNREAD_BYTES = 16 * 1024 * 1024
"""A client is cut off when more than this is waiting for it to read."""

LINGER_SECONDS = 5
BATCH = 512
"""How many of one connection's requests share a commit, before others get their turn."""

# Their answers can be far larger than they are, so each ends a batch.
_COSTLY = frozenset(
    {
        rpcpb.TypeAskBatchSplitReq,
        rpcpb.TypeCheckResourceStateReq,
        rpcpb.TypeCreateResourcesReq,
        rpcpb.TypeCreateWatcherReq,
        rpcpb.TypeGetAppliedRulesReq,
        rpcpb.TypeGetContainerReq,
        rpcpb.TypeGetDestroyingReq,
        rpcpb.TypeGetScheduleGroupRuleReq,
        rpcpb.TypePutPlacementRuleReq,
    }
)


class Connection(asyncio.Protocol):
    def __init__(self, peer: Peer, host: Host, open_connections: dict[Peer, "Connection"]) -> None:
        self._peer = peer
        self._host = host
        self._open = open_connections
        self._loop = asyncio.get_running_loop()
        self._decoder = FrameDecoder()
        self._outgoing: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._open[self._peer] = self

    def connection_lost(self, exc: Exception | None) -> None:
        del self._open[self._peer]
        self._host.deliver(Disconnected(self._peer))

    def data_received(self, data: bytes) -> None:
        if self._socket.is_closing():
            return
        events: list[Received] = []
        try:
            self._read_batch(data, events)
        except (FrameError, DecodeError) as error:
            self._host.deliver(*events)
            if self._host.transcript:
                self._host.transcript.note(self._peer, f"closed on a frame that holds no request: {error}")
            self.close()
            return
        self._host.deliver(*events)
        self.flush()
        if events and self._decoder.buffered:
            self._socket.pause_reading()
            self._loop.call_soon(self.data_received, b"")
        else:
            self._socket.resume_reading()

    def _read_batch(self, data: bytes, events: list[Received]) -> None:
        for body in itertools.islice(self._decoder.feed(data), BATCH):
            request = rpcpb.Request.FromString(body)
            kind = request.type
            events.append(Received(self._peer, request))
            # An unknown type closes the connection, and nothing that follows it may take effect.
            if kind in _COSTLY or not (0 < kind <= rpcpb.TypeGetScheduleGroupRuleReq and kind & 1):
                break

    def send(self, response: rpcpb.Response) -> None:
        if not self._outgoing:
            self._loop.call_soon(self.flush)
        self._outgoing.append(self.encode(response))

    def encode(self, response: rpcpb.Response) -> bytes:
        try:
            return frame(response.SerializeToString())
        except FrameError as error:
            refusal = rpcpb.Response(id=response.id, type=response.type, error=f"the answer needs {error}".encode())
            return frame(refusal.SerializeToString())

    def flush(self) -> None:
        outgoing, self._outgoing = self._outgoing, []
        if outgoing and not self._socket.is_closing():
            if self._socket.get_write_buffer_size() > MAX_UNREAD_BYTES:
                self._socket.abort()
            else:
                self._socket.write(b"".join(outgoing))

    def close(self) -> None:
        self.flush()
        self._socket.close()
        if self._socket.get_write_buffer_size():
            self._loop.call_later(LINGER_SECONDS, self._give_up)

    def _give_up(self) -> None:
        if self._peer in self._open:
            self._socket.abort()


class FrameTransport:
    def __init__(
        self,
        core: Core,
        state: StateFolder,
        connection_class: type[Connection] = Connection,
        transcript: Transcript | None = None,
    ) -> None:
        self.host = Host(core, self, state, transcript)
        self._connection_class = connection_class
        self._connections: dict[Peer, Connection] = {}
        self._numbers = itertools.count(1)

    async def listen(self, address: Address) -> Address:
        """Returns the address with the port that it got."""
        loop = asyncio.get_running_loop()
        try:
            if address.path:
                self._server = await loop.create_unix_server(self._accept, address.path)
                return address
            self._server = await loop.create_server(self._accept, address.host, address.port, backlog=1024)
        except OSError as error:
            raise InputError(f"cannot listen on {address}: {error.strerror or error}. Choose another.") from None
        return Address(address.host, self._server.sockets[0].getsockname()[1])

    def shut_down(self) -> None:
        self._server.close()
        for connection in list(self._connections.values()):
            connection.close()

    def send(self, peer: Peer, message: rpcpb.Response) -> None:
        if connection := self._connections.get(peer):
            connection.send(message)

    def close(self, peer: Peer) -> None:
        if connection := self._connections.get(peer):
            connection.close()

    def _accept(self) -> Connection:
        return self._connection_class(f"connection {next(self._numbers)}", self.host, self._connections)
