"""One node of the reference Prophet, and the stores' connections to it."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

from wireproof_protos.prophet.settings import Settings
from wireproof_reference.core import Close, Disconnected, Peer, Send
from wireproof_reference.prophet.core import Following, ProphetCore
from wireproof_simulator.kernel.hosting import Disk, Host
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.network import Connection
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.driver.elision import Gate
from wireproof_simulator.worlds.prophet.driver.repeats import Repeats


class Node:
    def __init__(
        self, simulation: Simulation, machine: Machine, settings: Settings, disk: Disk, parts: Sequence[type]
    ) -> None:
        self.machine = machine
        self._simulation = simulation
        self.settings = settings
        self._parts = [*simulation.parts, *parts]
        self._disk = disk
        self._peers: dict[Peer, Connection] = {}
        self._connections = count(1)
        machine.on_restart.append(self.start)

    def start(self) -> None:
        simulation = self._simulation
        self._peers.clear()
        build = simulation.part(ProphetCore)
        self.core = build(self.settings, seed=simulation.seed, following=Following(), parts=self._parts)
        self.gate = Gate(self.core, Repeats(simulation, self.machine, self.core))
        self.host = Host(
            simulation, self.machine, self.core if simulation.exact else self.gate, self._route, disk=self._disk
        )
        self.host.start()

    def restart(self) -> None:
        """Every connection breaks at once."""
        for connection in self._peers.values():
            connection.cut()
        self.host.stop()
        self.start()

    def connect(
        self, client: Machine, on_message: Callable[[Any], object], on_close: Callable[[], object]
    ) -> Connection | None:
        """The client's end, or None if it is refused."""
        near = self._simulation.network.connect(client, self.machine) if self.host.alive else None
        if near:
            peer = f"{client.site.name}#{next(self._connections)}"
            near.on_message, near.on_close = on_message, on_close
            far = self._peers[peer] = near.other
            far.on_message, far.on_close = partial(self._receive, peer), partial(self._disconnect, peer)
        return near

    def _route(self, effect: Send | Close) -> None:
        if not (connection := self._peers.get(effect.peer)):
            return
        if isinstance(effect, Send):
            connection.send(effect.message)
        else:
            connection.close()
            self.machine.after(0, self._disconnect, effect.peer)

    def _receive(self, peer: Peer, message: Any) -> None:
        if peer in self._peers:
            self.host.receive(peer, message)

    def _disconnect(self, peer: Peer) -> None:
        if self._peers.pop(peer, None):
            self.host.deliver(Disconnected(peer))
