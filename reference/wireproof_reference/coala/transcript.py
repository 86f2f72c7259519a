"""A COALA service's transcript, with each pickle summarised and never loaded."""

from typing import Any

from google.protobuf.message import Message

from wireproof_protos.coala.dialects import DIALECTS
from wireproof_protos.coala.rendering import readable
from wireproof_protos.plain import plain
from wireproof_reference.drivers.transcript import Hide, Transcript


class CoalaTranscript(Transcript):
    def describe(self, message: Message, hide: Hide) -> Any:
        dialect = DIALECTS.get(message.DESCRIPTOR.full_name.partition(".")[0])
        return readable(dialect.from_wire(message), dialect) if dialect else plain(message)
