"""The private descriptor pool behind every message class.

The vendors' SDKs register the same names in protobuf's default pool, where a second definition is
an error. In a pool of our own, both can live in one process.
"""

from importlib import resources
from typing import Any

from google.protobuf import (
    any_pb2,
    descriptor_pb2,
    descriptor_pool,
    duration_pb2,
    empty_pb2,
    message_factory,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor import Descriptor
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper


def _load() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    for module in (any_pb2, duration_pb2, empty_pb2, struct_pb2, timestamp_pb2, wrappers_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    compiled = resources.files("wireproof_protos.pb").joinpath("descriptors.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.AddSerializedFile(file.SerializeToString())
    return pool


POOL = _load()


def message_class(descriptor: Descriptor) -> Any:
    """The class of a message, with its nested messages as attributes."""
    cls = message_factory.GetMessageClass(descriptor)
    for nested in descriptor.nested_types:
        setattr(cls, nested.name, message_class(nested))
    return cls


def definitions(file_name: str) -> dict[str, Any]:
    """The names that protoc's own Python module would define for a file."""
    file = POOL.FindFileByName(file_name)
    names: dict[str, Any] = {"DESCRIPTOR": file}
    for name, enum in file.enum_types_by_name.items():
        names[name] = EnumTypeWrapper(enum)
        names.update((value.name, value.number) for value in enum.values)
    names.update((name, message_class(message)) for name, message in file.message_types_by_name.items())
    return names
