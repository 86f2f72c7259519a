"""A store: one machine's disk, and how it introduces itself to Prophet."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.calls import registration
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.scenario.setup import labels_of
from wireproof_simulator.worlds.prophet.driver.service import Prophet
from wireproof_simulator.worlds.prophet.raft.shard import Beat, subject
from wireproof_simulator.worlds.prophet.store.pulse import Pulse
from wireproof_simulator.worlds.prophet.store.uplink import Uplink


class Keeper(Protocol):
    """Keeps the replicas of all stores."""

    def enrol(self, store: "Store", id_: int) -> None: ...

    def beat(self, store: "Store", shard_id: int) -> Beat: ...

    def as_seated(self, ids: BitMap64) -> BitMap64: ...

    def obey(self, store: "Store", command: rpcpb.ResourceHeartbeatRsp) -> None: ...

    def discard(self, store: "Store", shard_id: int) -> None: ...

    def wake_all_on(self, stores: Sequence["Store"]) -> None: ...

    def written_to(self, store: "Store") -> None: ...


class Store:
    def __init__(self, simulation: Simulation, machine: Machine, prophet: Prophet, keeper: Keeper) -> None:
        self.simulation = simulation
        self.machine = machine
        """Once its disk is lost, one that never runs."""
        self.home = machine
        self.name = machine.site.name
        self.leaving = False
        """Prophet has taken it offline."""
        self.id = 0
        """0 until Prophet has given it one."""
        self.labels = labels_of(machine.site)
        self.capacity = machine.site.disk
        self.used = 0
        self.held = BitMap64()
        """The shards of which it has a replica, dormant ones too."""
        self.leading = BitMap64()
        self.expected = BitMap64()
        """The groups that count it as a member, whether or not it has heard of that."""
        self.sending_snapshots = self.receiving_snapshots = 0
        self.syncs_to_come: list[tuple[float, int]] = []
        """About when a dormant shard counts on finding its disk idle, and which."""
        self.uplink = Uplink(machine, prophet, self._introduce, partial(keeper.obey, self))
        self.beat: Callable[[int], Beat] = partial(keeper.beat, self)
        self._keeper = keeper
        self.pulse = Pulse(self, self.uplink, self._introduce, partial(keeper.discard, self))
        machine.on_restart.append(self._start)
        if machine.up:
            machine.after(0, self._start)

    def __str__(self) -> str:
        return self.name

    @property
    def is_lost(self) -> bool:
        return self.machine is not self.home

    def lose_disk(self) -> None:
        home = self.home
        home.on_restart.remove(self._start)
        self.name = f"{home}'s lost disk"
        self.machine = Machine(self.simulation, home.index, replace(home.site, name=self.name))
        self.machine.set_state(up=False, paused=False)

    @property
    def available(self) -> int:
        return 0 if self.machine.disk_full or self.used > self.capacity else self.capacity - self.used

    def stir(self) -> None:
        """What its own heartbeats say is about to change, or how they travel."""
        if rest := self.pulse.rest:
            rest.end()

    def hold(self, shard_id: int) -> None:
        if shard_id not in self.held:
            self.stir()
            self.held.add(shard_id)

    def release(self, shard_id: int) -> None:
        self.stir()
        self.held.remove(shard_id)

    def grow(self, size: int) -> None:
        if rest := self.pulse.rest:
            rest.end()
        if (self.used < self.capacity) != (self.used + size < self.capacity):
            self._keeper.wake_all_on([self])  # Their followers tell their leaders whether there is room.
        self.used += size

    def note_write(self) -> None:
        if self.syncs_to_come:
            self._keeper.written_to(self)

    def gain_lead(self, shard_id: int, term: int) -> None:
        self.simulation.record("elected", subject(shard_id), self.name, term)
        self.simulation.counters["elections"] += 1
        self.leading.add(shard_id)
        self.report(shard_id)

    def lose_lead(self, shard_id: int, term: int) -> None:
        self.simulation.record("deposed", subject(shard_id), self.name, term)
        self.leading.remove(shard_id)
        self.touch(shard_id)

    def count_snapshots(self, sending: int, receiving: int) -> None:
        self.stir()
        self.sending_snapshots += sending
        self.receiving_snapshots += receiving

    def as_seated(self, ids: BitMap64) -> BitMap64:
        return self._keeper.as_seated(ids)

    def touch(self, shard_id: int) -> None:
        """The shard's next heartbeat will differ from its last."""
        if rounds := self.uplink.rounds:
            rounds.touch(shard_id)

    def report(self, shard_id: int) -> None:
        if rounds := self.uplink.rounds:
            rounds.report(shard_id)

    def metadata(self) -> meta.Store:
        labels = [metapb.Pair(key=key, value=value) for key, value in self.labels.items()]
        host = f"store-{self.id}.invalid"
        return meta.Store(id=self.id, clientAddr=f"{host}:20002", raftAddr=f"{host}:20001", labels=labels)

    def _start(self) -> None:
        self.machine.spawn(self.uplink.connect())
        self.pulse.start()

    def _introduce(self) -> None:
        if self.id:
            container = self.uplink.prophet.adapter.encode_store(self.metadata())
            self.uplink.call("PutContainer", self._register, container=container)
        else:
            self.uplink.call("AllocID", self._take_id)

    def _take_id(self, response: rpcpb.Response) -> None:
        if not self.id:
            self._keeper.enrol(self, response.allocID.id)
        self._introduce()

    def _register(self, _: rpcpb.Response) -> None:
        if (channel := self.uplink.channel) and not self.uplink.rounds:
            channel.send(registration(self.id))
            self.uplink.rounds = self.uplink.prophet.rounds(self, channel)
            self.pulse.greet()
