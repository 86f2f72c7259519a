"""How a driver says that a failed StartTask is worth another try."""

from google.protobuf.message import DecodeError

from wireproof_protos.pb.grpc_status import Status
from wireproof_protos.pb.nomad_structs import RecoverableError

UNKNOWN = 2
"""The number of the gRPC status that a plain error gets."""


def recoverable_details(text: str) -> bytes:
    """For an error with the status UNKNOWN and this text."""
    status = Status(code=UNKNOWN, message=text)
    status.details.add().Pack(RecoverableError(recoverable=True))
    return status.SerializeToString()


def is_recoverable(status_details: bytes) -> bool:
    """The agent looks at the first detail alone."""
    detail = RecoverableError()
    try:
        return (
            any(first.Unpack(detail) for first in Status.FromString(status_details).details[:1]) and detail.recoverable
        )
    except DecodeError:
        return False
