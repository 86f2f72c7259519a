"""Connections that follow the cluster's changes, each with its own mask and sequence."""

from dataclasses import dataclass

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.events import EventType
from wireproof_reference.core import Close, Peer, Send
from wireproof_reference.prophet.context import Context


@dataclass(slots=True)
class Watcher:
    mask: int
    seq: int = 0


class Watchers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.by_peer: dict[Peer, Watcher] = {}

    def add(self, peer: Peer, mask: int) -> None:
        self.by_peer[peer] = Watcher(mask)

    def forget(self, peer: Peer) -> None:
        self.by_peer.pop(peer, None)

    def close_all(self) -> None:
        self._context.effects.extend(Close(peer) for peer in self.by_peer)

    def announce_shard(self, encoded: bytes, leader: int = 0, *, removed: bool = False, create: bool = False) -> None:
        data = rpcpb.ResourceEventData(data=encoded, leader=leader, removed=removed, create=create)
        self.publish(rpcpb.EventNotify(type=EventType.RESOURCE, resourceEvent=data))

    def publish(self, event: rpcpb.EventNotify) -> None:
        for peer, watcher in self.by_peer.items():
            if watcher.mask & event.type:
                watcher.seq += 1
                response = rpcpb.Response(type=rpcpb.TypeEventNotify, event=event)
                response.event.seq = watcher.seq
                self._context.effects.append(Send(peer, response))
