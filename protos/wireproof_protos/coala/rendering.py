"""Messages as a reader wants them: with each pickle replaced by what it holds."""

from typing import Any

from google.protobuf.message import Message
from numpy.typing import NDArray

from wireproof_protos.coala.dialects import Dialect
from wireproof_protos.coala.models import read_model
from wireproof_protos.coala.performance import read_performance
from wireproof_protos.coala.pickles import Unreadable
from wireproof_protos.pb import coala as pb
from wireproof_protos.plain import plain

SHOWN_ELEMENTS = 8


def readable(message: Message, dialect: Dialect) -> Any:
    data = plain(message)
    if isinstance(message, pb.RunRequest | pb.OperateRequest):
        data["model"] = _payload(message.model, dialect, is_model=True)
    elif isinstance(message, pb.UploadRequest):
        is_model = message.content.type != pb.DATA_TYPE_PERFORMANCE
        data.setdefault("content", {})["data"] = _payload(message.content.data, dialect, is_model=is_model)
    return data


def elements(tensor: NDArray[Any]) -> str:
    more = ", ..." if tensor.size > SHOWN_ELEMENTS else ""
    return f"[{', '.join(f'{value:.7g}' for value in tensor.flat[:SHOWN_ELEMENTS])}{more}]"


def _payload(data: bytes, dialect: Dialect, *, is_model: bool) -> object:
    try:
        if not is_model:
            return read_performance(data, dialect)
        return {f"{name} {list(tensor.shape)}": elements(tensor) for name, tensor in read_model(data).tensors.items()}
    except Unreadable as error:
        return f"{len(data):,} bytes that start with 0x{data[:24].hex()}: {error}"
