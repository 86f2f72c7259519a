"""A blocking Prophet client that pipelines requests and follows the leader."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.adapters import PROTOBUF, Adapter
from wireproof_protos.prophet.calls import Calls, Snapshot, name_of, registration, request
from wireproof_protos.prophet.connection import Connection, Disconnected
from wireproof_protos.prophet.events import ALL_EVENTS, EventType

RETRY_SECONDS = 0.1

Value = TypeVar("Value")


class Refused(Exception):
    """The leader answered with an error."""

    def __init__(self, name: str, error: bytes) -> None:
        self.error = error.decode(errors="replace")
        super().__init__(f"{name} was refused: {self.error[:300]!r}")


class NoLeader(ConnectionError):
    """No node that we know of led within the timeout."""


class _NotLeader(Exception):
    def __init__(self, leader: str) -> None:
        self.leader = leader


class _TryAgain(Exception):
    """Nothing was applied."""


class Nodes:
    """The addresses that we were given or told of, with the likeliest leader first."""

    def __init__(self, addresses: Sequence[Address], timeout: float) -> None:
        self.addresses = deque(addresses)
        self.timeout = timeout

    def connect(self) -> Connection:
        try:
            return Connection(self.addresses[0], self.timeout)
        except Disconnected as error:
            raise _TryAgain(str(error)) from None

    def at_leader(self, attempt: Callable[[], Value]) -> Value:
        """Repeats an attempt for as long as it meets followers and nodes that are away, neither of which applies it."""
        deadline = time.monotonic() + self.timeout
        while True:
            tried = self.addresses[0]
            try:
                return attempt()
            except _NotLeader as answer:
                problem = f"{tried} is not the leader"
                self.move_on(answer.leader)
            except _TryAgain as error:
                problem = str(error)
                self.move_on()
            if time.monotonic() > deadline:
                raise NoLeader(f"found no leader within {self.timeout:g} s: {problem}")
            time.sleep(RETRY_SECONDS)

    def move_on(self, leader: str = "") -> None:
        """To the address that a follower has named, or else to the next."""
        self.addresses.rotate(-1)
        with contextlib.suppress(InputError):
            named = Address.parse(leader)
            # A node on the network has no business with this machine's socket files.
            if named.path and not any(address.path for address in self.addresses):
                return
            self.addresses = deque([named, *(address for address in self.addresses if address != named)])


class Client(Calls):
    """For one thread. It connects on first use.

    A request that a follower turned away is repeated at the leader. One whose connection ended may have been applied,
    so it raises Disconnected and is not repeated; the next request connects anew.
    """

    def __init__(self, *addresses: Address, adapter: Adapter = PROTOBUF, timeout: float = 10.0) -> None:
        if not addresses:
            raise ValueError("a client needs at least one address")
        self._nodes = Nodes(addresses, timeout)
        self._adapter = adapter
        self._connection: Connection | None = None
        self._commands: deque[rpc.ResourceHeartbeatRsp] = deque()
        self._registered: list[int] = []

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    @property
    def adapter(self) -> Adapter:
        return self._adapter

    @property
    def address(self) -> Address:
        """Of the node that led when we last asked."""
        return self._nodes.addresses[0]

    def call(self, sent: rpc.Request) -> rpc.Response:
        (reply,) = self.pipeline([sent])
        if reply.error:
            raise Refused(name_of(sent), reply.error)
        return reply

    def pipeline(self, requests: Sequence[rpc.Request]) -> list[rpc.Response]:
        """Sends all before it waits for any. The replies come in the order of the requests, errors among them.

        All of them must come within the timeout, counted from when the last was sent.
        """
        replies: dict[int, rpc.Response] = {}

        def attempt() -> list[rpc.Response]:
            connection = self._connected()
            open_ = {place: _copy(sent) for place, sent in enumerate(requests) if place not in replies}
            connection.send([connection.number(sent) for sent in open_.values()])
            answered = connection.replies([sent.id for sent in open_.values()])
            answers = dict(zip(open_, answered, strict=True))
            replies.update({place: answer for place, answer in answers.items() if answer.error != NOT_LEADER})
            if turned_away := [answer for answer in answers.values() if answer.error == NOT_LEADER]:
                connection.close()
                raise _NotLeader(turned_away[-1].leader)
            return [replies[place] for place in range(len(requests))]

        return self._nodes.at_leader(attempt)

    def register(self, store_id: int) -> None:
        """Asks for this store's commands, now and on every later connection. It takes them from whoever had them."""
        self._nodes.at_leader(self._connected).send([registration(store_id)])
        self._registered.append(store_id)

    def next_command(self, timeout: float = 0.0) -> rpc.ResourceHeartbeatRsp | None:
        if not self._commands:
            self._nodes.at_leader(self._connected).wait(lambda: self._commands, timeout)
        return self._commands.popleft() if self._commands else None

    def watch(self, mask: int = ALL_EVENTS) -> "Watcher":
        return Watcher(self._nodes, mask)

    def snapshot(self) -> Snapshot:
        with self.watch(EventType.INIT) as watcher:
            return Snapshot.of(watcher.first.initEvent, self.adapter)

    def _connected(self) -> Connection:
        if self._connection:
            self._connection.poll()
        if self._connection is None or self._connection.ended:
            self._connection = self._nodes.connect()
            self._connection.commands = self._commands
            self._connection.send(map(registration, self._registered))
        return self._connection


class Watcher:
    """A subscription on a connection of its own.

    After a lost connection or a gap in `seq` it subscribes again, at whichever node leads. The next event then has
    `seq` 0, and is a new init event if the mask asks for those.
    """

    def __init__(self, nodes: Nodes, mask: int) -> None:
        self._nodes = nodes
        self._mask = mask
        self._expected = 0
        self._connection, self.first = nodes.at_leader(self._subscribe)

    def __enter__(self) -> "Watcher":
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def next_event(self, timeout: float = 0.0) -> rpc.EventNotify | None:
        """The event after `first`, and so on."""
        with contextlib.suppress(Disconnected):
            if not self._connection.wait(lambda: self._connection.events, timeout):
                return None
            response = self._connection.events.popleft()
            if not response.error and response.event.seq == self._expected:
                self._expected += 1
                return response.event
        self._connection.close()
        self._connection, first = self._nodes.at_leader(self._subscribe)
        return first

    def _subscribe(self) -> tuple[Connection, rpc.EventNotify]:
        with contextlib.ExitStack() as cleanup:
            connection = cleanup.enter_context(self._nodes.connect())
            connection.send([request("CreateWatcher", flag=self._mask)])
            if not connection.wait(lambda: connection.events, connection.timeout):
                raise TimeoutError(f"no answer to CreateWatcher within {connection.timeout:g} s")
            first = connection.events.popleft()
            if first.error == NOT_LEADER:
                raise _NotLeader(first.leader)
            if first.error:
                raise Refused("CreateWatcher", first.error)
            if first.event.seq != 0:
                # The real server can let an event overtake the answer.
                raise _TryAgain(f"the first event has seq {first.event.seq}")
            cleanup.pop_all()
        self._expected = 1
        return connection, first.event


def _copy(sent: rpc.Request) -> rpc.Request:
    copy = rpc.Request()
    copy.CopyFrom(sent)
    copy.id = 0
    return copy
