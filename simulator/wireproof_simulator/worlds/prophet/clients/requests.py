"""One request of a client: it finds a store, and tries again until it is done or its time is over."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.worlds.prophet.driver.routes import Route, Routes
from wireproof_simulator.worlds.prophet.raft.shard import subject
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.serving import Answer, Ask, Serving
from wireproof_simulator.worlds.prophet.store.store import Store

SILENCE_SECONDS = 1.0
"""After which it also asks another store."""
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 0.8
MOST_REDIRECTS = 3
"""In a row, before it pauses."""


@dataclass(frozen=True)
class Client:
    machine: Machine
    routes: Routes
    cluster: Cluster
    serving: Serving


class Request:
    def __init__(self, client: Client, key: bytes, write: int, ended: Callable[["Request"], object]) -> None:
        self.key = key
        self.write = write
        self.began_at = client.cluster.simulation.now
        self.value: int | None = None
        """Once it is done, what a read found. A request that has ended without one has failed."""
        self.shard = 0
        """That it was last sent to."""
        self.store: Store | None = None
        """That did it."""
        self._client = client
        self._life = client.machine.life
        self._simulation = client.cluster.simulation
        self._ended: Callable[[Request], object] | None = ended
        self._deadline = self.began_at + client.cluster.section.clients.timeout
        self._attempt = self._redirects = 0
        self._pause = FIRST_PAUSE
        self._asked: list[int] = []

    def attempt(self, hint: int = 0) -> None:
        client, route = self._client, self._client.routes.route(self.key)
        if self._simulation.now >= self._deadline:
            self._end()
        elif route:
            self._attempt, self.shard = self._attempt + 1, route.shard
            store = client.cluster.stores[hint or self._choose(route)]
            self._asked.append(store.id)
            self._again_after(SILENCE_SECONDS)
            ask = Ask(route.shard, self.key, self.write)
            self._simulation.network.send(client.machine, store.machine, self._arrive, store, ask, self._attempt)
        else:
            self._wait()

    def _choose(self, route: Route) -> int:
        """The leader if it has not been asked yet, and then each store in turn."""
        return min(route.stores, key=lambda store: (self._asked.count(store), store != route.leader))

    def _arrive(self, store: Store, ask: Ask, attempt: int) -> None:
        simulation, machine = self._simulation, self._client.machine
        simulation.trace.messages.append((simulation.now, subject(ask.shard), machine, store, ask))
        reply = partial(simulation.network.send, store.machine, machine, self._hear, store, ask, attempt)
        self._client.serving.take(store, ask, reply)

    def _hear(self, store: Store, ask: Ask, attempt: int, answer: Answer) -> None:
        simulation = self._simulation
        simulation.trace.messages.append((simulation.now, subject(ask.shard), store, self._client.machine, answer))
        if not self._ended or self._client.machine.life != self._life:
            return
        if answer.done and simulation.now <= self._deadline:
            self.value, self.shard, self.store = answer.value, ask.shard, store
            self._end()
        elif attempt == self._attempt:
            self._redirects += 1
            if answer.leader and self._redirects <= MOST_REDIRECTS:
                self.attempt(answer.leader)
            else:
                self._wait()

    def _wait(self) -> None:
        self._attempt, self._redirects = self._attempt + 1, 0
        self._again_after(self._pause)
        self._pause = min(2 * self._pause, LONGEST_PAUSE)

    def _again_after(self, seconds: float) -> None:
        now = self._simulation.now
        self._client.machine.at(max(now, min(now + seconds, self._deadline)), self._again, self._attempt)

    def _again(self, attempt: int) -> None:
        if self._ended and attempt == self._attempt:
            self.attempt()

    def _end(self) -> None:
        ended, self._ended = self._ended, None
        assert ended
        ended(self)
