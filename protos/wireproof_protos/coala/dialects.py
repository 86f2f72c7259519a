"""The two dialects. Everything else works with COALA's messages and translates at the socket."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message import Message

from wireproof_protos.pb import coala, easyfl
from wireproof_protos.pool import message_class
from wireproof_protos.rpc import Method

SERVER_PORT = 22999
CLIENT_PORT = 23000
TRACKER_PORT = 12666
MAX_MESSAGE_BYTES = 524_288_000

# COALA has a map where EasyFL has one field for each of these keys, named by the map's prefix and the key.
_METRIC_KEYS = ("accuracy", "loss")
_MAP_PREFIXES = {"train_metric": "train_", "test_metric": "test_", "metric": ""}


@dataclass(frozen=True)
class Dialect:
    name: str

    @property
    def file(self) -> FileDescriptor:
        return easyfl.DESCRIPTOR if self.name == "easyfl" else coala.DESCRIPTOR

    def method(self, name: str) -> Method:
        return _methods(self.file)[name]

    def service(self, name: str) -> tuple[Method, ...]:
        return tuple(self.method(method.name) for method in self.file.services_by_name[name].methods)

    def to_wire(self, message: Message) -> Any:
        """One of COALA's messages as this dialect sends it. EasyFL keeps no metric but accuracy and loss."""
        return _translated(message, self.file)

    def from_wire(self, message: Message) -> Any:
        return _translated(message, coala.DESCRIPTOR)


COALA = Dialect("coala")
EASYFL = Dialect("easyfl")
DIALECTS = {dialect.name: dialect for dialect in (COALA, EASYFL)}


def dialect_of(method: Method) -> Dialect:
    return DIALECTS[method.path[1:].partition(".")[0]]


@cache
def _methods(file: FileDescriptor) -> dict[str, Method]:
    services = file.services_by_name.values()
    return {rpc.name: Method.of(file, service.name, rpc.name) for service in services for rpc in service.methods}


def _translated(message: Message, file: FileDescriptor) -> Any:
    wanted = file.message_types_by_name.get(message.DESCRIPTOR.name)
    if wanted is None or wanted.full_name == message.DESCRIPTOR.full_name:
        return message
    target = message_class(wanted)()
    _copy(message, target)
    return target


def _copy(source: Any, target: Any) -> None:
    for field, value in source.ListFields():
        if field.name not in target.DESCRIPTOR.fields_by_name:
            continue
        if isinstance(value, Message):
            getattr(target, field.name).SetInParent()
            _copy(value, getattr(target, field.name))
        elif field.message_type:
            for item in value:
                _copy(item, getattr(target, field.name).add())
        else:
            setattr(target, field.name, value)
    for name, prefix in _MAP_PREFIXES.items():
        if f"{prefix}loss" in target.DESCRIPTOR.fields_by_name:
            _spread(getattr(source, name), target, prefix)
        elif f"{prefix}loss" in source.DESCRIPTOR.fields_by_name:
            _gather(source, prefix, getattr(target, name))


def _spread(metrics: Any, target: Message, prefix: str) -> None:
    for key in _METRIC_KEYS:
        if key not in metrics:
            continue
        if isinstance(metrics[key], float):
            setattr(target, prefix + key, metrics[key])
        else:
            getattr(target, prefix + key).extend(value.number_value for value in metrics[key].values)


def _gather(source: Message, prefix: str, metrics: Any) -> None:
    for key in _METRIC_KEYS:
        value = getattr(source, prefix + key)
        if isinstance(value, float):
            metrics[key] = value
        elif value:
            metrics[key].extend(value)
