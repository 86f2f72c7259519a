"""Shard and store metadata in the opaque bytes of requests: protobuf in real deployments, JSON in upstream's tests.

Both adapters decode to the protobuf messages, so that values compare equal whatever their bytes were.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any, Protocol, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.prophet.intake import count_values

MAX_VALUES = 20_000
"""In the metadata of one shard or store. Real ones have a few dozen."""

Decoded = TypeVar("Decoded", bound=Message)


class MetadataError(ValueError):
    """Bytes that the adapter cannot read."""


class Adapter(Protocol):
    name: str

    def encode_shard(self, shard: meta.Shard) -> bytes: ...

    def decode_shard(self, data: bytes) -> meta.Shard: ...

    def encode_store(self, store: meta.Store) -> bytes: ...

    def decode_store(self, data: bytes) -> meta.Store: ...


class ProtobufAdapter:
    name = "protobuf"

    def encode_shard(self, shard: meta.Shard) -> bytes:
        return shard.SerializeToString()

    def decode_shard(self, data: bytes) -> meta.Shard:
        return parse(meta.Shard, data)

    def encode_store(self, store: meta.Store) -> bytes:
        return store.SerializeToString()

    def decode_store(self, data: bytes) -> meta.Store:
        return parse(meta.Store, data)


def parse(kind: type[Decoded], data: bytes) -> Decoded:
    """A protobuf message out of opaque bytes. Raises MetadataError."""
    if len(data) > MAX_VALUES and count_values(data, kind, MAX_VALUES) > MAX_VALUES:
        raise MetadataError(f"a {kind.DESCRIPTOR.full_name} with more than the limit of {MAX_VALUES:,} values")
    try:
        return kind.FromString(data)
    except DecodeError:
        raise MetadataError(f"{len(data):,} bytes that are not a protobuf {kind.DESCRIPTOR.full_name}") from None


# JSON keys by field, for the messages in which any differs. A field that is left out has no JSON form.
_JSON_KEYS: Mapping[str, Mapping[str, str]] = {
    "Shard": {
        **{name: name for name in ("id", "group", "labels", "start", "end", "epoch", "state", "unique", "data")},
        "replicas": "peers",
        "ruleGroups": "rule-groups",
    },
    "Store": {
        **{name: name for name in ("labels", "version", "gitHash", "deployPath", "physicallyDestroyed", "state")},
        "id": "cid",
        "clientAddr": "addr",
        "raftAddr": "shardAddr",
        "startTime": "startTS",
        "lastHeartbeatTime": "lastHeartbeat",
    },
}


class JsonAdapter:
    """Upstream's `metadata.NewTestAdapter`. It cannot carry `disableSplit`."""

    name = "json"

    def encode_shard(self, shard: meta.Shard) -> bytes:
        return json.dumps(_to_json(shard), separators=(",", ":")).encode()

    def decode_shard(self, data: bytes) -> meta.Shard:
        return _from_json(meta.Shard(), data)

    def encode_store(self, store: meta.Store) -> bytes:
        return json.dumps(_to_json(store), separators=(",", ":")).encode()

    def decode_store(self, data: bytes) -> meta.Store:
        return _from_json(meta.Store(), data)


def _json_keys(message: Message) -> Mapping[str, str]:
    descriptor = message.DESCRIPTOR
    return _JSON_KEYS.get(descriptor.name) or {name: name for name in descriptor.fields_by_name}


def _to_json(value: Any) -> Any:
    if isinstance(value, Message):
        keys = _json_keys(value)
        return {keys[field.name]: _to_json(each) for field, each in value.ListFields() if field.name in keys}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if isinstance(value, int | str) else [_to_json(each) for each in value]


def _from_json(message: Decoded, data: bytes) -> Decoded:
    if not data.strip():
        raise MetadataError("unexpected end of JSON input")  # Go's words, by which a client tells the adapters apart.
    if data.count(b",") > MAX_VALUES:
        raise MetadataError(f"a {message.DESCRIPTOR.name.lower()} with more than the limit of {MAX_VALUES:,} values")
    try:
        _fill(message, json.loads(data))
    except (ValueError, TypeError, RecursionError) as error:
        raise MetadataError(f"not a {message.DESCRIPTOR.name.lower()} in JSON: {error}") from None
    return message


def _fill(message: Message, values: Any) -> None:
    if not isinstance(values, dict):
        raise TypeError("expected an object")
    for name, key in _json_keys(message).items():
        value, current = values.get(key), getattr(message, name)
        if value is None:
            continue
        if isinstance(current, Message):
            _fill(current, value)
        elif isinstance(current, bytes):
            setattr(message, name, base64.b64decode(value, validate=True))
        elif isinstance(current, int | str):
            if type(value) is not type(current):
                raise TypeError(f"{key} has the wrong type")
            setattr(message, name, value)
        elif not isinstance(value, list):
            raise TypeError(f"{key} is not a list")
        elif message.DESCRIPTOR.fields_by_name[name].type == FieldDescriptor.TYPE_MESSAGE:
            for each in value:
                _fill(current.add(), each)
        else:
            current.extend(value)


PROTOBUF: Adapter = ProtobufAdapter()
JSON: Adapter = JsonAdapter()
ADAPTERS = {adapter.name: adapter for adapter in (PROTOBUF, JSON)}
