"""Leaves out the stores' own heartbeats and state checks for as long as they only say that a store is alive.

Before the core does anything, it is told when each of them would have arrived.
"""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush, heapreplace

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_reference.prophet.core import ProphetCore
from wireproof_reference.prophet.scheduling.health import LOW_SPACE
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.driver.rounds import STORE_INTERVAL, Channel, Reporter

Resume = Callable[[int, float], object]


@dataclass(slots=True, eq=False)
class Rest:
    repeats: "Repeats"
    store: Reporter
    latency: float
    number: int
    sent: float
    """Of the first heartbeat that has not arrived."""
    resume: Resume | None
    """Is told those two when the rest ends."""

    def end(self) -> None:
        """The store is about to change."""
        if resume := self.resume:
            self.repeats.catch_up()
            self.resume = None
            resume(self.number, self.sent)


class Repeats:
    """For one life of a core."""

    def __init__(self, simulation: Simulation, machine: Machine, core: ProphetCore) -> None:
        self._simulation = simulation
        self._machine = machine
        self._core = core
        self._coming: list[tuple[float, int, int, Rest]] = []
        self._begun = 0
        self._destroyed = BitMap64()

    def begin(self, store: Reporter, channel: Channel, number: int, sent: float, resume: Resume) -> Rest | None:
        """The store has just sent a heartbeat, and would send that one at that time. None if it must."""
        cluster, network = self._core.cluster, self._simulation.network
        if not (cluster and channel.open and network.is_steady(store.machine, self._machine)):
            return None
        # On a nearly full disk, whether there is room also depends on what Prophet knows of its replicas.
        if store.available <= LOW_SPACE * store.capacity or store.held.intersect(cluster.shards.destroyed):
            return None
        rest = Rest(self, store, network.latency(store.machine, self._machine), number, sent, resume)
        self._begun += 1
        heappush(self._coming, (sent + rest.latency, store.id, self._begun, rest))
        return rest

    def catch_up(self) -> None:
        coming, now = self._coming, self._simulation.now
        while coming and coming[0][0] < now:
            arrival, id_, begun, rest = coming[0]
            if not rest.resume:
                heappop(coming)
                continue
            assert self._core.cluster
            stores = self._core.cluster.stores
            if (known := stores.by_id[id_]).up or known.metadata.state != metapb.Tombstone:
                stores.note_heard(known, self._machine.time_at(arrival))
            self._simulation.counters["store_heartbeats"] += 1
            rest.number += 1
            rest.sent += STORE_INTERVAL
            heapreplace(coming, (rest.sent + rest.latency, id_, begun, rest))

    def look_for_destroyed(self) -> None:
        """A store that holds a destroyed shard has to hear of that."""
        if (cluster := self._core.cluster) and len(cluster.shards.destroyed) != len(self._destroyed):
            for id_ in cluster.shards.destroyed - self._destroyed:
                self._destroyed.add(id_)
                for rest in [rest for _, _, _, rest in self._coming if id_ in rest.store.held]:
                    rest.end()

    def end_all(self) -> None:
        for *_, rest in list(self._coming):
            rest.end()
