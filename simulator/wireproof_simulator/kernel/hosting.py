"""Hosts a reference core on a simulated machine, as a network driver does on a real one."""

from collections.abc import Callable, Hashable
from functools import partial
from itertools import count
from typing import Any

from wireproof_reference.core import (
    Compute,
    Computed,
    Core,
    Disconnected,
    Event,
    Peer,
    Persist,
    Received,
    Send,
    SetTimer,
    Started,
    TimerFired,
)
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.network import Connection
from wireproof_simulator.kernel.simulation import Simulation

Disk = dict[str, dict[bytes, bytes]]


class HostedCore:
    """A crash loses the core, its timers and its connections. A restart builds a new one on what was persisted."""

    def __init__(
        self,
        simulation: Simulation,
        machine: Machine,
        build: Callable[[], Core],
        *,
        disk: Disk | None = None,
        recode: Callable[[Any], Any] | None = None,
        after_event: Callable[[], object] | None = None,
        compute_seconds: Callable[[float], float] = float,
    ) -> None:
        """
        `disk` may be filled beforehand, or shared by nodes that replicate their state. `recode` takes a message
        through its wire encoding, and is used in an exact run. `compute_seconds` times a job from its `work`.
        """
        self.machine = machine
        self.disk: Disk = {} if disk is None else disk
        self.core: Core | None = None
        """None before `start` and while the machine is down."""
        self._simulation = simulation
        self._build = build
        self._recode = recode if simulation.exact else None
        self._after_event = after_event
        self._compute_seconds = compute_seconds
        self._peers: dict[Peer, Connection] = {}
        self._timers: dict[Hashable, SetTimer] = {}
        self._connections = count(1)
        machine.on_crash.append(self._forget)
        machine.on_restart.append(self.start)

    def start(self) -> None:
        self.core = self._build()
        self.deliver(Started(self.disk))

    def connect(
        self, client: Machine, on_message: Callable[[Any], object], on_close: Callable[[], object]
    ) -> Connection | None:
        """The client's end of a connection to the core, or None if it is refused."""
        near = self._simulation.network.connect(client, self.machine) if self.core else None
        if near:
            peer = f"{client.site.name}#{next(self._connections)}"
            near.on_message, near.on_close = on_message, on_close
            far = self._peers[peer] = near.other
            far.on_message, far.on_close = partial(self._receive, peer), partial(self._disconnect, peer)
        return near

    def hang_up(self) -> None:
        """Break every connection at once, and drop the timers."""
        for connection in self._peers.values():
            connection.cut()
        self._peers.clear()
        self._timers.clear()

    def deliver(self, event: Event) -> None:
        assert self.core, "the core is not running"
        for effect in self.core.handle(event, self.machine.time()):
            if isinstance(effect, Send):
                if connection := self._peers.get(effect.peer):
                    connection.send(self._recode(effect.message) if self._recode else effect.message)
            elif isinstance(effect, Persist):
                self._persist(effect)
            elif isinstance(effect, SetTimer):
                self._set_timer(effect)
            elif isinstance(effect, Compute):
                self.machine.work(self._compute_seconds(effect.work), self._compute, effect)
            elif connection := self._peers.get(effect.peer):
                connection.close()
                self.machine.after(0, self._disconnect, effect.peer)
        if self._after_event:
            self._after_event()

    def _receive(self, peer: Peer, message: Any) -> None:
        if peer in self._peers:
            self.deliver(Received(peer, self._recode(message) if self._recode else message))

    def _disconnect(self, peer: Peer) -> None:
        if self._peers.pop(peer, None):
            self.deliver(Disconnected(peer))

    def _persist(self, persist: Persist) -> None:
        for write in persist.writes:
            table = self.disk.setdefault(write.table, {})
            if write.value is None:
                table.pop(write.key, None)
            else:
                table[write.key] = write.value

    def _set_timer(self, timer: SetTimer) -> None:
        if timer.seconds is None:
            self._timers.pop(timer.key, None)
        else:
            self._timers[timer.key] = timer
            self.machine.after(timer.seconds, self._fire, timer)

    def _fire(self, timer: SetTimer) -> None:
        if self._timers.get(timer.key) is timer:
            del self._timers[timer.key]
            self.deliver(TimerFired(timer.key))

    def _compute(self, compute: Compute) -> None:
        try:
            computed = Computed(compute.key, compute.job())
        except Exception as error:
            computed = Computed(compute.key, error=error)
        self.deliver(computed)

    def _forget(self) -> None:
        self.core = None
        self._peers.clear()
        self._timers.clear()
