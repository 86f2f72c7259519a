"""Messages as a reader wants them: without Go's empty members, and with the opaque bytes opened."""

import contextlib
from collections.abc import Callable
from typing import Any

from google.protobuf.message import Message

from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.plain import plain
from wireproof_protos.prophet.adapters import Adapter, MetadataError
from wireproof_protos.prophet.bitmaps import BitmapError, decode_ids

_SHARDS = {
    "ResourceHeartbeatReq.resource",
    "AskBatchSplitReq.data",
    "CreateResourcesReq.resources",
    "ResourceEventData.data",
    "Merge.target",
}
_STORES = {"PutContainerReq.container", "GetContainerRsp.data", "ContainerEventData.data"}
_BITMAPS = {"CheckResourceStateReq.ids", "CheckResourceStateRsp.destroyed", "CheckResourceStateRsp.destroying"}
_SHOWN_IDS = 100
_SHOWN_BYTES = 65_536


def described(message: Message, adapter: Adapter) -> Any:
    if isinstance(message, rpc.InitEventData):
        return {field.name: f"{len(values)} entries" for field, values in message.ListFields()}
    # An init event is rightly large, and is summed up above.
    if not isinstance(message, rpc.Request | rpc.Response | rpc.EventNotify) and message.ByteSize() > _SHOWN_BYTES:
        return f"{message.ByteSize():,} bytes, too many to show"
    members = {}
    for field, value in message.ListFields():
        if isinstance(value, Message):
            inner = described(value, adapter)
            if inner or not isinstance(message, rpc.Request | rpc.Response):
                members[field.name] = inner
        elif decode := _decoder(f"{message.DESCRIPTOR.name}.{field.name}", adapter):
            single = isinstance(value, bytes)
            members[field.name] = _opened(value, decode) if single else [_opened(each, decode) for each in value]
        else:
            members[field.name] = plain(type(message)(**{field.name: value}))[field.name]
    return members


def _decoder(place: str, adapter: Adapter) -> Callable[[bytes], object] | None:
    if place in _BITMAPS:
        return _ids
    return adapter.decode_shard if place in _SHARDS else adapter.decode_store if place in _STORES else None


def _ids(data: bytes) -> object:
    ids = decode_ids(data)
    return list(ids) if len(ids) <= _SHOWN_IDS else f"{len(ids):,} ids"


def _opened(data: bytes, decode: Callable[[bytes], object]) -> Any:
    with contextlib.suppress(MetadataError, BitmapError):
        return plain(decode(data))
    return plain(data)
