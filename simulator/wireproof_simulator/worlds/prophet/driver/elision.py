"""Leaves out the shard heartbeats that would change nothing, and counts them.

A round travels as one message that holds only what has changed. Whether a heartbeat matters is decided when it
arrives, by asking the core. While no heartbeat of a store matters, its rounds are not even sent; if one then comes to
matter, the round that would be on its way is sent after all, to arrive when it would have.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import PROTOBUF
from wireproof_reference.core import Effect, Event, Peer, Received, Send
from wireproof_reference.prophet.core import ProphetCore
from wireproof_simulator.kernel.network import Connection
from wireproof_simulator.worlds.prophet.driver import wire
from wireproof_simulator.worlds.prophet.driver.rounds import Reporter, Rounds
from wireproof_simulator.worlds.prophet.raft.shard import Beat

_STORE_HEARTBEAT = rpcpb.TypeContainerHeartbeatReq


class Round(NamedTuple):
    sender: "ElidedRounds"
    sent: float
    changes: Mapping[int, Beat | None]
    """None for a shard that the store no longer leads."""
    of_all: bool = True
    """It also stands for a repeat of every heartbeat that has not changed."""


class ElidedRounds(Rounds):
    def __init__(self, store: Reporter, connection: Connection) -> None:
        super().__init__(store, connection)
        self.arrived: dict[int, Beat] = {}
        """What a round says, as of the last message to arrive."""
        self.wanted = BitMap64()
        """The shards whose next heartbeat may matter."""
        self._connection = connection
        self._changed = set(store.leading)
        self._skipped_from: int | None = None
        self._skipped_size = 0

    def touch(self, shard_id: int) -> None:
        self._changed.add(shard_id)
        self.stir()

    def want(self, shard_id: int) -> None:
        self.wanted.add(shard_id)
        self.stir()

    def stir(self) -> None:
        if self._skipped_from is None:
            return
        self.count()
        first, self._skipped_from, coming = self._skipped_from, None, self.next_number()
        for sent in map(self.time_of, range(first, coming)):
            self._connection.send(Round(self, sent, {}), sent)
        self.schedule(coming)

    def count(self) -> None:
        """Counts the skipped rounds that would have arrived by now."""
        if (first := self._skipped_from) is None:
            return
        latency = self.simulation.network.latency(self._connection.local, self._connection.remote)
        number = self.next_number()
        while number > first and self.time_of(number - 1) + latency >= self.simulation.now:
            number -= 1
        self.simulation.counters["heartbeats_elided"] += (number - first) * self._skipped_size
        self._skipped_from = number

    def close(self) -> None:
        self.count()
        self._skipped_from = None
        super().close()

    def report(self, shard_id: int) -> None:
        self._changed.discard(shard_id)
        self._connection.send(Round(self, self.simulation.now, {shard_id: self.store.beat(shard_id)}, of_all=False))
        self.stir()  # The skipped rounds were counted with one shard fewer, if it has just been elected.

    def send_round(self) -> None:
        store, connection = self.store, self._connection
        changes = {id_: store.beat(id_) if id_ in store.leading else None for id_ in self._changed}
        self._changed.clear()
        connection.send(Round(self, self.simulation.now, changes))
        if changes or self.wanted or not self.simulation.network.is_steady(connection.local, connection.remote):
            self.schedule(self.next_number())
        else:
            self._skipped_from, self._skipped_size = self.next_number(), len(store.leading)


class Gate:
    """Stands before the core for one leadership, and turns a round into those of its heartbeats that matter."""

    def __init__(self, core: ProphetCore) -> None:
        self.core = core
        self.accepted: dict[int, Beat] = {}
        """The last heartbeat of each shard that the core has not refused."""
        self._senders: dict[int, ElidedRounds] = {}

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        message = None
        if isinstance(event, Received) and isinstance(message := event.message, Round):
            return self._unpack(event.peer, message, now)
        effects = self.core.handle(event, now)
        self._pass_on_wakes()
        # A store drops the acknowledgement of its own heartbeat too.
        return effects[:-1] if isinstance(message, rpcpb.Request) and message.type == _STORE_HEARTBEAT else effects

    def _unpack(self, peer: Peer, round_: Round, now: float) -> list[Effect]:
        effects: list[Effect] = []
        sender, delivered = round_.sender, 0
        arrived, wanted = sender.arrived, sender.wanted
        self._senders[sender.store.id] = sender
        for id_, beat in round_.changes.items():
            if beat is None:
                arrived.pop(id_, None)
            else:
                arrived[id_] = beat
                if self._matters(id_, beat):
                    wanted.add(id_)
        # One heartbeat can make a later one of the same round matter, so the set is read as it changes.
        id_ = -1
        while wanted and id_ < wanted.max():
            id_ = wanted[wanted.rank(id_)] if id_ >= 0 else wanted.min()
            if not (round_.of_all or id_ in round_.changes):
                continue
            beat = arrived.get(id_)
            if beat and self._matters(id_, beat):
                effects += self._deliver(peer, beat, round_.sent, now)
                delivered += 1
                if self._matters(id_, beat):
                    continue
            wanted.discard(id_)
        if wanted:
            sender.stir()
        counters = sender.simulation.counters
        counters["heartbeats_delivered"] += delivered
        counters["heartbeats_elided"] += len(arrived if round_.of_all else round_.changes) - delivered
        return effects

    def _matters(self, id_: int, beat: Beat) -> bool:
        return self.accepted.get(id_) != beat or self.core.needs_heartbeat(id_)

    def _deliver(self, peer: Peer, beat: Beat, sent: float, now: float) -> Sequence[Effect]:
        """The acknowledgement, which a store would drop, goes no further."""
        *effects, reply = self.core.handle(Received(peer, wire.heartbeat(beat, sent, PROTOBUF)), now)
        assert isinstance(reply, Send)
        response: rpcpb.Response = reply.message
        if not response.error:
            id_ = beat.shard.id
            earlier, self.accepted[id_] = self.accepted.get(id_), beat
            if earlier and earlier.leader.store != beat.leader.store:
                self._want(earlier)
        self._pass_on_wakes()
        return effects

    def _pass_on_wakes(self) -> None:
        for id_ in self.core.take_woken():
            if beat := self.accepted.get(id_):
                self._want(beat)

    def _want(self, beat: Beat) -> None:
        if sender := self._senders.get(beat.leader.store):
            sender.want(beat.shard.id)
