"""The compiled descriptors against the field tables, in both directions."""

import csv
from importlib import resources
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet

TABLES = sorted((Path(__file__).parents[3] / "shared" / "spec").glob("*.fields.tsv"))

# Go does not validate UTF-8 and Python does, so these are bytes here. The wire form is the same.
BINARY_STRINGS = {("rpcpb.Response", "error"), ("rpcpb.ResourceHeartbeatReq", "groupKey")}
# The tables end before Nomad's Reserve and Stats. The real agent reads and writes these in the interop tests.
UNTABLED = {
    *("Reserve", "ReserveRequest", "ReserveResponse", "ContainerReservation", "Mount", "DeviceSpec"),
    *("Stats", "StatsRequest", "StatsResponse", "DeviceGroupStats", "DeviceStats"),
    *("StatObject", "StatValue", "RecoverableError"),
}


def type_of(field):
    return field.type_name[1:] or Field.Type.Name(field.type).removeprefix("TYPE_").lower()


def enum_rows(scope, enums):
    for enum in enums:
        for value in enum.value:
            yield "enum", f"{scope}.{enum.name}", value.name, str(value.number), "", "", False


def message_rows(scope, messages):
    for message in messages:
        name = f"{scope}.{message.name}"
        maps = {f"{name}.{n.name}": n for n in message.nested_type if n.options.map_entry}
        yield from message_rows(name, [n for n in message.nested_type if not n.options.map_entry])
        yield from enum_rows(name, message.enum_type)
        if not message.field:
            yield "message", name, "", "", "", "", False
        for field in message.field:
            kind, label = type_of(field), ""
            if kind in maps:
                kind = "map<{},{}>".format(*map(type_of, maps[kind].field))
            elif field.proto3_optional:
                label = "optional"
            elif field.HasField("oneof_index"):
                label = f"oneof:{message.oneof_decl[field.oneof_index].name}"
            elif field.label == Field.LABEL_REPEATED:
                label = "repeated"
            yield "field", name, field.name, str(field.number), kind, label, field.options.deprecated


def compiled_rows():
    compiled = resources.files("wireproof_protos.pb").joinpath("descriptors.binpb").read_bytes()
    for file in FileDescriptorSet.FromString(compiled).file:
        yield from message_rows(file.package, file.message_type)
        yield from enum_rows(file.package, file.enum_type)
        for service in file.service:
            for rpc in service.method:
                label = {(False, False): "", (False, True): "server-stream", (True, True): "bidi"}[
                    rpc.client_streaming, rpc.server_streaming
                ]
                types = f"{rpc.input_type[1:]}->{rpc.output_type[1:]}"
                yield "rpc", f"{file.package}.{service.name}", rpc.name, "", types, label, False


def is_untabled(kind, parent, name, *_):
    return parent.startswith("hashicorp.") and (name if kind == "rpc" else parent.rpartition(".")[2]) in UNTABLED


def table_rows(table):
    with table.open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            kind = "bytes" if (row["parent"], row["name"]) in BINARY_STRINGS else row["type"]
            deprecated = row["note"] == "deprecated"
            yield row["kind"], row["parent"], row["name"], row["number"], kind, row["label"], deprecated


@pytest.mark.skipif(not TABLES, reason="the field tables are not beside this checkout")
def test_every_name_number_type_and_label_matches():
    tabled = {row for table in TABLES for row in table_rows(table)}
    packages = {parent.rpartition(".")[0] for _, parent, *_ in tabled}
    compiled = {row for row in compiled_rows() if row[1].rpartition(".")[0] in packages and not is_untabled(*row)}

    assert len(TABLES) == 4
    assert compiled == tabled
