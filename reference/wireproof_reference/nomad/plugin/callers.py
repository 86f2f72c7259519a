"""A call that is still to be answered."""

from typing import NamedTuple

from google.protobuf.message import Message

from wireproof_reference.calls import Failure, Reply
from wireproof_reference.core import Peer, Send


class Caller(NamedTuple):
    peer: Peer
    id: int

    def reply(self, body: Message | None, *, more: bool = False) -> Send:
        return Send(self.peer, Reply(self.id, body, more))

    def fail(self, code: str, text: str, status_details: bytes = b"") -> Send:
        return Send(self.peer, Failure(self.id, code, text, status_details))


class Refused(Exception):
    """The call gets this status."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code
