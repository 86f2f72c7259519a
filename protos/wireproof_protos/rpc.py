"""gRPC methods described as data, so that no generated service stub is needed."""

from dataclasses import dataclass, replace
from typing import Any, Self

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message import Message

from wireproof_protos.pool import message_class

STATUS_DETAILS = "grpc-status-details-bin"


def status_details(error: Any) -> bytes:
    """The encoded google.rpc.Status of a failed call, if it has one."""
    return next((value for key, value in error.trailing_metadata() or () if key == STATUS_DETAILS), b"")


@dataclass(frozen=True)
class Method:
    path: str
    request: type[Message]
    response: type[Message]
    client_streams: bool = False
    server_streams: bool = False

    @classmethod
    def of(cls, file: FileDescriptor, service: str, name: str) -> Self:
        method = file.services_by_name[service].methods_by_name[name]
        return cls(
            f"/{file.package}.{service}/{name}",
            message_class(method.input_type),
            message_class(method.output_type),
            method.client_streaming,
            method.server_streaming,
        )

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def in_package(self, package: str) -> Self:
        """The same messages under the path of another protobuf package."""
        return replace(self, path=f"/{package}.{self.path.rpartition('.')[2]}")
