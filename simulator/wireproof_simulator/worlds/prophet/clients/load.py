"""The requests that are followed one by one. They are an even sample of all, and stand for the others."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.machines import OUTSIDE, Machine
from wireproof_simulator.worlds.prophet.clients.requests import Client, Request
from wireproof_simulator.worlds.prophet.driver.routes import Routes
from wireproof_simulator.worlds.prophet.popularity import KEYS, position_of, rank_at
from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.serving import Serving

SAMPLES_PER_SECOND = 2
FEWEST_SAMPLES, MOST_SAMPLES = 200, 20_000
WRITE_BYTES = 1024


class Observer(Protocol):
    def began(self, request: Request) -> None: ...

    def ended(self, request: Request) -> None: ...


class Load:
    def __init__(self, cluster: Cluster, routes_for: Callable[[Machine], Routes], *observers: Observer) -> None:
        simulation, section = cluster.simulation, cluster.section
        self._cluster = cluster
        self._observers = observers
        self._writes: dict[bytes, int] = {}
        """How many each key has had."""
        self._under_way: dict[Request, Machine] = {}
        self.clients: list[Client] = []
        samples = section.clients.samples
        if samples is None:
            samples = round(min(max(SAMPLES_PER_SECOND * simulation.duration, FEWEST_SAMPLES), MOST_SAMPLES))
        rates = {False: section.reads.rate, True: section.writes.rate / WRITE_BYTES}
        counts = {writes: min(samples, round(rate * simulation.duration)) for writes, rate in rates.items()}
        self.kinds = ["write" if writes else "read" for writes, count in counts.items() if count]
        if self.kinds:
            self._add_clients(routes_for)
        for writes, count in counts.items():
            self._schedule(writes, 0, count)

    def quiet_at(self) -> float:
        """When every request has had its time."""
        timeout = self._cluster.section.clients.timeout
        return max((request.began_at + timeout for request in self._under_way), default=0.0)

    def _add_clients(self, routes_for: Callable[[Machine], Routes]) -> None:
        cluster, simulation = self._cluster, self._cluster.simulation
        serving = simulation.part(Serving)(cluster)
        names = {machine.site.zone: f"clients in {machine.site.zone_name}" for machine in simulation.machines}
        for zone in map(int, cluster.section.clients.zones or [OUTSIDE]):
            machine = simulation.add_machine(names.get(zone, "clients"), zone)
            machine.on_crash.append(partial(self._forget, machine))
            self.clients.append(Client(machine, routes_for(machine), cluster, serving))

    def _schedule(self, writes: bool, number: int, count: int) -> None:
        if number < count:
            simulation = self._cluster.simulation
            time = (number + chance(simulation.seed, number, writes, 5)) / count * simulation.duration
            simulation.at(max(time, simulation.now), self._begin, writes, number, count)

    def _begin(self, writes: bool, number: int, count: int) -> None:
        self._schedule(writes, number + 1, count)
        section, seed = self._cluster.section, self._cluster.simulation.seed
        if not (running := [client for client in self.clients if client.machine.running]):
            return
        client = running[int(chance(seed, number, writes, 6) * len(running))]
        among, skew = (section.writes.hot_keys or KEYS, section.writes.skew) if writes else (KEYS, section.reads.skew)
        key = keys.at_share(position_of(rank_at(chance(seed, number, writes, 7), among, skew), section, seed))
        write = 0
        if writes:
            earlier = self._writes.get(key, 0)
            write, self._writes[key] = 1 << earlier, earlier + 1
        request = Request(client, key, write, self._end)
        self._under_way[request] = client.machine
        for observer in self._observers:
            observer.began(request)
        request.attempt()

    def _end(self, request: Request) -> None:
        del self._under_way[request]
        for observer in self._observers:
            observer.ended(request)

    def _forget(self, crashed: Machine) -> None:
        self._under_way = {request: machine for request, machine in self._under_way.items() if machine is not crashed}
