"""A Prophet's transcript, with the metadata of shards and stores decoded."""

from pathlib import Path
from typing import Any

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet.adapters import Adapter
from wireproof_protos.prophet.rendering import described
from wireproof_reference.drivers.transcript import Hide, Transcript


class ProphetTranscript(Transcript):
    def __init__(self, path: Path, adapter: Adapter) -> None:
        super().__init__(path)
        self._adapter = adapter

    def describe(self, message: Any, hide: Hide) -> Any:
        return described(message, self._adapter)

    def method_of(self, message: Any) -> str:
        if message.type not in rpcpb.Type.values():
            return f"type {message.type}"
        return rpcpb.Type.Name(message.type).removeprefix("Type").removesuffix("Req").removesuffix("Rsp")
