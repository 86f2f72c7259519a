"""A machine's Nomad agent: the reference host, which launches the reference plugin and configures it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.nomad.handshake import Handshake
from wireproof_protos.nomad.topology import Topology
from wireproof_reference.core import Close, Peer, Send
from wireproof_reference.nomad.host.core import LAUNCHER, Exited, Fate, HostCore, Launch, Printed
from wireproof_reference.nomad.plugin.core import PROCESS, PluginCore
from wireproof_simulator.kernel.hosting import Host
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation

LAUNCH_SECONDS = 0.05

_ADDRESS = Address(LOOPBACK, 10000)
_HANDSHAKE = str(Handshake.announcing(_ADDRESS))
_HOST: Peer = "host"


class Agent:
    """`on_ready` is told the plugin and its fingerprint, once after each start of the machine."""

    def __init__(
        self,
        simulation: Simulation,
        machine: Machine,
        topology: Topology,
        on_ready: Callable[[PluginCore, Any], object],
    ) -> None:
        self.ready = False
        self._simulation = simulation
        self._machine = machine
        self._topology = topology
        self._on_ready = on_ready
        self._process: Host | None = None
        machine.on_restart.append(self._start)
        machine.on_crash.append(self._crashed)
        machine.after(0, self._start)

    def _start(self) -> None:
        self._host = HostCore(self._topology)
        self._agent = Host(self._simulation, self._machine, self._host, self._from_host)
        self._agent.start()

    def _from_host(self, effect: Send | Close) -> None:
        if isinstance(effect, Close):
            return
        if isinstance(effect.message, Launch):
            self._machine.after(LAUNCH_SECONDS, self._launch)
        elif effect.peer == LAUNCHER:
            self._exit(status=-9)
        elif self._process:
            self._machine.after(0, self._process.receive, _HOST, effect.message)

    def _launch(self) -> None:
        self._simulation.counters["plugin_launches"] += 1
        self._plugin = self._simulation.part(PluginCore)()
        self._process = Host(self._simulation, self._machine, self._plugin, self._from_plugin)
        self._process.start()
        self._tell_host(LAUNCHER, Printed(_HANDSHAKE))

    def _from_plugin(self, effect: Send | Close) -> None:
        if isinstance(effect, Send):
            self._machine.after(0, partial(self._tell_host, str(_ADDRESS), effect.message))
        elif effect.peer == PROCESS:
            self._exit(status=0)

    def _exit(self, status: int) -> None:
        self._end_process()
        self._machine.after(0, self._tell_host, LAUNCHER, Exited(status))

    def _tell_host(self, peer: Peer, message: Any) -> None:
        self._agent.receive(peer, message)
        if self._host.fate is Fate.OK and not self.ready:
            self.ready = True
            self._on_ready(self._plugin, self._host.fingerprint)

    def _end_process(self) -> None:
        if self._process:
            self._process.stop()
        self._process = None

    def _crashed(self) -> None:
        self.ready = False
        self._end_process()
