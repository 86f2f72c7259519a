"""`serve --transcript`: a line of JSON for each message that a server receives or sends."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from google.protobuf.message import Message
from typer import Option

from wireproof_protos.errors import InputError
from wireproof_protos.plain import plain
from wireproof_protos.plumbing.masking import REDACTED, Masker
from wireproof_protos.plumbing.secret_places import secrets_in_data
from wireproof_reference.calls import Call, Cancel, Failure, Reply
from wireproof_reference.core import Peer

TranscriptFlag = Annotated[
    Path | None, Option(metavar="FILE", help="Append each message, received or sent, as a line of JSON.")
]

Hide = Callable[[bytes], str]
"""Takes a secret, and returns what stands in its place."""

LONGEST_WIRE_BYTES = 16 * 1024
LONGEST_BODY_TEXT = 100_000


@dataclass
class _Exchange:
    """A secret in a request stays hidden in the answers to it, wherever it turns up there."""

    method: str
    masker: Masker = field(default_factory=Masker)
    has_secrets: bool = False

    def hide(self, secret: bytes) -> str:
        self.has_secrets = True
        self.masker.hide(secret)
        return REDACTED


class Transcript:
    """A protocol subclasses it to open its opaque bytes and to point out its secrets."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open_calls: dict[tuple[Peer, int, bool], _Exchange] = {}
        try:
            # Appended to, because a host starts a plugin several times.
            self._file: int | None = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise InputError(f"{path}: cannot write it: {error.strerror}. Choose another --transcript.") from None

    def describe(self, message: Message, hide: Hide) -> Any:
        """As JSON data."""
        return plain(message)

    def method_of(self, message: Message) -> str:
        """For a protocol that is not gRPC."""
        return message.DESCRIPTOR.name

    def record(self, peer: Peer, message: object, *, received: bool) -> None:
        line: dict[str, Any] = {}
        body: Message | None
        if isinstance(message, Message):
            exchange, body = _Exchange(self.method_of(message)), message
        elif isinstance(message, Call | Reply | Failure | Cancel):
            exchange, body = self._exchange_of(peer, message, received), getattr(message, "body", None)
            line["call"] = message.id
            if isinstance(message, Failure):
                line |= {"status": message.code, "detail": exchange.masker.text(message.detail)}
            elif isinstance(message, Cancel):
                line["status"] = "CANCELLED"
            elif isinstance(message, Reply) and not message.more:
                line["status"] = "OK"
        else:
            return
        if body is not None:
            line |= self._content(body, exchange)
        self._write("received" if received else "sent", peer, {"method": exchange.method, **line})

    def note(self, peer: Peer, text: str, method: str = "") -> None:
        """For what never reaches the core. Its bytes are not shown, as nobody knows which of them are secret."""
        self._write("note", peer, {"method": Masker().text(method), "detail": text})

    def _exchange_of(self, peer: Peer, message: Call | Reply | Failure | Cancel, received: bool) -> _Exchange:
        # A peer's calls and the core's own are numbered apart.
        key = (peer, message.id, received == isinstance(message, Call | Cancel))
        if isinstance(message, Call):
            self._open_calls[key] = _Exchange(message.method.name)
        elif not (isinstance(message, Reply) and message.more):
            return self._open_calls.pop(key, None) or _Exchange("")
        return self._open_calls.get(key) or _Exchange("")

    def _content(self, body: Message, exchange: _Exchange) -> dict[str, Any]:
        size = body.ByteSize()
        described = self.describe(body, exchange.hide)
        for secret in secrets_in_data(described):
            exchange.hide(secret)
        data = exchange.masker.data(described)
        if len(text := json.dumps(data)) > LONGEST_BODY_TEXT:
            data = exchange.masker.text(text)
        if exchange.has_secrets or size > LONGEST_WIRE_BYTES:
            return {"bytes": size, "body": data}
        return {"bytes": size, "body": data, "wire": body.SerializeToString().hex()}

    def _write(self, direction: str, peer: Peer, rest: dict[str, Any]) -> None:
        if self._file is None:
            return
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "process": os.getpid(), "peer": peer, "direction": direction, **rest}
        try:
            os.write(self._file, f"{json.dumps(line)}\n".encode())
        except OSError as error:
            self._file = None
            print(f"{self._path}: {error.strerror}. The transcript ends here; the server goes on.", file=sys.stderr)
