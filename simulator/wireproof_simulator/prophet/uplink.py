"""A store's client for Prophet: it connects, registers, reports, calls, and hands on the commands that come."""

from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, Any

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.bitmaps import decode_ids, encode_ids
from wireproof_protos.prophet.calls import registration, request
from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.prophet.rounds import Rounds
from wireproof_simulator.prophet.service import Channel

if TYPE_CHECKING:
    from wireproof_simulator.prophet.store import Store

STORE_HEARTBEAT = 10.0
HEARTBEATS_PER_STATE_CHECK = 6
FIRST_RETRY, LONGEST_RETRY = 0.2, 3.2

_NO_IDS = encode_ids(())

OnReply = Callable[[rpcpb.Response], object]


class Uplink:
    def __init__(self, store: "Store") -> None:
        self.rounds: Rounds | None = None
        """While it is connected and registered."""
        self._store = store
        self._machine = store.machine
        self._prophet = store.cluster.prophet
        self._channel: Channel | None = None
        self._calls: dict[int, OnReply] = {}
        self._request_ids = count(1)

    def start(self) -> None:
        self._connect(FIRST_RETRY)
        phase = STORE_HEARTBEAT * chance(self._store.simulation.seed, self._machine.index, 2)
        self._machine.after(phase, self._tick, 1)

    def stop(self) -> None:
        if self.rounds:
            self.rounds.close()
        self.rounds = self._channel = None
        self._calls.clear()

    def call(self, name: str, on_reply: OnReply, **fields: Any) -> None:
        """`on_reply` gets only a success. Callers ask again for as long as they need the answer."""
        self._ask(request(name, **fields), on_reply)

    def _ask(self, message: rpcpb.Request, on_reply: OnReply) -> None:
        if self._channel:
            message.id = id_ = next(self._request_ids)
            self._calls[id_] = on_reply
            self._channel.send(message)

    def _connect(self, retry: float) -> None:
        self._channel = self._prophet.connect(self._machine, self._receive, self._reconnect)
        if self._channel:
            self._introduce()
        else:
            self._machine.after(retry, self._connect, min(2 * retry, LONGEST_RETRY))

    def _reconnect(self) -> None:
        self.stop()
        self._machine.after(FIRST_RETRY, self._connect, FIRST_RETRY)

    def _introduce(self) -> None:
        if self._store.id:
            self.call(
                "PutContainer", self._register, container=self._prophet.adapter.encode_store(self._store.metadata())
            )
        else:
            self.call("AllocID", self._take_id)

    def _take_id(self, response: rpcpb.Response) -> None:
        if not self._store.id:
            self._store.cluster.enrol(self._store, response.allocID.id)
        self._introduce()

    def _register(self, _: rpcpb.Response) -> None:
        if self._channel and not self.rounds:
            self._channel.send(registration(self._store.id))
            self.rounds = self._prophet.rounds(self._store, self._channel)
            self._check_states()
            self._send_heartbeat(self._channel)

    def _tick(self, number: int) -> None:
        self._machine.after(STORE_HEARTBEAT, self._tick, number + 1)
        if self._channel and self.rounds:
            self._send_heartbeat(self._channel)
            if number % HEARTBEATS_PER_STATE_CHECK == 0:
                self._check_states()
        elif self._channel:
            self._introduce()

    def _send_heartbeat(self, channel: Channel) -> None:
        self._store.simulation.counters["store_heartbeats"] += 1
        channel.send(self._store.heartbeat())

    def _check_states(self) -> None:
        message = rpcpb.Request(type=rpcpb.TypeCheckResourceStateReq)
        message.checkResourceState.ids = encode_ids(self._store.held)
        self._ask(message, self._drop_destroyed)

    def _drop_destroyed(self, response: rpcpb.Response) -> None:
        destroyed = response.checkResourceState.destroyed
        for id_ in decode_ids(destroyed) & self._store.held if destroyed != _NO_IDS else ():
            if replica := self._store.replica(id_):
                replica.delete()

    def _receive(self, response: rpcpb.Response) -> None:
        if response.type == rpcpb.TypeResourceHeartbeatRsp:
            if response.resourceHeartbeat.resourceID and not response.error:
                self._store.cluster.commands.obey(self._store, response.resourceHeartbeat)
        elif (on_reply := self._calls.pop(response.id, None)) and not response.error:
            on_reply(response)
