"""Unary gRPC calls between cores on simulated machines. A model takes its time on the network; the rest is small."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from wireproof_reference.calls import Call, Failure
from wireproof_reference.coala.unary import Answer
from wireproof_reference.core import Close, Core, Peer, Send
from wireproof_simulator.kernel.hosting import Disk, Host
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.network import Connection, Transfer
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.coala.section import SERVICES

_CARRY_A_MODEL = ("Operate", "Upload")


@dataclass
class Directory:
    model_size: int
    find_client: Callable[[Peer], "Endpoint | None"] = lambda address: None
    services: dict[Peer, "Endpoint | None"] = field(default_factory=lambda: dict.fromkeys(SERVICES))

    def find(self, address: Peer) -> "Endpoint | None":
        """The process that listens there now."""
        return self.services[address] if address in self.services else self.find_client(address)


class Endpoint:
    """One process, from its start to its end. Each call has a connection of its own."""

    def __init__(
        self,
        simulation: Simulation,
        machine: Machine,
        core: Core,
        directory: Directory,
        *,
        disk: Disk | None = None,
        compute_seconds: Callable[[float], float] = lambda work: 0.0,
    ) -> None:
        self.machine = machine
        self._network = simulation.network
        self._directory = directory
        self._serving: dict[Peer, tuple[Call, Callable[[Answer], object]]] = {}
        self._connections: dict[int, Connection] = {}
        self._transfers: dict[int, Transfer] = {}
        self._calls: dict[int, tuple[Peer, Callable[[Answer], object]]] = {}
        self._numbers = count()
        self._core = Host(simulation, machine, core, self._route, disk=disk, compute_seconds=compute_seconds)
        self._core.start()

    def stop(self) -> None:
        self._core.stop()
        self._calls.clear()
        self._serving.clear()
        for number in list(self._connections):
            self._hang_up(number)

    def serve(self, call: Call, answered: Callable[[Answer], object]) -> None:
        """A call has arrived."""
        peer = f"caller {next(self._numbers)}"
        self._serving[peer] = call, answered
        self._core.receive(peer, call)

    def answering(self, call: Call, answer: Answer) -> None:
        """For a subclass: the core is answering a call that it was served."""

    def calling(self, peer: Peer, call: Call) -> None:
        """The core makes a call. A subclass may watch it, or hold it back."""
        self.call(peer, call, partial(self.answered, peer, call))

    def answered(self, peer: Peer, call: Call, answer: Answer) -> None:
        """One of the core's calls has ended."""
        self._core.receive(peer, answer)

    def call(self, peer: Peer, call: Call, answered: Callable[[Answer], object]) -> None:
        if not self._core.alive:
            return
        number = next(self._numbers)
        self._calls[number] = peer, answered
        target = self._directory.find(peer)
        near = self._network.connect(self.machine, target.machine) if target else None
        if not (target and near):
            self.machine.after(0, self._end, number, Failure(call.id, "UNAVAILABLE"))
            return
        self._connections[number] = near
        near.on_message = partial(self._end, number)
        near.on_close = partial(self._end, number, Failure(call.id, "UNAVAILABLE"))
        target._accept(near.other)
        if call.timeout is not None:
            self.machine.after(call.timeout, self._end, number, Failure(call.id, "DEADLINE_EXCEEDED"))
        if call.method.name in _CARRY_A_MODEL:
            size = self._directory.model_size
            self._transfers[number] = self._network.transfer(
                self.machine, target.machine, size, lambda _: near.send(call)
            )
        else:
            near.send(call)

    def _accept(self, far: Connection) -> None:
        number = next(self._numbers)
        self._connections[number] = far
        far.on_close = partial(self._hang_up, number)
        far.on_message = lambda call: self.serve(call, far.send)

    def _route(self, effect: Send | Close) -> None:
        if isinstance(effect, Close):
            for number in [number for number, (peer, _) in self._calls.items() if peer == effect.peer]:
                del self._calls[number]
                self._hang_up(number)
        elif isinstance(effect.message, Call):
            self.calling(effect.peer, effect.message)
        elif effect.peer in self._serving:
            call, answered = self._serving.pop(effect.peer)
            self.answering(call, effect.message)
            answered(effect.message)

    def _end(self, number: int, answer: Answer) -> None:
        if number in self._calls:
            self._hang_up(number)
            self._calls.pop(number)[1](answer)

    def _hang_up(self, number: int) -> None:
        if connection := self._connections.pop(number, None):
            connection.close()
        if transfer := self._transfers.pop(number, None):
            transfer.cut()
