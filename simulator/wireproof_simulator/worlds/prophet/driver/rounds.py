"""A store's shard heartbeats on one connection: a round of all every two seconds, and single ones at once."""

import math
from collections.abc import Callable
from typing import Protocol

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import PROTOBUF, Adapter
from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.driver import wire
from wireproof_simulator.worlds.prophet.raft.shard import Beat

INTERVAL = 2.0
STORE_INTERVAL = 10.0
"""Between a store's own heartbeats."""


class Channel(Protocol):
    open: bool

    def send(self, message: rpcpb.Request, sent: float | None = None) -> None: ...


class Reporter(Protocol):
    """A store."""

    id: int
    simulation: Simulation
    machine: Machine
    capacity: int
    held: BitMap64
    leading: BitMap64
    beat: Callable[[int], Beat]

    @property
    def available(self) -> int: ...

    def as_seated(self, ids: BitMap64) -> BitMap64:
        """Those of them whose heartbeat has never changed."""


class Rounds:
    """Sends every heartbeat, each made afresh."""

    def __init__(self, store: Reporter, channel: Channel, adapter: Adapter = PROTOBUF) -> None:
        self.store = store
        self.simulation = store.simulation
        self.open = True
        self._channel = channel
        self._adapter = adapter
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
        self._channel.send(wire.heartbeat(self.store.beat(shard_id), self.simulation.now, self._adapter))

    def send_round(self) -> None:
        for shard_id in self.store.leading:
            self.report(shard_id)
        self.schedule(self.next_number())

    def time_of(self, number: int) -> float:
        return self._phase + number * INTERVAL

    def next_number(self) -> int:
        now = self.simulation.now
        number = math.floor((now - self._phase) / INTERVAL)
        while self._phase + number * INTERVAL <= now:
            number += 1
        return number

    def schedule(self, number: int) -> None:
        self.store.machine.at(self.time_of(number), self._tick)

    def _tick(self) -> None:
        if self.open:
            self.send_round()
