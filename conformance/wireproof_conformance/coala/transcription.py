"""Messages in the transcript, which outlives them."""

from typing import Any

from google.protobuf.message import Message

from wireproof_conformance.engine.transcript import Entry, Redactor
from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.coala.rendering import readable

MOST_KEPT_BYTES = 8192


def transcribed(payload: bytes, kind: type[Message], dialect: Dialect) -> object:
    """The body of an entry. A large message is put into words at once, so that it need not be kept."""

    def render() -> Any:
        return readable(dialect.from_wire(kind.FromString(payload)), dialect)

    return render if len(payload) <= MOST_KEPT_BYTES else Redactor().step(Entry("note", "", render)).body
