"""One connection to a Prophet, on which replies, pushed commands and watcher events arrive in any order."""

import itertools
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from google.protobuf.message import DecodeError

from wireproof_protos.address import Address
from wireproof_protos.dialing import dial
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.framing import FrameDecoder, FrameError, frame
from wireproof_protos.prophet.intake import Allowance, TooMuch

SLOWEST_BYTES_PER_SECOND = 128 * 1024
"""A server that reads more slowly than this has stopped, even if it takes a byte now and then."""


class Disconnected(ConnectionError):
    """The connection has ended, or could not be made."""


class Garbled(Disconnected):
    """The server sent something that is not a framed response, so nothing after it can be read."""


class BadLength(Garbled):
    """A frame that is empty, or above the limit."""


def is_command(response: rpc.Response) -> bool:
    """The real client's test. It does not look at the id."""
    is_heartbeat = response.type == rpc.TypeResourceHeartbeatRsp
    return is_heartbeat and not response.error and response.resourceHeartbeat.resourceID > 0


class Connection:
    """Blocking, and for one thread. Messages are read only while a method sends or waits."""

    def __init__(self, address: Address, timeout: float = 10.0, allowance: Allowance | None = None) -> None:
        """Without an `allowance` it has one of its own, for what has arrived and not been taken yet."""
        self.timeout = timeout
        self.commands: deque[rpc.ResourceHeartbeatRsp] = deque()
        self.events: deque[rpc.Response] = deque()
        """Whatever has the type of an event, or the id 0 of a subscription."""
        self.on_body: Callable[[bytes], None] = lambda body: None
        self.on_response: Callable[[rpc.Response], None] = lambda response: None
        """These two see every message, in the order of arrival, before and after it is parsed."""
        self.ended: Disconnected | None = None
        self._allowance = allowance or Allowance()
        self._shares_allowance = allowance is not None
        self._ids = itertools.count(1)
        self._replies: dict[int, rpc.Response | None] = {}
        self._decoder = FrameDecoder()
        self._socket = _connect(address, timeout)
        self._selector = selectors.PollSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def close(self) -> None:
        self._end(Disconnected("the connection was closed on this side"))

    def fileno(self) -> int:
        return self._socket.fileno()

    def number(self, request: rpc.Request) -> rpc.Request:
        """Gives the request an id, unless it has one, and keeps its reply for `reply`."""
        request.id = request.id or next(self._ids)
        self._replies[request.id] = None
        return request

    def send(self, requests: Iterable[rpc.Request]) -> None:
        """Replies to requests that `number` has not seen are dropped."""
        self.write(b"".join(frame(request.SerializeToString()) for request in requests))

    def write(self, data: bytes) -> None:
        """Reads meanwhile, since a server may stop reading until its replies have been taken."""
        rest, deadline = memoryview(data), time.monotonic() + self.timeout
        latest = deadline + len(data) / SLOWEST_BYTES_PER_SECOND
        while rest:
            self._require_open()
            if taken := self.write_some(rest):
                rest, deadline = rest[taken:], min(time.monotonic() + self.timeout, latest)
            elif time.monotonic() > deadline:
                self._end(Disconnected(f"the server read next to nothing for {self.timeout:g} s"))
            elif not self.ended:
                self._await_room()

    def write_some(self, data: bytearray | memoryview) -> int:
        """How many bytes there was room for at once. An end of the connection is left in `ended`."""
        try:
            return self._socket.send(data)
        except BlockingIOError:
            return 0
        except OSError as error:
            self.poll()
            self._end(Disconnected(f"the server closed the connection ({error.strerror})"))
            return 0

    def reply(self, request_id: int, timeout: float | None = None) -> rpc.Response:
        """Raises TimeoutError, after which a late reply is dropped, or Disconnected."""
        return self.replies([request_id], timeout)[0]

    def replies(self, request_ids: Sequence[int], timeout: float | None = None) -> list[rpc.Response]:
        """As `reply`, with one timeout for all of them."""
        seconds = self.timeout if timeout is None else timeout
        awaited = deque(request_ids)

        def all_came() -> bool:
            while awaited and self._replies[awaited[0]] is not None:
                awaited.popleft()
            return not awaited

        try:
            self.wait(all_came, seconds)
        finally:
            responses = [self._replies.pop(id_) for id_ in request_ids]
        if awaited:
            raise TimeoutError(f"no reply within {seconds:g} s")
        return [response for response in responses if response is not None]

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Reads until the condition holds or the time is up. Raises Disconnected if the connection ends first."""
        deadline = time.monotonic() + seconds
        while not condition():
            self._require_open()
            # What is already there is read even when the time is up, so a stall on our side is no timeout.
            left = deadline - time.monotonic()
            self.poll(max(left, 0))
            if left <= 0:
                return bool(condition())
        return True

    def poll(self, timeout: float = 0.0) -> None:
        """Reads once, if something comes in time. An end of the connection is left in `ended`."""
        if self.ended or not self._selector.select(timeout):
            return
        try:
            data = self._socket.recv(1 << 20)
        except OSError:
            data = b""
        if not data:
            self._end(Disconnected("the server closed the connection"))
        if not (self._shares_allowance or self.commands or self.events or any(self._replies.values())):
            self._allowance.renew()
        try:
            for body in self._decoder.feed(data):
                self._allowance.spend(body, rpc.Response)
                self.on_body(body)
                self._sort(rpc.Response.FromString(body))
        except FrameError as error:
            self._end(BadLength(f"the server sent {error}"))
        except TooMuch as error:
            self._end(Disconnected(f"the server sent {error}"))
        except DecodeError:
            self._end(Garbled("the server sent a frame that is not an rpcpb.Response"))

    def _sort(self, response: rpc.Response) -> None:
        self.on_response(response)
        if is_command(response):
            self.commands.append(response.resourceHeartbeat)
        elif response.id in self._replies:
            self._replies[response.id] = self._replies[response.id] or response
        elif response.type == rpc.TypeEventNotify or response.id == 0:
            self.events.append(response)

    def _await_room(self) -> None:
        self._selector.modify(self._socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
        self._selector.select(0.1)
        self._selector.modify(self._socket, selectors.EVENT_READ)
        self.poll()

    def _require_open(self) -> None:
        if self.ended:
            raise self.ended

    def _end(self, reason: Disconnected) -> None:
        if not self.ended:
            self.ended = reason
            self._selector.close()
            self._socket.close()
            self._decoder = FrameDecoder()  # It may hold most of a large frame.


def _connect(address: Address, timeout: float) -> socket.socket:
    try:
        connection = dial(address, timeout)
    except (OSError, UnicodeError) as error:
        raise Disconnected(f"cannot connect to {address}: {getattr(error, 'strerror', None) or error}") from None
    if not address.path:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setblocking(False)
    return connection
