"""A connection whose traffic goes into the transcript, and whose troubles become the outcome of the running check."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pyroaring import BitMap64

from wireproof_conformance.engine import Failed, Inconclusive, TargetLost
from wireproof_conformance.engine.authoring.outcomes import Outcome
from wireproof_conformance.engine.transcript import Transcript
from wireproof_conformance.prophet.describe import title
from wireproof_conformance.prophet.link import CALL_SECONDS, Link, says_unimplemented
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.adapters import Adapter
from wireproof_protos.prophet.bitmaps import BitmapError
from wireproof_protos.prophet.calls import REGISTER, Calls, ShardReport, name_of, registration, request
from wireproof_protos.prophet.connection import BadLength, Connection, Disconnected, Garbled
from wireproof_protos.prophet.rendering import described

_ACKNOWLEDGEMENTS_AWAITED = 3
"""They are only a SHOULD. After this many have failed to come, heartbeats are no longer held up for them."""


class Refusal(Failed):
    """A failure, unless the check expected it."""

    def __init__(self, name: str, error: bytes) -> None:
        self.error = error.decode(errors="replace")
        super().__init__(f"The reply to {name}", expected="success", received=f"the error {self.error[:300]!r}")


@dataclass(frozen=True)
class Arrival:
    response: rpc.Response
    at: float


class Peer(Calls):
    def __init__(self, link: Link, transcript: Transcript, label: str = "", address: Address | None = None) -> None:
        """With an `address` it talks to another node than the target, and teaches the link nothing."""
        if link.unusable:
            raise link.run.blame(*link.unusable)
        link.delays.require_time_left()
        self.link = link
        self.transcript = transcript
        self.label = f"[{label}] " if label else ""
        self.arrivals: list[Arrival] = []
        self.recording = True
        self._refusal_expected = False
        self._is_target = address is None
        try:
            self.connection = Connection(address or link.run.target.address, link.run.timeout, link.allowance)
        except Disconnected as error:
            if not self._is_target:
                raise Inconclusive(f"The other node is out of reach: {error}.") from None
            raise TargetLost(link.run.target.died(0.5) or str(error)) from None
        self.connection.on_response = self._arrived

    @property
    def adapter(self) -> Adapter:
        return self.link.adapter

    def close(self) -> None:
        self.connection.close()

    def forget(self) -> None:
        """Frees what has arrived, since a finished check can be referred to until the run ends."""
        for kept in (self.arrivals, self.connection.commands, self.connection.events):
            kept.clear()

    @contextlib.contextmanager
    def off_the_record(self) -> Iterator[None]:
        before, self.recording = self.recording, False
        try:
            yield
        finally:
            self.recording = before

    @contextlib.contextmanager
    def tolerating_refusal(self) -> Iterator[list[str]]:
        """The list gets the error, if one ends the block."""
        errors: list[str] = []
        self._refusal_expected = True
        try:
            yield errors
        except Refusal as refusal:
            errors.append(refusal.error)
        finally:
            self._refusal_expected = False

    @contextlib.contextmanager
    def refusing(self, what: str) -> Iterator[None]:
        with self.tolerating_refusal() as errors:
            yield
        if not errors:
            raise Failed(f"The reply to {what}", expected="an error", received="success")

    def post(self, *requests: rpc.Request) -> None:
        """Sends them in one segment, and waits for nothing."""
        for sent in requests:
            name = name_of(sent)
            self.link.require(name)
            if name == "CreateResources":
                self.link.last_creation = time.monotonic()
            if self.recording:
                self.transcript.sent(self.label + name, self._body(sent), sent.ByteSize())
        with self._timed(name_of(requests[0])):
            self.connection.send(map(self.link.dressed, requests))

    def pipeline(self, requests: Sequence[rpc.Request]) -> list[rpc.Response]:
        self.post(*map(self.connection.number, requests))
        return [self.reply_to(sent) for sent in requests]

    def exchange(self, sent: rpc.Request) -> rpc.Response:
        """The reply, be it an error."""
        return self.pipeline([sent])[0]

    def call(self, sent: rpc.Request) -> rpc.Response:
        return self.require_success(name_of(sent), self.exchange(sent))

    def attempt(self, sent: rpc.Request, seconds: float) -> rpc.Response | None:
        """For a request that may well get no reply. Nothing is concluded from that."""
        self.link.require(name_of(sent))
        self.connection.number(sent)
        if self.recording:
            self.transcript.sent(self.label + name_of(sent), self._body(sent))
        with contextlib.suppress(Disconnected, TimeoutError):
            self.connection.send([self.link.dressed(sent)])
            return self.connection.reply(sent.id, seconds)
        return None

    def reply_to(self, sent: rpc.Request) -> rpc.Response:
        name = name_of(sent)
        with self._timed(name):
            reply = self.connection.reply(sent.id)
        if self._is_target:
            self.learn(name, reply)
        return reply

    def first_response(self, after: str) -> rpc.Response:
        """The first message of the connection, whatever its id."""
        with self._timed(after):
            if not self.connection.wait(lambda: self.arrivals, self.connection.timeout):
                raise TimeoutError(f"no reply within {self.connection.timeout:g} s")
        self.learn(after, self.arrivals[0].response)
        return self.arrivals[0].response

    def catch_up(self, after: str) -> None:
        """Returns once the server has dealt with the request named `after`, which need not be answered."""
        control = self.connection.number(request(self.link.control))
        with self.off_the_record():
            self.link.require(self.link.control)
            with self._timed(after):
                self.connection.send([self.link.dressed(control)])
                reply = self.connection.reply(control.id)
        self.learn(self.link.control, reply)
        self.link.answered.add(after)

    def register(self, store_id: int) -> None:
        self.post(registration(store_id))
        self.catch_up(REGISTER)

    def offer(self, report: ShardReport) -> rpc.Response | None:
        """Sends a shard's heartbeat, and returns its acknowledgement or error if one comes."""
        sent = self.connection.number(report.heartbeat(self.adapter))
        patient = self.link.missed_acknowledgements < _ACKNOWLEDGEMENTS_AWAITED
        earlier = len(self.arrivals)
        self.post(sent)
        self.catch_up("ResourceHeartbeat")
        began = time.monotonic()
        try:
            with self.off_the_record():
                answer = self.connection.reply(sent.id, 2.0 if patient else 0.02)
        except (TimeoutError, Disconnected):
            self.link.missed_acknowledgements += 1
            return None
        finally:
            self.link.delays.add(time.monotonic() - began)
            for arrival in self.arrivals[earlier:]:
                if self.recording and (arrival.response.id == sent.id or arrival.response.resourceHeartbeat.resourceID):
                    self.record(arrival.response)
        self.learn("ResourceHeartbeat", answer)
        return answer

    def shard_heartbeat(self, report: ShardReport) -> None:
        if answer := self.offer(report):
            self.require_success("ResourceHeartbeat", answer)

    def check_states(self, shard_ids: Iterable[int]) -> tuple[BitMap64, BitMap64]:
        try:
            return super().check_states(shard_ids)
        except BitmapError as error:
            failure = Failed("The reply to CheckResourceState", expected="two roaring bitmaps", received=str(error))
            raise self.link.run.blame("PRO-DES-009", failure) from None

    def listen(self, seconds: float) -> None:
        with self.minding(self.link.control):
            self.connection.wait(lambda: False, seconds)

    def record(self, response: rpc.Response) -> None:
        self.transcript.received(self.label + title(response), self._body(response), response.ByteSize())

    def learn(self, name: str, reply: rpc.Response) -> None:
        self.link.answered.add(name)
        if reply.error == NOT_LEADER:
            raise Inconclusive("The target stopped being the leader during this check.")
        if not reply.error:
            self.link.served.add(name)
            if name == "AllocID":
                self.link.issued.append(reply.allocID.id)
        elif name not in self.link.served and says_unimplemented(reply.error):
            # Not a Refusal: a check that expects an error must not pass on this one.
            failure = Failed(f"The reply to {name}", expected="the request to be served", received=title(reply))
            self.link.found_missing(name, f"it is answered with the {title(reply)}", failure)
            raise failure
        elif name == self.link.control and name in self.link.served:
            raise TargetLost(f"the {title(reply)} for {name}, which it had served")

    def require_success(self, name: str, reply: rpc.Response) -> rpc.Response:
        if not reply.error:
            return reply
        refusal = Refusal(name, reply.error)
        if name not in self.link.served and not self._refusal_expected:
            self.link.found_missing(name, f"a valid one is answered with the {title(reply)}", refusal)
        raise refusal

    @contextlib.contextmanager
    def minding(self, name: str) -> Iterator[None]:
        """Turns a silence or a lost connection, after the named request, into an outcome."""
        try:
            yield
        except Garbled as error:
            broken = "PRO-FRM-007" if isinstance(error, BadLength) else "PRO-FRM-001"
            failure = Failed(f"What came after {name}", expected="a frame with a response", received=str(error))
            raise self.link.run.blame(broken, failure) from None
        except (Disconnected, TimeoutError) as error:
            raise self._unanswered(name, error) from None

    @contextlib.contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        """As `minding`, for a wait that should be short. That for a request which proves to be missing is free."""
        self.link.delays.require_time_left()
        began = time.monotonic()
        try:
            with self.minding(name):
                yield
        finally:
            if name not in self.link.missing:
                self.link.delays.add(time.monotonic() - began)

    def _unanswered(self, name: str, error: OSError) -> Outcome:
        run = self.link.run
        self.transcript.note(f"{self.label}{error}")
        failure = Failed(
            f"The reply to {name}", expected="a reply, on a connection that stays open", received=str(error)
        )
        if not self._is_target:
            return failure
        if death := run.target.died(0.2):
            failure = TargetLost(death)
        elif isinstance(error, TimeoutError) and run.timeout < CALL_SECONDS:
            reason = f"{name} got {error}, but may take {CALL_SECONDS:g} s."
            return Inconclusive(reason, option=f"--timeout {CALL_SECONDS:g}")
        elif not answers(self.link):
            failure = TargetLost(f"{error} after {name}, and nothing on a new connection")
        if name not in self.link.answered:
            self.link.found_missing(name, str(error), failure)
        return failure

    def _arrived(self, response: rpc.Response) -> None:
        self.arrivals.append(Arrival(response, time.monotonic()))
        if self.recording:
            self.record(response)

    def _body(self, message: rpc.Request | rpc.Response) -> object:
        adapter = self.link.adapter
        return lambda: described(message, adapter.unjudged)


def answers(link: Link) -> bool:
    """Whether the target still serves a new connection."""
    try:
        with contextlib.closing(Peer(link, Transcript())) as peer:
            return peer.attempt(request(link.control), link.run.timeout) is not None
    except TargetLost:
        return False
