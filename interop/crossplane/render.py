"""`crossplane internal render`: one real reconcile on an in-memory cluster. It reads and writes protobuf."""

import subprocess
from dataclasses import dataclass
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, struct_pb2

from interop.crossplane.installs import CROSSPLANE
from wireproof_protos.wellknown import Object

_STRUCT = "google.protobuf.Struct"
# The part of proto/render/v1alpha1 that is used here. A field's number is its place, and * marks a list.
_MESSAGES = {
    "Function": {"name": "string", "address": "string"},
    "Event": {"type": "string", "reason": "string", "message": "string"},
    "Request": {"meta": "string", "composite": "CompositeInput", "operation": "OperationInput"},
    "Response": {"meta": "string", "composite": "CompositeOutput", "operation": "OperationOutput"},
    "CompositeInput": {
        **dict.fromkeys(("composite", "composition"), _STRUCT),
        "functions": "*Function",
        **dict.fromkeys(("observed", "required", "credentials", "schemas"), f"*{_STRUCT}"),
        "definition": _STRUCT,
    },
    "OperationInput": {
        "operation": _STRUCT,
        "functions": "*Function",
        **dict.fromkeys(("required", "credentials", "schemas"), f"*{_STRUCT}"),
    },
    "CompositeOutput": {"subject": _STRUCT, "applied": f"*{_STRUCT}", "deleted": f"*{_STRUCT}", "events": "*Event"},
    "OperationOutput": {"subject": _STRUCT, "applied": f"*{_STRUCT}", "events": "*Event"},
}


@dataclass(frozen=True)
class Rendered:
    output: Object
    """Empty after any error but a FATAL result."""
    error: str


@cache
def _message(name: str) -> Any:
    file = descriptor_pb2.FileDescriptorProto(
        name="render.proto", syntax="proto3", dependency=[struct_pb2.DESCRIPTOR.name]
    )
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for number, (field, kind) in enumerate(fields.items(), 1):
            added = described.field.add(name=field, number=number)
            added.label = added.LABEL_REPEATED if kind.startswith("*") else added.LABEL_OPTIONAL
            if kind == "string":
                added.type = added.TYPE_STRING
            else:
                added.type, added.type_name = added.TYPE_MESSAGE, f".{kind.removeprefix('*')}"
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(struct_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def encoded(request: Object) -> bytes:
    payload: bytes = json_format.ParseDict(request, _message("Request")()).SerializeToString()
    return payload


def run_render(payload: bytes) -> subprocess.CompletedProcess[bytes]:
    argv = [str(CROSSPLANE.folder / "crossplane"), "internal", "render"]
    return subprocess.run(argv, input=payload, capture_output=True, timeout=180)


def render(request: Object) -> Rendered:
    done = run_render(encoded(request))
    response = json_format.MessageToDict(_message("Response").FromString(done.stdout))
    return Rendered(
        response.get("composite") or response.get("operation", {}), done.stderr.decode() if done.returncode else ""
    )
