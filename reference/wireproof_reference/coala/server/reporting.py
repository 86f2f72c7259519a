"""What the server tells its tracker, in order. A tracker that is down holds up no training."""

import json
from collections import deque
from collections.abc import Callable

from google.protobuf.message import Message

from wireproof_protos.pb import coala as pb
from wireproof_protos.rpc import Method
from wireproof_reference.calls import Failure
from wireproof_reference.coala.server.state import Round
from wireproof_reference.coala.unary import Answer, UnaryCore, complaint
from wireproof_reference.core import Peer

CALL_TIMEOUT = 10.0
RETRY_SECONDS = 2.0
MAX_BACKLOG = 10_000

_PASSING_FAULTS = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED")
_SIZES = ("train_upload_size", "train_download_size", "test_upload_size", "test_download_size")
_RETRY = "report"


def round_metric(task_id: str, round_: Round, now: float) -> pb.RoundMetric:
    training, testing = round_.training, round_.testing
    metric = pb.RoundMetric(
        task_id=task_id,
        round_id=round_.id,
        test_metric=round_.test_metrics,
        round_time=now - round_.began,
        train_time=round_.train_time,
        test_time=round_.test_time,
        train_distribute_time=training.distribute_time if training else 0,
        test_distribute_time=testing.distribute_time if testing else 0,
        extra=json.dumps({"selected": len(training.clients), "uploads": len(training.uploads)} if training else {}),
    )
    for size in _SIZES:
        setattr(metric, size, sum(getattr(client, size) for client in round_.client_metrics.values()))
    return metric


class Reporter:
    """Sends one report at a time. Repeating one is safe, since a tracker keeps a key's first write."""

    def __init__(self, core: UnaryCore, tracker: Peer, log: Callable[[str], None]) -> None:
        self.tracker = tracker
        self._core = core
        self._log = log
        self._backlog: deque[tuple[Method, Message]] = deque(maxlen=MAX_BACKLOG)
        self._current: tuple[Method, Message] | None = None
        self._stalled = False
        self._waiting: Callable[[], None] | None = None

    def send(self, method: Method, request: Message) -> None:
        self._backlog.append((method, request))
        if self._current is None:
            self._next()

    def when_settled(self, then: Callable[[], None]) -> None:
        """Once all is delivered, or the tracker turns out to be away."""
        if self._current is None or self._stalled:
            then()
        else:
            self._waiting = then

    def _next(self) -> None:
        self._current = self._backlog.popleft() if self._backlog else None
        self._attempt()

    def _attempt(self) -> None:
        if self._current:
            self._core.call(self.tracker, *self._current, CALL_TIMEOUT, self._answered)

    def _answered(self, answer: Answer) -> None:
        if (problem := complaint(answer)) and not self._stalled:
            self._log(f"the tracker at {self.tracker} did not take a report: {problem}")
        self._stalled = isinstance(answer, Failure) and answer.code in _PASSING_FAULTS
        if self._stalled:
            self._core.after(_RETRY, RETRY_SECONDS, self._attempt)
        else:
            self._next()
        if waiting := self._waiting:
            self._waiting = None
            self.when_settled(waiting)
