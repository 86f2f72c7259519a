"""A machine's Nomad agent: the reference host and its task runner, with the reference driver and device plugin."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Protocol

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.nomad.handshake import Handshake
from wireproof_protos.nomad.topology import Topology
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.core import Close, Disconnected, Peer, Send
from wireproof_reference.nomad.host.agent import AgentCore, launcher_of
from wireproof_reference.nomad.host.core import Exited, HostCore, Launch, Printed
from wireproof_reference.nomad.host.runner import (
    DEVICES,
    DISK,
    DRIVER,
    SERVER,
    Changed,
    Halt,
    Run,
    State,
    TaskRunner,
)
from wireproof_reference.nomad.host.tasks import TaskBuilder, TaskSpec
from wireproof_reference.nomad.plugin.core import PROCESS, PluginCore
from wireproof_reference.nomad.plugin.driver import DriverCore
from wireproof_reference.nomad.plugin.system import SYSTEM
from wireproof_simulator.kernel.hosting import Disk, Host
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.nomad.processes import Processes, Witness

LAUNCH_SECONDS = 0.05
RESTART_SECONDS = 1.0
"""From the death of the agent's process to the start of the next."""


class Server(Witness, Protocol):
    def wanted_on(self, machine: Machine) -> Iterable[TaskSpec]: ...


class Agent:
    """`on_change` is called when `ready` has changed. Messages within a machine take no time."""

    def __init__(
        self,
        simulation: Simulation,
        machine: Machine,
        topology: Topology,
        server: Server,
        on_change: Callable[[], object],
    ) -> None:
        self.ready = False
        self.processes = Processes(machine, server, self._tell_driver)
        self._simulation = simulation
        self._machine = machine
        self._topology = topology
        self._server = server
        self._on_change = on_change
        self._disk: Disk = {}
        self._host: Host | None = None
        self._plugins: dict[Peer, Host] = {}
        """By address."""
        self._latest: dict[str, Peer] = {}
        """The address of each role's latest process."""
        self._launches = self._lives = 0
        self._queue: deque[tuple[Host, Peer, Any]] = deque()
        self._delivering = False
        machine.on_restart.append(self._start)
        machine.on_crash.append(self._crashed)
        machine.after(0, self._start)

    @property
    def fingerprint(self) -> Any:
        return self._core.loaders[DEVICES].fingerprint

    def order(self, message: Run | Halt) -> None:
        """One that finds no agent is made up for when the next one starts."""
        if self._machine.running:
            self._post(self._host, SERVER, message)
        else:
            self._machine.after(0, self.order, message)

    def kill_driver(self) -> None:
        if self.ready:
            self._exit(DRIVER, self._latest[DRIVER], -9)

    def kill(self) -> None:
        """The agent's own process. Its driver and its tasks live on."""
        if self._host and self.ready:
            self._host.stop()
            self._host, self.ready = None, False
            self._end(self._latest[DEVICES])
            if driver := self._plugins.get(self._latest[DRIVER]):
                driver.deliver(Disconnected(self._name))
            self._machine.after(RESTART_SECONDS, self._start)
            self._on_change()

    @property
    def _name(self) -> Peer:
        return f"agent {self._lives}"

    def _start(self) -> None:
        self._lives += 1
        runner = TaskRunner(self._topology, TaskBuilder(self._topology, "/var/nomad"))
        self._core = AgentCore(runner, HostCore(self._topology), HostCore(self._topology))
        self._host = Host(self._simulation, self._machine, self._core, self._from_host, disk=self._disk)
        self._host.start()
        wanted = {spec.key: spec for spec in self._server.wanted_on(self._machine)}
        for message in (*(Halt(key) for key in runner.keys if key not in wanted), *map(Run, wanted.values())):
            self._post(self._host, SERVER, message)

    def _from_host(self, effect: Send | Close) -> None:
        if isinstance(effect, Close):
            return
        peer, message = effect.peer, effect.message
        if plugin := self._plugins.get(peer):
            self._post(plugin, self._name, message)
        elif peer == DISK:
            self._post(self._host, DISK, Reply(message.id, None))
        elif isinstance(message, Changed):
            if message.state is State.RECOVERED:
                self._simulation.counters["tasks_recovered"] += 1
        elif isinstance(message, Call):
            self._post(self._host, peer, Failure(message.id, "UNAVAILABLE"))
        elif role := next((role for role in (DRIVER, DEVICES) if peer == launcher_of(role)), None):
            if isinstance(message, Launch):
                self._machine.after(LAUNCH_SECONDS, self._launch, role, self._lives)
            else:
                self._exit(role, self._latest[role], -9)

    def _launch(self, role: str, life: int) -> None:
        if life != self._lives or self._host is None:
            return
        self._simulation.counters["plugin_launches"] += 1
        self._launches += 1
        address = Address(LOOPBACK, 10000 + self._launches % 50000)
        core = self._simulation.part(DriverCore)() if role == DRIVER else self._device_core()
        if role == DEVICES:
            self.device_plugin = core
        self._latest[role] = peer = str(address)
        self._plugins[peer] = Host(self._simulation, self._machine, core, partial(self._from_plugin, role, peer))
        self._plugins[peer].start()
        self._post(self._host, launcher_of(role), Printed(str(Handshake.announcing(address))))

    def _device_core(self) -> PluginCore:
        """A defect of the driver is a subclass of the device plugin too."""
        part = self._simulation.part(PluginCore)
        return PluginCore() if issubclass(part, DriverCore) else part()

    def _from_plugin(self, role: str, address: Peer, effect: Send | Close) -> None:
        if isinstance(effect, Close):
            if effect.peer == PROCESS:
                self._exit(role, address, 0)
        elif effect.peer == SYSTEM:
            self.processes.take(address, effect.message)
        elif effect.peer == self._name:
            self._post(self._host, address, effect.message)

    def _tell_driver(self, address: Peer, news: object) -> None:
        self._post(self._plugins.get(address), SYSTEM, news)

    def _exit(self, role: str, address: Peer, status: int) -> None:
        self._end(address)
        self._post(self._host, launcher_of(role), Exited(status))

    def _end(self, address: Peer) -> None:
        if plugin := self._plugins.pop(address, None):
            plugin.stop()

    def _post(self, receiver: Host | None, peer: Peer, message: Any) -> None:
        """A core may not be answered while it is being heard."""
        if receiver is None:
            return
        self._queue.append((receiver, peer, message))
        if self._delivering:
            return
        self._delivering = True
        while self._queue:
            receiver, peer, message = self._queue.popleft()
            receiver.receive(peer, message)
        self._delivering = False
        if self._host and self._core.ready and not self.ready and self.fingerprint is not None:
            self.ready = True
            self._on_change()

    def _crashed(self) -> None:
        self._host, self.ready = None, False
        self._plugins.clear()
        self.processes.crashed()
