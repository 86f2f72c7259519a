"""Joins the far end of one store's simulated connection to a real socket."""

import itertools
import time

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.calls import name_of
from wireproof_protos.prophet.connection import Connection, Garbled
from wireproof_protos.prophet.framing import frame
from wireproof_simulator.kernel import network
from wireproof_simulator.worlds.prophet.live.conduct import CALL_SECONDS, Conduct

_FIRST_OWN_ID = 1 << 48


class Bridge:
    """It never blocks, so that a slow server is not mistaken for a slow simulator."""

    def __init__(self, simulated: network.Connection, real: Connection, conduct: Conduct) -> None:
        self.real = real
        self._simulated = simulated
        self._conduct = conduct
        self._unsent = bytearray()
        self._unsent_calls: dict[int, str] = {}
        self._unanswered: dict[int, tuple[float, str]] = {}
        """When each call was made, oldest first, and its name."""
        self._own_ids = itertools.count(_FIRST_OWN_ID)
        simulated.on_message = self._forward
        real.on_response = self._pass_back

    def flush(self) -> None:
        now = time.monotonic()
        self._unanswered |= {id_: (now, name) for id_, name in self._unsent_calls.items()}
        self._unsent_calls.clear()
        if self._unsent:
            del self._unsent[: self.real.write_some(self._unsent)]

    def read(self) -> None:
        self.real.poll()
        self.real.commands.clear()
        self.real.events.clear()

    def excuse(self) -> None:
        """The simulation has kept us from reading, so the calls under way are not the server's to answer for."""
        self._unanswered.clear()

    def stays_open(self) -> bool:
        """Ends both connections if either has ended, or if a call has had its time."""
        asked_at, name = next(iter(self._unanswered.values()), (time.monotonic(), ""))
        subject = self._simulated.remote.site.name
        if isinstance(self.real.ended, Garbled):
            self._conduct.breach(subject, str(self.real.ended))
        elif self._simulated.open and not self.real.ended:
            if time.monotonic() - asked_at <= CALL_SECONDS:
                return True
            self._conduct.breach(subject, f"the server cannot keep up: no reply to {name} within {CALL_SECONDS:g} s")
        self.real.close()
        self._simulated.close()
        return False

    def _forward(self, request: rpcpb.Request) -> None:
        body = request.SerializeToString()
        id_ = request.id
        # A store heartbeat queues behind the shards' heartbeats, which need no reply. So it times them too.
        if request.type == rpcpb.TypeContainerHeartbeatReq:
            id_ = next(self._own_ids)
            body += rpcpb.Request(id=id_).SerializeToString()
        if id_:
            self._unsent_calls[id_] = name_of(request)
        self._unsent += frame(body)

    def _pass_back(self, response: rpcpb.Response) -> None:
        if asked := self._unanswered.pop(response.id, None):
            self._conduct.slowest_reply = max(self._conduct.slowest_reply, time.monotonic() - asked[0])
        if response.error == NOT_LEADER:
            self._simulated.close()
        elif response.id or response.resourceHeartbeat.resourceID:
            self._simulated.send(response)
