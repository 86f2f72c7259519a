"""The watcher connection to an outside Prophet. It follows the leader, and feeds the mirror."""

import time
from collections.abc import Callable

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.adapters import Adapter, MetadataError
from wireproof_protos.prophet.calls import Snapshot, request
from wireproof_protos.prophet.client import Nodes
from wireproof_protos.prophet.connection import Connection, Disconnected, Garbled
from wireproof_protos.prophet.events import EventType
from wireproof_simulator.worlds.prophet.live.conduct import CALL_SECONDS, Conduct
from wireproof_simulator.worlds.prophet.live.mirror import Mirror, record_of

DIAL_SECONDS = 1.0
RETRY_SECONDS = 1.0
STRAGGLER_SECONDS = 2.0
"""For this long after an init event, an event may have been queued before it, and so be older."""


class Subscription:
    def __init__(
        self, nodes: Nodes, adapter: Adapter, mirror: Mirror, conduct: Conduct, say: Callable[[str], object]
    ) -> None:
        self.losses = 0
        self._nodes = nodes
        self._adapter = adapter
        self._mirror = mirror
        self._conduct = conduct
        self._say = say
        self._connection: Connection | None = None
        self._next_seq = 0
        self._since = -RETRY_SECONDS
        """When it last subscribed, got its init event or was dropped."""

    @property
    def is_current(self) -> bool:
        return self._next_seq > 0

    def dial(self) -> Connection | None:
        """A connection to the likeliest leader. After a failure the subscription starts again, at the next node."""
        try:
            return Connection(self._nodes.addresses[0], DIAL_SECONDS)
        except Disconnected as error:
            self._drop(str(error))
            return None

    def read(self) -> None:
        if not self._connection and time.monotonic() - self._since > RETRY_SECONDS:
            self._subscribe()
        if not (connection := self._connection):
            return
        connection.poll()
        connection.commands.clear()
        try:
            while self._connection and connection.events:
                self._take(connection.events.popleft())
        except MetadataError as error:
            self._drop(f"the server sent {error}", breach=True)
        if self._connection and connection.ended:
            self._drop(str(connection.ended), breach=isinstance(connection.ended, Garbled))
        elif self._connection and not self.is_current and time.monotonic() - self._since > CALL_SECONDS:
            self._drop(f"the server cannot keep up: no init event within {CALL_SECONDS:g} s", breach=True)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._next_seq = None, 0

    def _subscribe(self) -> None:
        self._connection, self._since = self.dial(), time.monotonic()
        try:
            if self._connection:
                self._connection.send([request("CreateWatcher", flag=EventType.INIT | EventType.RESOURCE)])
        except Disconnected as error:
            self._drop(str(error))

    def _take(self, response: rpcpb.Response) -> None:
        event = response.event
        if response.error or event.seq != self._next_seq:
            leader = response.leader if response.error == NOT_LEADER else ""
            self._drop("the server sent an error or left out an event", leader=leader)
            return
        self._next_seq += 1
        if event.type == EventType.INIT:
            listed = Snapshot.of(event.initEvent, self._adapter)
            self._mirror.start_over(record_of(shard, listed.leaders[id_]) for id_, shard in listed.shards.items())
            self._since = time.monotonic()
            if self.losses:
                self._say(f"Reached the leader again, at {self._nodes.addresses[0]}.")
        elif event.type == EventType.RESOURCE and not event.resourceEvent.create:
            record = record_of(self._adapter.decode_shard(event.resourceEvent.data), event.resourceEvent.leader)
            if event.resourceEvent.removed:
                self._mirror.remove(record.shard.id)
            elif not (time.monotonic() - self._since < STRAGGLER_SECONDS and self._mirror.is_outdated(record)):
                self._mirror.put(record)

    def _drop(self, why: str, *, breach: bool = False, leader: str = "") -> None:
        if breach:
            self._conduct.breach("watcher", why)
        if self.is_current:
            self.losses += 1
            self._say(f"Lost the leader at {self._nodes.addresses[0]}: {why}. The stores go on without it.")
        self.close()
        self._nodes.move_on(leader)
        self._since = time.monotonic()
