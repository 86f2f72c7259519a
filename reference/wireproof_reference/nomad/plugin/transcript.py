"""A plugin's transcript, with its configs decoded."""

import re
from typing import Any

import msgpack
from google.protobuf.message import Message

from wireproof_protos.pb.nomad_base import SetConfigRequest
from wireproof_protos.pb.nomad_driver import RecoverTaskRequest, StartTaskRequest, StartTaskResponse, TaskConfig
from wireproof_protos.plain import plain
from wireproof_reference.drivers.transcript import Hide, Transcript

# A schema cannot mark an attribute as sensitive, so only its name can tell.
_SENSITIVE = re.compile(r"token|secret|passw|passphrase|credential|(^|[_.-]|api|private)key$", re.IGNORECASE)


class PluginTranscript(Transcript):
    def describe(self, message: Message, hide: Hide) -> Any:
        data = plain(message)
        if isinstance(message, SetConfigRequest) and message.msgpack_config:
            data["msgpack_config"] = _unpacked(message.msgpack_config, hide)
        elif isinstance(message, StartTaskRequest) and message.HasField("task"):
            _open_task(data["task"], message.task, hide)
        elif isinstance(message, StartTaskResponse | RecoverTaskRequest) and message.handle.HasField("config"):
            _open_task(data["handle"]["config"], message.handle.config, hide)
        return data


def _open_task(data: dict[str, Any], task: TaskConfig, hide: Hide) -> None:
    if task.msgpack_driver_config:
        data["msgpack_driver_config"] = _unpacked(task.msgpack_driver_config, hide)
    data |= {name: _masked(data[name], hide) for name in ("env", "device_env") if name in data}


def _unpacked(packed: bytes, hide: Hide) -> Any:
    try:
        return _masked(plain(msgpack.unpackb(packed)), hide)
    except (ValueError, RecursionError):
        return f"{hide(packed)}: {len(packed):,} bytes that do not decode"


def _masked(value: Any, hide: Hide, *, sensitive: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, hide, sensitive=sensitive or _is_sensitive(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, hide, sensitive=sensitive) for item in value]
    return hide(str(value).encode()) if sensitive and value is not None else value


def _is_sensitive(key: str) -> bool:
    return bool(_SENSITIVE.search(key)) and key != "NOMAD_SECRETS_DIR"
