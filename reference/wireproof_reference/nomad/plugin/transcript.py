"""A plugin's transcript, with its config decoded."""

import re
from typing import Any

import msgpack
from google.protobuf.message import Message

from wireproof_protos.pb.nomad_base import SetConfigRequest
from wireproof_protos.plain import plain
from wireproof_reference.drivers.transcript import Hide, Transcript

# A schema cannot mark an attribute as sensitive, so only its name can tell.
_SENSITIVE = re.compile(r"token|secret|passw|passphrase|credential|(^|[_.-]|api|private)key$", re.IGNORECASE)


class PluginTranscript(Transcript):
    def describe(self, message: Message, hide: Hide) -> Any:
        data = plain(message)
        if isinstance(message, SetConfigRequest) and (packed := message.msgpack_config):
            try:
                data["msgpack_config"] = _masked(plain(msgpack.unpackb(packed)), hide)
            except (ValueError, RecursionError):
                data["msgpack_config"] = f"{hide(packed)}: {len(packed):,} bytes that do not decode"
        return data


def _masked(value: Any, hide: Hide, *, sensitive: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            key: _masked(item, hide, sensitive=sensitive or bool(_SENSITIVE.search(key))) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_masked(item, hide, sensitive=sensitive) for item in value]
    return hide(str(value).encode()) if sensitive and value is not None else value
