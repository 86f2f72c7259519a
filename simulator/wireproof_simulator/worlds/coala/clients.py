"""The reference client as a task, with the ways in which real devices let a federation down."""

import math
import zlib
from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from functools import partial
from statistics import fmean
from typing import Any

from wireproof_protos.coala.dialects import CLIENT_PORT
from wireproof_protos.pb import coala as pb
from wireproof_reference.calls import Call
from wireproof_reference.coala.client.core import ClientCore, Operation
from wireproof_reference.coala.learning.training import Plan
from wireproof_reference.core import Peer
from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.tasks import Allocation, Task
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.worlds.coala.calls import Directory, Endpoint
from wireproof_simulator.worlds.coala.devices import Device
from wireproof_simulator.worlds.coala.problem import Problem
from wireproof_simulator.worlds.coala.rounds import Effort
from wireproof_simulator.worlds.coala.section import SERVER, Coala

DUPLICATE_SECONDS = 1.0
"""A duplicate follows its original within this time."""

_ALWAYS_THERE = Device("", windows=[(0.0, math.inf)])


class _Draw(IntEnum):
    STRAGGLER = 8001
    DROPOUT = 8002
    LATE = 8003
    DUPLICATE = 8004
    GAP = 8005


class Clients:
    """A client's process is made when it is first called, so those that no round selects cost next to nothing."""

    def __init__(
        self,
        datacenter: Datacenter,
        coala: Coala,
        problem: Problem,
        directory: Directory,
        proximal: float,
        all_up: Callable[[], object],
    ) -> None:
        self.simulation = datacenter.simulation
        self.coala = coala
        self.problem = problem
        self.directory = directory
        self.proximal = proximal
        self.mean_samples = fmean(problem.samples)
        self.numbers: dict[str, int] = {}
        """Of those that have run, by the name that they upload under."""
        self._devices: list[Device] = datacenter.setup.loaded[coala.devices] if coala.devices else []
        self.efforts: dict[str, Effort] = {}
        """Of each client's latest upload, by the name that it came under."""
        self.running: dict[int, Allocation] = {}
        self.hosts: set[Machine] = set()
        """Where a client has ever run."""
        self._all_up = all_up
        directory.find_client = self._find
        self._processes: dict[int, _Process] = {}
        by_chance = sorted(range(coala.clients), key=lambda n: chance(self.simulation.seed, _Draw.STRAGGLER, n))
        self.stragglers = set(by_chance[: round(coala.stragglers.share * coala.clients)])
        for number in range(coala.clients):
            started, lost = partial(self._started, number), partial(self._lost, number)
            datacenter.scheduler.submit(Task("client", number, coala.cores_per_client, started, lost))

    def device(self, number: int) -> Device:
        return self._devices[number % len(self._devices)] if self._devices else _ALWAYS_THERE

    def name(self, number: int) -> str:
        if not self._devices:
            return f"client {number}"
        return self.device(number).name + f" #{number // len(self._devices) + 1}" * (number >= len(self._devices))

    def is_available(self, number: int) -> bool:
        running = number in self.running and self.running[number].machine.running
        return running and self.device(number).online_until(self.simulation.now) is not None

    def roster(self) -> list[pb.Client]:
        return [
            pb.Client(client_id=self.name(n), address=f"client-{n}:{CLIENT_PORT}") for n in range(self.coala.clients)
        ]

    def _find(self, address: Peer) -> Endpoint | None:
        number = number_at(address)
        until = self.device(number).online_until(self.simulation.now)
        if until and number in self.running and number not in self._processes:
            self._processes[number] = _Process(self, number)
            if until < math.inf:  # What it is working on then is lost.
                self.simulation.at(until, self.end_process, number)
        return self._processes.get(number)

    def end_process(self, number: int) -> None:
        if process := self._processes.pop(number, None):
            process.stop()

    def _started(self, number: int, allocation: Allocation) -> None:
        self.running[number] = allocation
        self.hosts.add(allocation.machine)
        if len(self.running) == self.coala.clients:
            self._all_up()

    def _lost(self, number: int, _: Allocation) -> None:
        del self.running[number]
        self.end_process(number)


def number_at(address: Peer) -> int:
    return int(address.removeprefix("client-").partition(":")[0])


class _Proximal(ClientCore):
    """No message can carry FedProx's mu, so it is the client's own setting."""

    mu = 0.0

    def plan(self, operation: Operation) -> Plan:
        return replace(super().plan(operation), proximal=self.mu)


class _Process(Endpoint):
    def __init__(self, clients: Clients, number: int) -> None:
        coala, allocation, partition = clients.coala, clients.running[number], clients.problem.partition(number)
        self._clients = clients
        self._number = number
        self._latest_upload: Any = None
        slowdown = coala.stragglers.slowdown if number in clients.stragglers else 1
        speed = allocation.speed * clients.device(number).speed
        pace = coala.local_work / (coala.training.epochs * clients.mean_samples) / speed
        clients.numbers[partition.name] = number
        core = clients.simulation.part(ClientCore)
        if clients.proximal:
            core = type("Proximal", (_Proximal, core), {"mu": clients.proximal})
        seconds = pace * coala.training.epochs * len(partition.train)
        self._effort = Effort(
            seconds * allocation.locality, seconds * (1 - allocation.locality), seconds * (slowdown - 1)
        )
        super().__init__(
            clients.simulation,
            allocation.machine,
            core([partition], SERVER),
            clients.directory,
            compute_seconds=lambda work: work * pace * slowdown,
        )

    def calling(self, peer: Peer, call: Call) -> None:
        send = partial(super().calling, peer, call)
        if call.body == self._latest_upload:  # The core is trying again, and its luck was drawn the first time.
            send()
            return
        self._latest_upload = call.body
        clients, coala = self._clients, self._clients.coala
        if self._happens(_Draw.DROPOUT, coala.dropouts, "fl_dropouts"):
            clients.end_process(self._number)
            return
        late = self._happens(_Draw.LATE, coala.late_uploads.share, "fl_uploads_delayed")
        delay = (coala.late_uploads.by or coala.round_timeout) if late else 0.0
        clients.efforts[call.body.client_id] = self._effort._replace(lagging=self._effort.lagging + delay)
        self.machine.after(delay, send)
        if self._happens(_Draw.DUPLICATE, coala.duplicate_uploads, "fl_uploads_repeated"):
            gap = DUPLICATE_SECONDS * self._draw(_Draw.GAP)
            self.machine.after(delay + gap, self.call, peer, call, lambda answer: None)

    def _draw(self, purpose: _Draw) -> float:
        request = self._latest_upload
        task = zlib.crc32(request.task_id.encode())
        return chance(self._clients.simulation.seed, purpose, self._number, task, request.round_id)

    def _happens(self, purpose: _Draw, share: float, counter: str) -> bool:
        if not share or self._draw(purpose) >= share:
            return False
        self._clients.simulation.counters[counter] += 1
        self._clients.simulation.record(
            purpose.name.lower(), self._clients.name(self._number), self._latest_upload.round_id
        )
        return True
