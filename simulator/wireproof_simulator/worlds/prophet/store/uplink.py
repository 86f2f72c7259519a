"""A store's client for Prophet: it connects, calls, and hands on the commands that come."""

from collections.abc import Callable
from itertools import count
from typing import Any

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.calls import request
from wireproof_simulator.kernel.clock import Process
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.worlds.prophet.driver.rounds import Channel, Rounds
from wireproof_simulator.worlds.prophet.driver.service import Prophet

FIRST_RETRY, LONGEST_RETRY = 0.2, 3.2

OnReply = Callable[[rpcpb.Response], object]


class Uplink:
    def __init__(
        self,
        machine: Machine,
        prophet: Prophet,
        on_connect: Callable[[], object],
        on_command: Callable[[rpcpb.ResourceHeartbeatRsp], object],
    ) -> None:
        self.prophet = prophet
        self.channel: Channel | None = None
        self.rounds: Rounds | None = None
        """While the store is connected and registered."""
        self._machine = machine
        self._on_connect = on_connect
        self._on_command = on_command
        self._calls: dict[int, OnReply] = {}
        self._request_ids = count(1)
        machine.on_crash.append(self._stop)

    def connect(self) -> Process:
        retry = FIRST_RETRY
        while not (channel := self.prophet.connect(self._machine, self._receive, self._reconnect)):
            yield self._machine.wait(retry)
            retry = min(2 * retry, LONGEST_RETRY)
        self.channel = channel
        self._on_connect()

    def call(self, name: str, on_reply: OnReply, **fields: Any) -> None:
        """`on_reply` gets only a success. Callers ask again for as long as they need the answer."""
        self.ask(request(name, **fields), on_reply)

    def ask(self, message: rpcpb.Request, on_reply: OnReply, sent: float | None = None) -> None:
        if self.channel:
            message.id = id_ = next(self._request_ids)
            self._calls[id_] = on_reply
            self.channel.send(message, sent)

    def _stop(self) -> None:
        if self.rounds:
            self.rounds.close()
        self.rounds = self.channel = None
        self._calls.clear()

    def _reconnect(self) -> None:
        self._stop()
        self._machine.after(FIRST_RETRY, self._machine.spawn, self.connect())

    def _receive(self, response: rpcpb.Response) -> None:
        if response.type == rpcpb.TypeResourceHeartbeatRsp:
            if response.resourceHeartbeat.resourceID and not response.error:
                self._on_command(response.resourceHeartbeat)
        elif (on_reply := self._calls.pop(response.id, None)) and not response.error:
            on_reply(response)
