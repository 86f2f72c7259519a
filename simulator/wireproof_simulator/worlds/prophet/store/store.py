"""A store: one machine's disk, and what it tells Prophet of itself."""

from dataclasses import replace
from functools import partial
from typing import Protocol

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.bitmaps import decode_ids, encode_ids
from wireproof_protos.prophet.calls import registration
from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.scenario.setup import labels_of
from wireproof_simulator.worlds.prophet.driver.rounds import Channel
from wireproof_simulator.worlds.prophet.driver.service import Prophet
from wireproof_simulator.worlds.prophet.raft.shard import Beat
from wireproof_simulator.worlds.prophet.store.uplink import Uplink

STORE_HEARTBEAT = 10.0
HEARTBEATS_PER_STATE_CHECK = 6

_NO_IDS = encode_ids(())


class Keeper(Protocol):
    """Keeps the replicas of all stores."""

    def enrol(self, store: "Store", id_: int) -> None: ...

    def beat(self, store: "Store", shard_id: int) -> Beat: ...

    def obey(self, store: "Store", command: rpcpb.ResourceHeartbeatRsp) -> None: ...

    def discard(self, store: "Store", shard_id: int) -> None: ...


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
        self.uplink = Uplink(machine, prophet, self._introduce, partial(keeper.obey, self))
        self._keeper = keeper
        self._reported: tuple[int, ...] = ()
        self._heartbeat = rpcpb.Request()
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

    def beat(self, shard_id: int) -> Beat:
        return self._keeper.beat(self, shard_id)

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
        self.machine.after(STORE_HEARTBEAT * chance(self.simulation.seed, self.machine.index, 2), self._tick, 1)

    def _tick(self, number: int) -> None:
        self.machine.after(STORE_HEARTBEAT, self._tick, number + 1)
        if (channel := self.uplink.channel) and self.uplink.rounds:
            self._send_heartbeat(channel)
            if number % HEARTBEATS_PER_STATE_CHECK == 0:
                self._check_states()
        elif channel:
            self._introduce()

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
            self._check_states()
            self._send_heartbeat(channel)

    def _check_states(self) -> None:
        message = rpcpb.Request(type=rpcpb.TypeCheckResourceStateReq)
        message.checkResourceState.ids = encode_ids(self.held)
        self.uplink.ask(message, self._drop_destroyed)

    def _drop_destroyed(self, response: rpcpb.Response) -> None:
        destroyed = response.checkResourceState.destroyed
        for id_ in decode_ids(destroyed) & self.held if destroyed != _NO_IDS else ():
            self._keeper.discard(self, id_)

    def _send_heartbeat(self, channel: Channel) -> None:
        """The same message again, if it would say the same."""
        self.simulation.counters["store_heartbeats"] += 1
        figures = (self.available, self.used, len(self.held), self.sending_snapshots, self.receiving_snapshots)
        if figures != self._reported:
            self._reported, self._heartbeat = figures, rpcpb.Request(type=rpcpb.TypeContainerHeartbeatReq)
            stats = self._heartbeat.containerHeartbeat.stats
            stats.containerID, stats.capacity = self.id, self.capacity
            stats.available, stats.usedSize, stats.resourceCount = figures[:3]
            stats.sendingSnapCount, stats.receivingSnapCount = figures[3:]
        channel.send(self._heartbeat)
