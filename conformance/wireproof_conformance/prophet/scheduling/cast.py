"""The stores and shards that are being played: they send heartbeats, take commands and keep a record of them."""

import dataclasses
import itertools
import time
from dataclasses import dataclass, field
from functools import cached_property

from wireproof_conformance.engine.transcript import Transcript
from wireproof_conformance.prophet.describe import title
from wireproof_conformance.prophet.link import Link
from wireproof_conformance.prophet.peer import Arrival, Peer
from wireproof_conformance.prophet.scheduling.honest import carried_out, find
from wireproof_conformance.prophet.values import leader_of
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import ShardReport, request
from wireproof_protos.prophet.connection import is_command
from wireproof_protos.prophet.rendering import described

HEARTBEAT_SECONDS = 0.4
CATCH_UP_SECONDS = 1.0
"""How long a new replica is reported as pending."""

MAX_ORDERS, MAX_REPORTS = 2000, 64
"""For one shard, whose record is otherwise as long as a restless scheduler makes it."""


@dataclass(frozen=True)
class Order:
    """Something that was pushed for a shard."""

    response: rpc.Response
    peer: Peer
    at: float
    history: list[ShardReport]
    """Every report that the shard had made by then."""
    heard: bool
    """Whether a real store's leader would have taken it for a command."""

    @property
    def command(self) -> rpc.ResourceHeartbeatRsp:
        return self.response.resourceHeartbeat

    @property
    def report(self) -> ShardReport:
        return self.history[-1]

    def change(self, *kinds: int) -> metapb.Replica | None:
        """The replica that it names, if it is a configChange of one of these kinds."""
        matches = self.command.HasField("configChange") and self.command.configChange.changeType in kinds
        return self.command.configChange.replica if matches else None

    @cached_property
    def added(self) -> metapb.Replica | None:
        """The replica that it adds, as opposed to one whose role it changes."""
        replica = self.change(metapb.AddNode, metapb.AddLearnerNode)
        return replica if replica and not any(find(report, replica) for report in reversed(self.history)) else None


@dataclass
class PlayedStore:
    peer: Peer
    """The connection on which it registered last."""
    stats: metapb.ContainerStats
    silent: bool = False
    beat_at: float = 0.0


@dataclass
class PlayedShard:
    history: list[ShardReport]
    transcript: Transcript
    obedient: bool = True
    carrier: Peer | None = None
    """Carries its heartbeats in place of the leader's store."""
    orders: list[Order] = field(default_factory=list)
    beat_at: float = 0.0
    changed_at: float = 0.0

    @property
    def report(self) -> ShardReport:
        return self.history[-1]

    @property
    def overwhelmed(self) -> bool:
        return len(self.orders) >= MAX_ORDERS or len(self.history) >= MAX_REPORTS

    @property
    def additions(self) -> list[metapb.Replica]:
        return [order.added for order in self.orders if order.added]


class Cast:
    def __init__(self, link: Link) -> None:
        self.stores: dict[int, PlayedStore] = {}
        self.shards: dict[int, PlayedShard] = {}
        self.hosts: list[int] = []
        """The stores that all scenes share."""
        self._link = link
        self._read: dict[Peer, int] = {}

    def listen_on(self, peer: Peer) -> None:
        self._read.setdefault(peer, 0)

    def step(self) -> None:
        self._take_commands()
        now = time.monotonic()
        self.stores = {id_: store for id_, store in self.stores.items() if store.peer in self._read}
        for store in self.stores.values():
            if not store.silent and now - store.beat_at > HEARTBEAT_SECONDS:
                store.beat_at = now
                self._post(store.peer, request("ContainerHeartbeat", stats=store.stats))
        for shard in self.shards.values():
            if shard.report.pending and now - shard.changed_at > CATCH_UP_SECONDS:
                self.advance(shard, dataclasses.replace(shard.report, pending=()))
            elif now - shard.beat_at > HEARTBEAT_SECONDS:
                self._beat(shard)

    def advance(self, shard: PlayedShard, report: ShardReport) -> None:
        shard.history.append(report)
        shard.changed_at = time.monotonic()
        sent, adapter = self._beat(shard), self._link.adapter
        shard.transcript.sent(
            f"[store {leader_of(report).containerID}] ResourceHeartbeat", lambda: described(sent, adapter.unjudged)
        )

    def longest_silence(self, since: float) -> float:
        """Between the answers to a shared store's heartbeats. It grows whichever side stalls."""
        longest = 0.0
        for host in self.hosts:
            arrivals = self.stores[host].peer.arrivals
            times = [each.at for each in arrivals if each.response.type == rpc.TypeContainerHeartbeatRsp]
            gaps = itertools.pairwise([since, *(at for at in times if at > since), time.monotonic()])
            longest = max(longest, *(later - earlier for earlier, later in gaps))
        return longest

    def dismiss(self, peers: list[Peer], shards: list[PlayedShard]) -> None:
        for peer in peers:
            self._read.pop(peer, None)
        for shard in shards:
            self.shards.pop(shard.report.shard.id, None)

    def _beat(self, shard: PlayedShard) -> rpc.Request:
        shard.beat_at = time.monotonic()
        sent = shard.report.heartbeat(self._link.adapter)
        self._post(shard.carrier or self.stores[leader_of(shard.report).containerID].peer, sent)
        return sent

    def _post(self, peer: Peer, sent: rpc.Request) -> None:
        """Like the real client with a heartbeat, it waits for no reply."""
        sent.id = 1 << 31
        with peer.off_the_record():
            peer.post(sent)

    def _take_commands(self) -> None:
        for peer, read in list(self._read.items()):
            with peer.off_the_record():
                peer.listen(0)
            self._read[peer] = len(peer.arrivals)
            for arrival in peer.arrivals[read:]:
                shard = self.shards.get(arrival.response.resourceHeartbeat.resourceID)
                if shard and not shard.overwhelmed:
                    self._take(shard, peer, arrival)

    def _take(self, shard: PlayedShard, peer: Peer, arrival: Arrival) -> None:
        response, adapter = arrival.response, self._link.adapter
        heard = is_command(response) and peer is self.stores[leader_of(shard.report).containerID].peer
        if [order.response for order in shard.orders[-2:]] != [response] * 2:
            shard.transcript.received(peer.label + title(response), lambda: described(response, adapter.unjudged))
        shard.orders.append(Order(response, peer, arrival.at, list(shard.history), heard))
        after = carried_out(shard.report, response.resourceHeartbeat) if heard and shard.obedient else None
        if after and self._can_lead(leader_of(after).containerID, shard):
            self.advance(shard, after)

    def _can_lead(self, store_id: int, shard: PlayedShard) -> bool:
        """Only a store that is played for as long as the shard is."""
        store = self.stores.get(store_id)
        return bool(
            store and not store.silent and (store_id in self.hosts or store.peer.transcript is shard.transcript)
        )
