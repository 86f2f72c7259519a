"""Operations for the client, and the uploads that come of them."""

import itertools
import threading
import time
from dataclasses import dataclass

from wireproof_conformance.coala.calls import Reply
from wireproof_conformance.coala.listener import ACCEPTED, REFUSED
from wireproof_conformance.engine import Entry
from wireproof_protos.coala.models import Model
from wireproof_protos.pb import coala as pb

TASK_ID = "wireproof"
MOST_WAITING = 6
"""No check awaits more than two uploads."""
BATCH_SIZE = 1024
"""Most partitions fit in one batch, and then the order of their samples cannot change a result."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """An operation, by how it differs from an ordinary TRAIN."""

    test: bool = False
    model: Model | None = None
    payload: bytes | None = None
    """In the model's place."""
    index: int | None = None
    epochs: int | None = None
    batch_size: int = BATCH_SIZE
    optimizer: str = "Adam"
    lr: float = 0.05
    track: bool | None = None
    task_id: str = TASK_ID


@dataclass(frozen=True)
class Done:
    model: Model
    request: pb.OperateRequest
    reply: Reply
    upload: pb.UploadRequest
    seconds: float
    """From the operation to the upload."""
    exchange: list[Entry]


class Mailbox:
    """The server that the suite plays."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.uploads: list[tuple[pb.UploadRequest, float]] = []
        self.answering = threading.Event()
        """While it is clear, an Upload gets no answer."""
        self.answering.set()
        self.refuse_next = False
        self._refused: pb.UploadRequest | None = None
        self.rounds = itertools.count(3)

    def receive(self, request: object) -> pb.Status:
        if not isinstance(request, pb.UploadRequest):
            return REFUSED
        with self.changed:
            if request == self._refused:
                # To try again is the client's right, and must not pass for the next operation's upload.
                return ACCEPTED
            refusing, self.refuse_next = self.refuse_next, False
            self._refused = request if refusing else self._refused
            if len(self.uploads) < MOST_WAITING:
                self.uploads.append((request, time.monotonic()))
            self.changed.notify_all()
        self.answering.wait()
        return REFUSED if refusing else ACCEPTED

    def wait(self, seconds: float) -> bool:
        with self.changed:
            return bool(self.changed.wait_for(lambda: self.uploads, seconds))

    def take_all(self) -> list[pb.UploadRequest]:
        with self.changed:
            taken, self.uploads = self.uploads, []
        return [upload for upload, _ in taken]
