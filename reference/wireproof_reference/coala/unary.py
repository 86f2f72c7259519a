"""What the three cores share: unary calls in two dialects, with the outcome in a `status` field."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from google.protobuf.message import Message

from wireproof_protos.coala.dialects import MAX_MESSAGE_BYTES, Dialect, dialect_of
from wireproof_protos.pb import coala as pb
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Call, Failure, Reply
from wireproof_reference.core import (
    Close,
    Compute,
    Computed,
    Effect,
    Event,
    Peer,
    Received,
    Send,
    SetTimer,
    Started,
    Tables,
    TimerFired,
)

Answer = Reply | Failure


class Refusal(Exception):
    """Raised while a request is served, it becomes the response's status."""

    def __init__(self, message: str, code: pb.StatusCode.ValueType = pb.SC_INVALID_REQUEST) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True, slots=True)
class Caller:
    """Who waits for a response. It does not keep the request, which can be large."""

    peer: Peer
    call_id: int
    method: Method

    @property
    def dialect(self) -> Dialect:
        return dialect_of(self.method)


def complaint(answer: Answer) -> str | None:
    """Why a call did not succeed; None if it did."""
    if isinstance(answer, Failure):
        return f"gRPC {answer.code}: {answer.detail:.200}"
    status = answer.body.status
    return None if status.code == pb.SC_OK else f"status {status.code}: {status.message:.200}"


class UnaryCore(ABC):
    """Each call, timer and job is started together with what happens when it ends."""

    service: ClassVar[str]
    max_message_bytes = MAX_MESSAGE_BYTES

    def __init__(self) -> None:
        self.now = 0.0
        self._effects: list[Effect] = []
        self._ids = itertools.count(1)
        self._calls: dict[int, tuple[Peer, Callable[[Answer], None]]] = {}
        self._timers: dict[Hashable, Callable[[], None]] = {}
        self._jobs: dict[Hashable, Callable[[Computed], None]] = {}

    def handle(self, event: Event, now: float) -> Sequence[Effect]:
        self.now = now
        match event:
            case Started(durable):
                self.restore(durable)
            case Received(peer, Call() as call):
                self.serve(Caller(peer, call.id, call.method), call.body)
            case Received(_, Reply() | Failure() as answer) if answer.id in self._calls:
                self._calls.pop(answer.id)[1](answer)
            case TimerFired(key) if key in self._timers:
                self._timers.pop(key)()
            case Computed(key) if key in self._jobs:
                self._jobs.pop(key)(event)
        effects, self._effects = self._effects, []
        return effects

    def restore(self, durable: Tables) -> None:  # noqa: B027
        """For a core that persists something."""

    def serve(self, caller: Caller, request: Any) -> None:
        try:
            self.dispatch(caller, request)
        except Refusal as refusal:
            self.refuse(caller, refusal)

    @abstractmethod
    def dispatch(self, caller: Caller, request: Any) -> None:
        """Serve a request, which is still in the caller's dialect, or raise a Refusal."""

    def emit(self, effect: Effect) -> None:
        self._effects.append(effect)

    def accept(self, caller: Caller, response: Message | None = None) -> None:
        wire: Any = caller.dialect.to_wire(response) if response else caller.method.response()
        wire.status.SetInParent()
        self.emit(Send(caller.peer, Reply(caller.call_id, wire)))

    def refuse(self, caller: Caller, refusal: Refusal) -> None:
        response: Any = caller.method.response()
        response.status.code = refusal.code
        response.status.message = str(refusal).encode(errors="replace").decode()
        self.emit(Send(caller.peer, Reply(caller.call_id, response)))

    def call(
        self, peer: Peer, method: Method, request: Message, timeout: float, then: Callable[[Answer], None]
    ) -> None:
        """`request` is in COALA's dialect, whichever the method is in."""
        call_id = next(self._ids)
        self._calls[call_id] = (peer, then)
        self.emit(Send(peer, Call(call_id, method, dialect_of(method).to_wire(request), timeout)))

    def disconnect(self, peers: Iterable[Peer]) -> None:
        """Calls to them that are still open are abandoned."""
        closed = dict.fromkeys(peers)
        self._calls = {call_id: call for call_id, call in self._calls.items() if call[0] not in closed}
        self._effects.extend(map(Close, closed))

    def after(self, key: Hashable, seconds: float, then: Callable[[], None]) -> None:
        self._timers[key] = then
        self.emit(SetTimer(key, seconds))

    def cancel(self, key: Hashable) -> None:
        if self._timers.pop(key, None):
            self.emit(SetTimer(key, None))

    def compute(self, job: Callable[[], Any], samples: int, then: Callable[[Computed], None]) -> None:
        """The job's work is the number of samples that pass through a model."""
        key = next(self._ids)
        self._jobs[key] = then
        self.emit(Compute(key, job, samples))
