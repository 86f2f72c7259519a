"""A store's shard heartbeats on one connection: a round of all every two seconds, and single ones at once."""

import math
from typing import TYPE_CHECKING

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.prophet import wire

if TYPE_CHECKING:
    from wireproof_simulator.prophet.service import Channel
    from wireproof_simulator.prophet.store import Store

INTERVAL = 2.0


class Rounds:
    """Sends every heartbeat, each made afresh."""

    def __init__(self, store: "Store", channel: "Channel") -> None:
        self.store = store
        self.simulation = store.simulation
        self.open = True
        self._channel = channel
        self._phase = INTERVAL * chance(self.simulation.seed, store.machine.index, 1)
        self.schedule(self.next_number())

    def touch(self, shard_id: int) -> None:
        """What the shard's heartbeat says has changed, or the store has stopped leading it."""

    def stir(self) -> None:
        """Something is about to happen for which the rounds must really be on their way."""

    def count(self) -> None:
        """Bring the counters up to date."""

    def close(self) -> None:
        self.open = False

    def report(self, shard_id: int) -> None:
        self.simulation.counters["heartbeats_delivered"] += 1
        adapter = self.store.cluster.prophet.adapter
        self._channel.send(wire.heartbeat(self.store.beat(shard_id), self.simulation.now, adapter))

    def send_round(self) -> None:
        for shard_id in self.store.leading:
            self.report(shard_id)
        self.schedule(self.next_number())

    def time_of(self, number: int) -> float:
        return self._phase + number * INTERVAL

    def next_number(self) -> int:
        now = self.simulation.now
        number = math.floor((now - self._phase) / INTERVAL)
        while self.time_of(number) <= now:
            number += 1
        return number

    def schedule(self, number: int) -> None:
        self.store.machine.at(self.time_of(number), self._tick)

    def _tick(self) -> None:
        if self.open:
            self.send_round()
