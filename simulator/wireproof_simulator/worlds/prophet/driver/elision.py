"""Leaves out the shard heartbeats that would change nothing, and counts them.

A round travels as one message that holds only what has changed. Whether a heartbeat matters is decided when it
arrives, by asking the core. While no heartbeat of a store matters, its rounds are not even sent; if one then comes to
matter, the round that would be on its way is sent after all, to arrive when it would have.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.core import Effect, Event, Received
from wireproof_reference.prophet.core import ProphetCore
from wireproof_simulator.kernel.network import Connection
from wireproof_simulator.worlds.prophet.driver import records
from wireproof_simulator.worlds.prophet.driver.repeats import Repeats
from wireproof_simulator.worlds.prophet.driver.rounds import INTERVAL, Reporter, Rounds
from wireproof_simulator.worlds.prophet.lazy import Lazy
from wireproof_simulator.worlds.prophet.raft.shard import Beat
from wireproof_simulator.worlds.prophet.seating import Seating

_STORE_HEARTBEAT = rpcpb.TypeContainerHeartbeatReq


FLUSH = object()
"""A message that only has the host carry out what the left-out heartbeats have caused."""


@dataclass(slots=True)
class Round:
    sender: "ElidedRounds"
    sent: float
    changes: Mapping[int, Beat | None]
    """None for a shard that the store no longer leads."""
    of_all: bool = True
    """It also stands for a repeat of every heartbeat that has not changed."""
    as_seated: BitMap64 | None = None
    """In the first round, these stand for the heartbeats that are as they were at the start."""


class ElidedRounds(Rounds):
    def __init__(self, store: Reporter, connection: Connection, seating: Seating) -> None:
        super().__init__(store, connection)
        self.seating = seating
        self.arrived: Lazy[Beat] = Lazy()
        """What a round says, as of the last message to arrive."""
        self.wanted = BitMap64()
        """The shards whose next heartbeat may matter."""
        self._connection = connection
        self._latency = self.simulation.network.latency(connection.local, connection.remote)
        self._changed: set[int] = set()
        self._untold: BitMap64 | None = store.leading.copy()
        """Until the first round."""
        self._skipped_from: int | None = None
        self._skipped_size = 0
        self._sent_at = 0.0

    def touch(self, shard_id: int) -> None:
        self._changed.add(shard_id)
        if self._skipped_from is not None:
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
            self._send(Round(self, sent, {}))
        self.schedule(coming)

    def count(self) -> None:
        """Counts the skipped rounds that would have arrived by now."""
        if (first := self._skipped_from) is None:
            return
        number, now = self.next_number(), self.simulation.now
        while number > first and self._phase + (number - 1) * INTERVAL + self._latency >= now:
            number -= 1
        self.simulation.counters["heartbeats_elided"] += (number - first) * self._skipped_size
        self._skipped_from = number

    def close(self) -> None:
        self.count()
        self._skipped_from = None
        super().close()

    def report(self, shard_id: int) -> None:
        self._changed.discard(shard_id)
        if self._untold:
            self._untold.discard(shard_id)
        self._send(Round(self, self.simulation.now, {shard_id: self.store.beat(shard_id)}, of_all=False))
        # The skipped rounds were counted with one shard fewer, if it has just been elected.
        self.count()
        if self._skipped_from == self.next_number():
            self._skipped_size = len(self.store.leading)
        else:
            self.stir()

    def send_round(self) -> None:
        store, connection, as_seated = self.store, self._connection, None
        if self._untold:
            as_seated = store.as_seated(self._untold)
            self._changed.update(self._untold - as_seated)
        self._untold = None
        changes = {id_: store.beat(id_) if id_ in store.leading else None for id_ in self._changed}
        self._changed.clear()
        now, coming = self.simulation.now, self.next_number()
        # A shard that has changed is likely to change again.
        may_skip = not any(changes.values()) and self.simulation.network.is_steady(connection.local, connection.remote)
        is_alone = not as_seated and self._sent_at + self._latency < now
        if may_skip and is_alone and all(id_ in changes for id_ in self.wanted):
            # It would only say which shards the store has stopped leading, and the core is not told that.
            for id_ in changes:
                self.arrived.pop(id_, None)
            self.wanted.clear()
            coming -= 1
        else:
            self._send(Round(self, now, changes, as_seated=as_seated))
        if may_skip:
            self._skipped_from, self._skipped_size = coming, len(store.leading)
        else:
            self.schedule(coming)

    def _send(self, round_: Round) -> None:
        self._sent_at = max(self._sent_at, round_.sent)
        self._connection.send(round_, round_.sent)


class Gate:
    """Stands before the core for one leadership, and turns a round into those of its heartbeats that matter."""

    def __init__(self, core: ProphetCore, repeats: Repeats) -> None:
        self.core = core
        self.repeats = repeats
        self.accepted: Lazy[Beat] = Lazy()
        """The last heartbeat of each shard that the core has not refused."""
        self._senders: dict[int, ElidedRounds] = {}

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        self.repeats.catch_up()
        message = event.message if isinstance(event, Received) else None
        if isinstance(message, Round):
            self._unpack(message, now)
        if isinstance(message, Round) or message is FLUSH:
            return self.core.take_effects()
        effects = self.core.handle(event, now)
        self._pass_on_wakes()
        if isinstance(message, rpcpb.Request):
            if message.type == _STORE_HEARTBEAT:
                return effects[:-1]  # A store would drop the acknowledgement.
            self.repeats.look_for_destroyed()
        return effects

    def _unpack(self, round_: Round, now: float) -> None:
        assert self.core.cluster
        sender, sent, changes, of_all = round_.sender, round_.sent, round_.changes, round_.of_all
        arrived, wanted, accepted, delivered = sender.arrived, sender.wanted, self.accepted, 0
        is_needed = self.core.cluster.scheduler.needs_heartbeat
        self._senders[sender.store.id] = sender
        if round_.as_seated:
            arrived.offer(round_.as_seated, sender.seating.__getitem__)
            # A shard for which the core has never been given a heartbeat, nor asked for one, needs no look.
            changes = {**{id_: arrived[id_] for id_ in round_.as_seated - accepted.unread}, **changes}
        for id_, beat in changes.items():
            if beat is None:
                arrived.pop(id_, None)
            else:
                arrived[id_] = beat
                if ((last := accepted.get(id_)) is not beat and last != beat) or is_needed(id_):
                    wanted.add(id_)
        for id_ in _rising(wanted) if of_all else [id_ for id_ in changes if id_ in wanted]:
            beat = arrived.get(id_)
            if beat and (accepted.get(id_) != beat or is_needed(id_)):
                delivered += 1
                if not self._deliver(beat, sent, now) or is_needed(id_):
                    continue
            wanted.discard(id_)
        if wanted:
            sender.stir()
        counters = sender.simulation.counters
        counters["heartbeats_delivered"] += delivered
        counters["heartbeats_elided"] += len(arrived if of_all else changes) - delivered

    def _deliver(self, beat: Beat, sent: float, now: float) -> bool:
        """Whether the heartbeat is now the last that was accepted."""
        assert self.core.cluster
        id_ = beat.shard.id
        earlier = self.accepted.get(id_)
        if is_accepted := self.core.hear(records.heard(beat, sent, self.core.cluster.shards.by_id.get(id_)), now):
            self.accepted[id_] = beat
            if earlier and earlier.leader.store != beat.leader.store:
                self._want(earlier)
        self._pass_on_wakes()
        return is_accepted or earlier == beat

    def _pass_on_wakes(self) -> None:
        for id_ in self.core.take_woken():
            if beat := self.accepted.get(id_):
                self._want(beat)

    def _want(self, beat: Beat) -> None:
        if sender := self._senders.get(beat.leader.store):
            sender.want(beat.shard.id)


def _rising(ids: BitMap64) -> Iterator[int]:
    """One heartbeat can make a later one of the same round matter, so the set is read as it changes."""
    rank = 0
    while rank < len(ids):
        yield (id_ := ids[rank])
        rank = ids.rank(id_)
