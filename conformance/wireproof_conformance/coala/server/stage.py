"""The clients that the suite plays, each at an address of its own, and the operations that reach them."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from wireproof_conformance.coala.listener import ACCEPTED, REFUSED
from wireproof_conformance.coala.server.uploads import Upload
from wireproof_conformance.engine import Entry
from wireproof_protos.coala.models import Model, read_model
from wireproof_protos.coala.pickles import Unreadable
from wireproof_protos.pb import coala as pb

MOST_WAITING = 1000
"""Operations beyond these are dropped, so that a server in a loop cannot fill the memory."""
SPARE_BYTES = 64 * 1024 * 1024
"""What the operations on one stage may hold, beyond twice the size of the models that were due."""


@dataclass(eq=False)
class Operation:
    position: int
    """Which of the stage's clients got it."""
    request: pb.OperateRequest
    """Without its model."""
    pickle: bytes
    upload: Upload | None = None

    @property
    def key(self) -> tuple[bool, int]:
        """Whether it is a training, and its round."""
        return self.request.type == pb.OP_TYPE_TRAIN, self.request.config.round_id

    @property
    def model(self) -> Model | str:
        """Or why there is none."""
        return _read(self.pickle)


@lru_cache(maxsize=2)
def _read(pickle: bytes) -> Model | str:
    try:
        return read_model(pickle)
    except Unreadable as error:
        return str(error)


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
    may_have_timed_out: bool = False
    """The run was older than the server's round_timeout when this phase was seen to be over."""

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
        self.room = SPARE_BYTES
        """Once it is negative, operations are dropped."""
        self._pickles: dict[bytes, bytes] = {}
        self.changed = threading.Condition()
        self.on_arrival: Callable[[Operation], Callable[[], pb.Status]] = lambda operation: accept
        """Sees an operation before it is queued, and returns what answers it once it is."""

    def receiver(self, position: int) -> Callable[[pb.OperateRequest], pb.Status]:
        def receive(request: pb.OperateRequest) -> pb.Status:
            with self.changed:
                if self.room < 0 or len(self.inbox) >= MOST_WAITING:
                    return REFUSED
                operation = self._keep(position, request)
                afterwards = self.on_arrival(operation)
                self.inbox.append(operation)
                self.changed.notify_all()
            return afterwards()

        return receive

    def expect_models(self, size: int) -> None:
        """Make room for one more phase."""
        with self.changed:
            if self.room >= 0:
                self.room += 2 * size * len(self.clients)

    def _keep(self, position: int, request: pb.OperateRequest) -> Operation:
        """The operations of a phase usually carry the very same bytes, which are kept once."""
        rest = pb.OperateRequest(type=request.type, data_index=request.data_index, config=request.config)
        pickle = request.model
        self.room -= rest.ByteSize() + (0 if pickle in self._pickles else len(pickle))
        return Operation(position, rest, self._pickles.setdefault(pickle, pickle))

    def wake(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        with self.changed:
            return bool(self.changed.wait_for(done, seconds))
