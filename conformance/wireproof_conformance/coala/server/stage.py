"""The clients that the suite plays, each at an address of its own, and the operations that reach them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from wireproof_conformance.coala.listener import ACCEPTED, REFUSED
from wireproof_conformance.coala.server.uploads import Upload
from wireproof_conformance.engine import Entry
from wireproof_protos.coala.models import Model, read_model
from wireproof_protos.coala.pickles import Unreadable
from wireproof_protos.pb import coala as pb

MOST_WAITING = 1000
"""Operations beyond these are dropped, so that a server in a loop cannot fill the memory."""


@dataclass(eq=False)
class Operation:
    position: int
    """Which of the stage's clients got it."""
    request: pb.OperateRequest
    upload: Upload | None = None

    @property
    def key(self) -> tuple[bool, int]:
        """Whether it is a training, and its round."""
        return self.request.type == pb.OP_TYPE_TRAIN, self.request.config.round_id

    @cached_property
    def model(self) -> Model | Unreadable:
        try:
            return read_model(self.request.model)
        except Unreadable as error:
            return error


@dataclass(eq=False)
class Phase:
    """The operations of one kind in one round."""

    operations: list[Operation]
    round_number: int
    """By our count of trainings, from 0, whatever the server calls it."""
    exchange: list[Entry] = field(default_factory=list)
    """The run up to these operations."""
    in_instalments: bool = False
    """Some operations came only after an upload."""

    @property
    def is_training(self) -> bool:
        return self.operations[0].key[0]

    @property
    def round_id(self) -> int:
        return self.operations[0].key[1]

    @property
    def positions(self) -> list[int]:
        return sorted(operation.position for operation in self.operations)

    @property
    def uploads(self) -> list[Upload]:
        return [operation.upload for operation in self.operations if operation.upload]

    @property
    def cut_short(self) -> bool:
        """Of a phase that is over: the server did not wait for every upload."""
        return len(self.uploads) < len(self.operations)

    def __str__(self) -> str:
        return f"the {'TRAIN' if self.is_training else 'TEST'} of round {self.round_id}"


def accept() -> pb.Status:
    return ACCEPTED


def refuse() -> pb.Status:
    return REFUSED


class Stage:
    def __init__(self) -> None:
        self.clients: list[pb.Client] = []
        self.inbox: list[Operation] = []
        self.changed = threading.Condition()
        self.on_arrival: Callable[[Operation], Callable[[], pb.Status]] = lambda operation: accept
        """Sees an operation before it is queued, and returns what answers it once it is."""

    def receiver(self, position: int) -> Callable[[pb.OperateRequest], pb.Status]:
        def receive(request: pb.OperateRequest) -> pb.Status:
            operation = Operation(position, request)
            afterwards = self.on_arrival(operation)
            with self.changed:
                if len(self.inbox) < MOST_WAITING:
                    self.inbox.append(operation)
                self.changed.notify_all()
            return afterwards()

        return receive

    def wake(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        with self.changed:
            return bool(self.changed.wait_for(done, seconds))
