"""The network between stores and their Prophet. It delays, cuts up and loses what TCP could, and makes nothing up."""

import contextlib
import socket
import socketserver
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from interop.stores.nodes import HOST
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.framing import FrameDecoder, frame

Rule = Callable[[int, rpcpb.Request], bool]
"""Is given the store that has registered on the connection, or 0."""


def never(store: int, request: rpcpb.Request) -> bool:
    return False


def is_heartbeat(request: rpcpb.Request) -> bool:
    return request.type == rpcpb.TypeResourceHeartbeatReq


@dataclass(eq=False)
class Link:
    store_side: socket.socket
    prophet_side: socket.socket
    store: int = 0
    is_abandoned: bool = False
    """The store has seen it break, and Prophet has not."""


class Relay:
    def __init__(self) -> None:
        self.prophet = ""
        self.holds: Rule = never
        """A request waits for as long as this says so, and all that follow it on its connection."""
        self.loses_reply: Rule = never
        """The connection breaks just as Prophet gets such a request."""
        self.cuts_frames = False
        self.held: set[int] = set()
        """The stores that have a request waiting."""
        self._links: list[Link] = []
        relay = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with contextlib.suppress(OSError):
                    relay._serve(self.request)

        self._server = socketserver.ThreadingTCPServer((HOST, 0), Handler)
        self._server.daemon_threads = True
        self.address = f"{HOST}:{self._server.server_address[1]}"

    def __enter__(self) -> "Relay":
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *raised: object) -> None:
        self.holds = never
        self._server.shutdown()
        self._server.server_close()
        for link in self._links:
            link.prophet_side.close()

    def abandon_connections(self) -> None:
        for link in [link for link in self._links if link.store]:
            link.is_abandoned = True
            _shut(link.store_side)

    def _serve(self, store_side: socket.socket) -> None:
        prophet = Address.parse(self.prophet)
        self._links.append(link := Link(store_side, socket.create_connection((prophet.host, prophet.port))))
        for side in (link.store_side, link.prophet_side):
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_pass_back, args=(link,), daemon=True).start()
        decoder = FrameDecoder()
        try:
            while data := store_side.recv(1 << 20):
                self._pass_on(link, [frame(body) for body in decoder.feed(data)])
        finally:
            if not link.is_abandoned:
                link.prophet_side.shutdown(socket.SHUT_WR)

    def _pass_on(self, link: Link, frames: list[bytes]) -> None:
        ready = b""
        for each in frames:
            request = rpcpb.Request.FromString(each[4:])
            if request.type == rpcpb.TypeRegisterContainer:
                link.store = request.containerID
            if self.holds(link.store, request):
                link.prophet_side.sendall(ready)
                ready = b""
                self.held.add(link.store)
                while self.holds(link.store, request):
                    time.sleep(0.02)
                self.held.discard(link.store)
            if self.loses_reply(link.store, request):
                _shut(link.store_side)
            ready += each
        if self.cuts_frames:
            link.prophet_side.sendall(ready[:10])
            ready = ready[10:]
            time.sleep(0.05)
        link.prophet_side.sendall(ready)


def _pass_back(link: Link) -> None:
    with contextlib.suppress(OSError):
        while data := link.prophet_side.recv(1 << 20):
            with contextlib.suppress(OSError):
                link.store_side.sendall(data)
    _shut(link.store_side)


def _shut(side: socket.socket) -> None:
    with contextlib.suppress(OSError):
        side.shutdown(socket.SHUT_RDWR)
