"""An outside server behind the stores' seam.

A simulated machine stands in for it, so the scenario's latencies and faults apply on the way there as they do to the
hosted reference. Each connection that reaches that machine goes on over a socket of its own.
"""

import select
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from pyroaring import BitMap64

from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import MetadataError
from wireproof_protos.prophet.bitmaps import BitmapError
from wireproof_protos.prophet.calls import name_of, request
from wireproof_protos.prophet.client import Client, Nodes, Refused
from wireproof_protos.prophet.connection import Connection
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.worlds.prophet.driver import wire
from wireproof_simulator.worlds.prophet.driver.rounds import Channel
from wireproof_simulator.worlds.prophet.driver.service import Prophet, Record, Watcher
from wireproof_simulator.worlds.prophet.live.bridge import Bridge
from wireproof_simulator.worlds.prophet.live.conduct import CALL_SECONDS, Conduct
from wireproof_simulator.worlds.prophet.live.mirror import Mirror
from wireproof_simulator.worlds.prophet.live.pace import Pace
from wireproof_simulator.worlds.prophet.live.subscription import Subscription
from wireproof_simulator.worlds.prophet.rules import rule_message, rules_in_force
from wireproof_simulator.worlds.prophet.seating import Seating
from wireproof_simulator.worlds.prophet.section import Prophet as Section

TICK = 0.02
"""How often the sockets are written and read."""
BATCH = 200
"""Requests of the set-up that share one timeout. The real server syncs its disk for most of them."""

Item = TypeVar("Item")


class LiveProphet(Prophet):
    def __init__(self, simulation: Simulation, section: Section, client: Client, say: Callable[[str], object]) -> None:
        """`client` is for the set-up, whose faults it raises."""
        self.adapter = client.adapter
        self.pace = Pace()
        self.conduct = Conduct(simulation)
        self._simulation = simulation
        self._section = section
        self._client = client
        self._machine = simulation.add_machine("prophet")
        self._watcher: Watcher = lambda old, new: None
        self._mirror = Mirror(lambda old, new: self._watcher(old, new))
        nodes = Nodes([client.address], CALL_SECONDS)
        self.subscription = Subscription(nodes, self.adapter, self._mirror, self.conduct, say)
        self._bridges: list[Bridge] = []

    def reserve_ids(self, count: int) -> Sequence[int]:
        ids = {reply.allocID.id for reply in self._call_all([request("AllocID")] * count)} - {0}
        if len(ids) < count:
            raise InputError(f"{self._client.address}: AllocID repeats ids or gives 0. Run `wireproof check prophet`.")
        return sorted(ids)

    def begin(
        self,
        stores: Sequence[meta.Store],
        seating: Seating,
        placed: BitMap64,
        rules: Sequence[rpcpb.PlacementRule],
        watcher: Watcher,
    ) -> None:
        """The server hears of every shard before any store is alive, so it does not balance half a cluster."""
        self._call_all([request("PutContainer", container=self.adapter.encode_store(store)) for store in stores])
        # The default rule too, since the server's own has not heard of the scenario's replicas and labels.
        self._call_all([request("PutPlacementRule", rule=rule_message(rule)) for rule in rules_in_force(self._section)])
        deadline = time.monotonic() + CALL_SECONDS
        while not self.subscription.is_current:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no init event within {CALL_SECONDS:g} s")
            self.subscription.read()
            time.sleep(TICK)
        with Connection(self._client.address, CALL_SECONDS) as connection:
            for batch in _batches(list(seating.values())):
                last = connection.number(request("AllocID"))  # Heartbeats need not be acknowledged.
                connection.send([*(wire.heartbeat(beat, 0.0, self.adapter) for beat in batch), last])
                connection.reply(last.id)
                connection.events.clear()
                self.subscription.read()
        self._watcher = watcher
        self._simulation.process(self._keep_pace())

    def connect(
        self, client: Machine, on_message: Callable[[rpcpb.Response], object], on_close: Callable[[], object]
    ) -> Channel | None:
        network = self._simulation.network
        if not (self.subscription.is_current and network.reachable(client, self._machine)):
            return None
        if not (real := self.subscription.dial()):
            return None
        near = network.connect(client, self._machine)
        assert near

        def receive(response: rpcpb.Response) -> None:
            try:
                on_message(response)
            except (MetadataError, BitmapError) as error:
                self.conduct.breach(client.site.name, f"the server sent {error}")

        near.on_message, near.on_close = receive, on_close
        self._bridges.append(Bridge(near.other, real, self.conduct))
        return near

    def view(self) -> Mapping[int, Record] | None:
        return self._mirror.records if self.subscription.is_current else None

    def machines(self) -> Sequence[Machine]:
        return [self._machine]

    def close(self) -> None:
        self.subscription.close()
        for bridge in self._bridges:
            bridge.real.close()

    def _keep_pace(self) -> Process:
        simulation = self._simulation
        while True:
            for bridge in self._bridges:
                bridge.flush()
            self.pace.wait_until(simulation.now, simulation.counters["heartbeats_delivered"])
            self.subscription.read()
            if self._machine.paused:
                for bridge in self._bridges:
                    bridge.excuse()
            else:
                for bridge in _readable(self._bridges):
                    bridge.read()
            self._bridges = [bridge for bridge in self._bridges if bridge.stays_open()]
            yield simulation.timeout(TICK)

    def _call_all(self, requests: Sequence[rpcpb.Request]) -> list[rpcpb.Response]:
        replies = [reply for batch in _batches(requests) for reply in self._client.pipeline(batch)]
        for sent, reply in zip(requests, replies, strict=True):
            if reply.error:
                raise Refused(name_of(sent), reply.error)
        return replies


def _batches(items: Sequence[Item]) -> Iterable[Sequence[Item]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


def _readable(bridges: Iterable[Bridge]) -> list[Bridge]:
    by_socket, poller = {bridge.real.fileno(): bridge for bridge in bridges if not bridge.real.ended}, select.poll()
    for socket in by_socket:
        poller.register(socket, select.POLLIN)
    return [by_socket[socket] for socket, _ in poller.poll(0)]
