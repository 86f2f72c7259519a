"""Replicas of a function, and the control plane's channel to them."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from wireproof_protos.crossplane import MAX_MESSAGE_BYTES
from wireproof_reference.calls import Call, Cancel, Failure, Reply
from wireproof_reference.core import Close, Send
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.hosting import Host
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.network import Connection
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.tasks import Allocation
from wireproof_simulator.worlds.crossplane.section import Crossplane

# gRPC's own backoff between attempts to connect.
FIRST_RETRY = 1.0
RETRY_GROWTH = 1.6
LONGEST_RETRY = 120.0

Answered = Callable[[Reply | Failure], object]


class Replica:
    """One life of a function's task. Each core serves one call at a time, and the other calls wait in order.

    A call without a body stands for one whose answer is known. It takes the same time and never reaches the core.
    """

    def __init__(self, simulation: Simulation, allocation: Allocation, settings: Crossplane) -> None:
        self.allocation = allocation
        self._simulation = simulation
        self._host = Host(simulation, allocation.machine, simulation.part(FunctionCore)(), self._route)
        self._caller: Connection
        self._work = settings.function_work
        self._idle_cores = settings.function_cores
        self._waiting: OrderedDict[int, tuple[Connection, Call]] = OrderedDict()
        self._connection: Connection | None = None

    def accept(self, client: Machine) -> Connection | None:
        near = self._simulation.network.connect(client, self.allocation.machine)
        if near:
            far = self._connection = near.other
            far.on_message = partial(self._receive, far)
        return near

    def stop(self) -> None:
        if self._connection:
            self._connection.close()

    def _receive(self, connection: Connection, message: Call | Cancel) -> None:
        if isinstance(message, Cancel):
            self._waiting.pop(message.id, None)
            self._host.receive("crossplane", message)
        else:
            self._waiting[message.id] = connection, message
            self._serve()

    def _serve(self) -> None:
        while self._idle_cores and self._waiting:
            _, (connection, call) = self._waiting.popitem(last=False)
            if connection.open:
                self._idle_cores -= 1
                self.allocation.machine.after_work(self._work / self.allocation.speed, self._answer, connection, call)

    def _answer(self, connection: Connection, call: Call) -> None:
        if call.body is None:
            connection.send(Reply(call.id, None))
        elif (size := call.body.ByteSize()) > MAX_MESSAGE_BYTES:
            connection.send(Failure(call.id, "RESOURCE_EXHAUSTED", f"the request has {size:,} bytes"))
        else:
            self._caller = connection
            self._host.receive("crossplane", call)
        self._idle_cores += 1
        self._serve()

    def _route(self, effect: Send | Close) -> None:
        assert isinstance(effect, Send), "a function only answers"
        self._caller.send(effect.message)


class Channel:
    """Round robin over the replicas that are connected. With none, a call waits instead of failing."""

    def __init__(self, machine: Machine, changed: Callable[[], object]) -> None:
        self._machine = machine
        self._changed = changed
        self._connections: list[Connection] = []
        self._turn = 0
        self._blocked: dict[int, tuple[Call, Answered]] = {}
        self._in_flight: dict[int, tuple[Connection, Answered]] = {}

    @property
    def serving(self) -> bool:
        return any(connection.open and connection.remote.running for connection in self._connections)

    def connect(self, replica: Replica) -> None:
        self._machine.spawn(self._dial(replica))

    def _dial(self, replica: Replica) -> Process:
        retry = FIRST_RETRY
        while replica.allocation.running:
            if connection := replica.accept(self._machine):
                self._connected(connection, replica)
                return
            yield self._machine.wait(retry)
            retry = min(retry * RETRY_GROWTH, LONGEST_RETRY)

    def _connected(self, connection: Connection, replica: Replica) -> None:
        connection.on_message, connection.on_close = self._receive, partial(self._lose, connection, replica)
        self._connections.append(connection)
        self._changed()
        blocked, self._blocked = self._blocked, {}
        for call, answered in blocked.values():
            self.call(call, answered)

    def call(self, call: Call, answered: Answered) -> None:
        if self._connections:
            self._turn += 1
            connection = self._connections[self._turn % len(self._connections)]
            self._in_flight[call.id] = connection, answered
            connection.send(call)
        else:
            self._blocked[call.id] = call, answered

    def cancel(self, call_id: int) -> None:
        self._blocked.pop(call_id, None)
        if sent := self._in_flight.pop(call_id, None):
            sent[0].send(Cancel(call_id))

    def _receive(self, answer: Reply | Failure) -> None:
        if sent := self._in_flight.pop(answer.id, None):
            sent[1](answer)

    def _lose(self, connection: Connection, replica: Replica) -> None:
        self._connections.remove(connection)
        self._changed()
        for call_id in [call_id for call_id, (used, _) in self._in_flight.items() if used is connection]:
            self._receive(Failure(call_id, "UNAVAILABLE", "the connection was lost"))
        self.connect(replica)
