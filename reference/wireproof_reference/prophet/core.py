"""One Prophet node as a sans-IO core. It receives `rpcpb.Request` and sends `rpcpb.Response`.

The protocol has no election; the real nodes hold theirs in etcd. So the host tells a node its role, by
delivering `Elected` or `Following` as a message from any peer.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.adapters import PROTOBUF, Adapter, MetadataError
from wireproof_protos.prophet.bitmaps import BitmapError
from wireproof_protos.prophet.settings import Settings
from wireproof_reference.core import (
    Close,
    Disconnected,
    Effect,
    Event,
    Peer,
    Received,
    Send,
    Started,
    Tables,
    TimerFired,
)
from wireproof_reference.prophet.channels import Channels
from wireproof_reference.prophet.cluster import Cluster
from wireproof_reference.prophet.context import Context, Refused
from wireproof_reference.prophet.requests import Handler, Requests
from wireproof_reference.prophet.shards import Shard


@dataclass(frozen=True)
class Elected:
    durable: Tables
    """All that the leaders before it persisted."""


@dataclass(frozen=True)
class Following:
    leader: str = ""
    """The leader's address, if there is a leader."""


@dataclass(frozen=True)
class TakeOffline:
    """An operator's wish, for which the protocol has no request."""

    store: int


@dataclass(frozen=True)
class MakeFirstShard:
    """It has no effect until a store is alive, nor once the cluster has had a shard."""


class ProphetCore:
    def __init__(
        self,
        settings: Settings,
        adapter: Adapter = PROTOBUF,
        *,
        seed: int = 0,
        following: Following | None = None,
        parts: Iterable[type] = (),
    ) -> None:
        """It leads from the start unless it is `following`. Each of `parts` stands in for the class that it extends."""
        self.cluster: Cluster | None = None
        """None while it does not lead."""
        self._context = Context(settings, adapter, seed, parts)
        self._channels = self._context.part(Channels)(self._context)
        self._following = following
        self._handlers: dict[int, Handler] = {}

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        self._context.now = now
        if isinstance(event, Received):
            message = event.message
            if isinstance(message, rpcpb.Request):
                self.serve(event.peer, message)
            elif isinstance(message, Elected):
                self.lead(message.durable)
            elif isinstance(message, Following):
                self.follow(message)
            elif self.cluster and isinstance(message, TakeOffline):
                self.cluster.scheduler.take_offline(message.store)
            elif self.cluster and isinstance(message, MakeFirstShard):
                stores = self.cluster.stores.by_id.values()
                self.cluster.creation.make_first(filter(self.cluster.scheduler.health.is_alive, stores))
        elif isinstance(event, TimerFired):
            self._context.fire(event.key)
        elif isinstance(event, Disconnected):
            self._channels.forget(event.peer)
            if self.cluster:
                self.cluster.watchers.forget(event.peer)
        elif isinstance(event, Started) and not self._following:
            self.lead(event.durable)
        return self._context.take_effects()

    def needs_heartbeat(self, shard_id: int) -> bool:
        """Whether repeating the shard's last accepted heartbeat could change anything, or cause a command.

        The answer stays no until `take_woken` gives the id or the node's role changes. A `downSeconds` that
        has risen counts as a repeat, unless it has reached `max_down_time` by that.
        """
        return not self.cluster or self.cluster.scheduler.needs_heartbeat(shard_id)

    def take_woken(self) -> BitMap64:
        """The shards for which `needs_heartbeat` may have turned true since the last call."""
        return self.cluster.scheduler.operators.take_woken() if self.cluster else BitMap64()

    def hear(self, shard: Shard, now: float) -> bool:
        """A heartbeat that a host in this process has read already. False if it is refused. It gets no reply."""
        self._context.now = now
        try:
            if self.cluster:
                self.cluster.heartbeats.accept_record(shard)
        except Refused:
            return False
        return self.cluster is not None

    def take_effects(self) -> Sequence[Effect]:
        """Of what was done other than through `handle`."""
        return self._context.take_effects()

    def lead(self, durable: Tables) -> None:
        self.follow(Following())
        self._following = None
        self.cluster = Cluster(self._context, durable, self._channels)
        self._handlers = self._context.part(Requests)(self._context, self.cluster).handlers

    def follow(self, following: Following) -> None:
        if self.cluster:
            self.cluster.watchers.close_all()
        self._context.cancel_all()
        self._following, self.cluster, self._handlers = following, None, {}

    def serve(self, peer: Peer, request: rpcpb.Request) -> None:
        kind = request.type
        if handler := self._handlers.get(kind):
            response = rpcpb.Response()
            response.id, response.type = request.id, kind + 1  # type: ignore[assignment]
            try:
                handler(peer, request, response)
            except (Refused, MetadataError, BitmapError) as error:
                response.error = str(error).encode()
            self.reply(peer, request, response)
        elif kind == rpcpb.TypeRegisterContainer:
            self._channels.bind(request.containerID, peer)
            if self.cluster:
                self.cluster.scheduler.store_registered(request.containerID)
        elif self._following:
            self.reply(peer, request, rpcpb.Response(id=request.id, error=NOT_LEADER, leader=self._following.leader))
        else:
            self._context.effects.append(Close(peer))

    def reply(self, peer: Peer, request: rpcpb.Request, response: rpcpb.Response) -> None:
        self._context.effects.append(Send(peer, response))
