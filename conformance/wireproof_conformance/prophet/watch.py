"""A subscription to events, and waiting on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from wireproof_conformance.engine import Failed
from wireproof_conformance.prophet.peer import Peer
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import request
from wireproof_protos.prophet.events import EventType

Found = TypeVar("Found")


@dataclass(frozen=True)
class ShardEvent:
    shard: meta.Shard
    leader: int
    removed: bool
    create: bool
    at: float


class Watch:
    def __init__(self, peer: Peer, mask: int, patience: float, is_ours: Callable[[meta.Shard], bool]) -> None:
        """Subscribes with id 0, like the real client. Events of shards that are not ours stay out of the transcript."""
        self.peer = peer
        self.patience = patience
        self._is_ours = is_ours
        self._shard_events: list[ShardEvent] = []
        self._read = 1
        peer.post(request("CreateWatcher", flag=mask))
        self.first = peer.first_response("CreateWatcher")
        peer.recording = False
        peer.require_success("CreateWatcher", self.first)

    @property
    def overtaken(self) -> bool:
        """The real server can send event 1 before the answer. The real client then subscribes again."""
        return self.first.event.seq > 0 and self.first.event.type not in (0, EventType.INIT)

    def responses(self) -> list[rpc.Response]:
        """All that has come since the answer to the subscription."""
        self._digest()
        return [arrival.response for arrival in self.peer.arrivals[1:]]

    def events(self, kind: EventType) -> list[rpc.EventNotify]:
        return [response.event for response in self.responses() if response.event.type == kind]

    def shard_events(self) -> list[ShardEvent]:
        self._digest()
        return self._shard_events

    def about(self, shard_id: int) -> list[ShardEvent]:
        return [event for event in self.shard_events() if event.shard.id == shard_id]

    def creations(self, unique: str) -> list[ShardEvent]:
        return [event for event in self.shard_events() if event.create and event.shard.unique == unique]

    def wait(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        with self.peer.minding("CreateWatcher"):
            return self.peer.connection.wait(condition, self.patience if seconds is None else seconds)

    def first_of(self, find: Callable[[], list[Found]], expected: str) -> Found:
        """Waits until `find` finds something."""
        if not self.wait(find):
            raise Failed("What the watcher got", expected=expected, received=f"none within {self.patience:g} s")
        return find()[0]

    def _digest(self) -> None:
        arrivals, self._read = self.peer.arrivals[self._read :], len(self.peer.arrivals)
        for arrival in arrivals:
            event = arrival.response.event
            if event.type == EventType.RESOURCE:
                data = event.resourceEvent
                shard = self.peer.adapter.decode_shard(data.data)
                self._shard_events.append(ShardEvent(shard, data.leader, data.removed, data.create, arrival.at))
                if not self._is_ours(shard):
                    continue
            self.peer.record(arrival.response)
