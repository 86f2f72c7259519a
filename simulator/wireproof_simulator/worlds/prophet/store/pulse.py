"""A store's own heartbeats, and its questions about which of its shards are destroyed."""

from collections.abc import Callable
from typing import Protocol

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.bitmaps import decode_ids, encode_ids
from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.worlds.prophet.driver.repeats import Rest
from wireproof_simulator.worlds.prophet.driver.rounds import STORE_INTERVAL, Reporter
from wireproof_simulator.worlds.prophet.store.uplink import Uplink

HEARTBEATS_PER_STATE_CHECK = 6

_NO_IDS = encode_ids(())


class Body(Reporter, Protocol):
    used: int
    sending_snapshots: int
    receiving_snapshots: int


class Pulse:
    def __init__(
        self, store: Body, uplink: Uplink, introduce: Callable[[], object], discard: Callable[[int], object]
    ) -> None:
        self.rest: Rest | None = None
        """While its heartbeats are left out. It must end before anything that they tell of changes."""
        self._store = store
        self._uplink = uplink
        self._introduce = introduce
        self._discard = discard
        self._reported: tuple[int, ...] = ()
        self._had_news = False
        self._heartbeat = rpcpb.Request()

    def start(self) -> None:
        machine = self._store.machine
        machine.after(STORE_INTERVAL * chance(self._store.simulation.seed, machine.index, 2), self._tick, 1)

    def greet(self) -> None:
        """The store has just registered."""
        now = self._store.simulation.now
        self._check_states(now)
        self._note_figures()
        self._send_heartbeat(now)

    def _tick(self, number: int) -> None:
        store, now = self._store, self._store.simulation.now
        if (channel := self._uplink.channel) and self._uplink.rounds:
            had_news, self._had_news = self._had_news, self._note_figures()
            self._beat(number, now)
            if not (had_news and self._had_news):  # Or it would most likely have to resume at once.
                self.rest = self._uplink.prophet.rest(store, channel, number + 1, now + STORE_INTERVAL, self._resume)
        elif channel:
            self._introduce()
        if not self.rest:
            store.machine.after(STORE_INTERVAL, self._tick, number + 1)

    def _resume(self, number: int, due: float) -> None:
        """What would still be on its way is sent after all."""
        self.rest = None
        while due <= self._store.simulation.now:
            self._beat(number, due)
            number, due = number + 1, due + STORE_INTERVAL
        self._store.machine.at(due, self._tick, number)

    def _beat(self, number: int, sent: float) -> None:
        self._send_heartbeat(sent)
        if number % HEARTBEATS_PER_STATE_CHECK == 0:
            self._check_states(sent)

    def _note_figures(self) -> bool:
        """False if the last message still holds."""
        store = self._store
        figures = (store.available, store.used, len(store.held), store.sending_snapshots, store.receiving_snapshots)
        if figures == self._reported:
            return False
        self._reported, self._heartbeat = figures, rpcpb.Request()
        self._heartbeat.type, stats = rpcpb.TypeContainerHeartbeatReq, self._heartbeat.containerHeartbeat.stats
        stats.containerID, stats.capacity = store.id, store.capacity
        stats.available, stats.usedSize, stats.resourceCount, stats.sendingSnapCount, stats.receivingSnapCount = figures
        return True

    def _send_heartbeat(self, sent: float) -> None:
        assert self._uplink.channel
        self._store.simulation.counters["store_heartbeats"] += 1
        self._uplink.channel.send(self._heartbeat, sent)

    def _check_states(self, sent: float) -> None:
        message = rpcpb.Request(type=rpcpb.TypeCheckResourceStateReq)
        message.checkResourceState.ids = encode_ids(self._store.held)
        self._uplink.ask(message, self._drop_destroyed, sent)

    def _drop_destroyed(self, response: rpcpb.Response) -> None:
        destroyed = response.checkResourceState.destroyed
        for id_ in decode_ids(destroyed) & self._store.held if destroyed != _NO_IDS else ():
            self._discard(id_)
