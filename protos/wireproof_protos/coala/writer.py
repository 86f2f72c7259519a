"""Writes pickles that torch loads as real modules, opcode by opcode."""

import pickletools
import struct
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from wireproof_protos.coala.models import ORDERED_DICT, Module
from wireproof_protos.coala.pickles import Built, Global, Persistent
from wireproof_protos.coala.tensors import (
    LOAD_STORAGE,
    REBUILD_PARAMETER,
    REBUILD_TENSOR,
    STORAGE_MAGIC,
    STORAGE_TYPES,
    STORAGE_VERSION,
    Array,
)

LINEAR_KIND = "torch.nn.modules.linear.Linear"
SEQUENTIAL_KIND = "torch.nn.modules.container.Sequential"
FLATTEN = Module("torch.nn.modules.flatten.Flatten", attributes={"start_dim": 1, "end_dim": -1})
RELU = Module("torch.nn.modules.activation.ReLU", attributes={"inplace": False})
TANH = Module("torch.nn.modules.activation.Tanh")
SIGMOID = Module("torch.nn.modules.activation.Sigmoid")

# torch fills in the hook tables that it added later, but cannot run a module without these.
_HOOK_TABLES = (
    *("_backward_hooks", "_forward_hooks", "_forward_pre_hooks"),
    *("_state_dict_hooks", "_load_state_dict_pre_hooks"),
)
_OP = {opcode.name: opcode.code.encode("latin-1") for opcode in pickletools.opcodes}
_STORAGE_NAMES = {dtype: name for name, dtype in STORAGE_TYPES.items() if name != "BFloat16"}


def linear(weight: Array, bias: Array | None = None, buffers: Mapping[str, Array] | None = None) -> Module:
    """`weight` has a row for each output."""
    outputs, inputs = weight.shape
    attributes = {"in_features": inputs, "out_features": outputs}
    return Module(LINEAR_KIND, {"weight": weight, "bias": bias}, buffers or {}, attributes=attributes)


def sequential(*modules: Module) -> Module:
    return Module(SEQUENTIAL_KIND, children={str(position): module for position, module in enumerate(modules)})


def write_model(module: Module, protocol: int = 3, *, ordered: bool = False) -> bytes:
    """With `ordered` the tables are OrderedDicts, as older versions of torch have them."""
    return write_pickle(_module(module, ordered), protocol)


def write_pickle(value: Any, protocol: int = 3) -> bytes:
    """Plain values and the inert nodes of `pickles`, without sharing."""
    body = b"".join([*_opcodes(value, protocol), _OP["STOP"]])
    frame = _OP["FRAME"] + struct.pack("<Q", len(body)) if protocol >= 4 else b""
    return _OP["PROTO"] + bytes([protocol]) + frame + body


def tensor_node(values: Array) -> Built:
    values = np.asarray(values)
    storage = Global("torch", f"{_STORAGE_NAMES[values.dtype]}Storage")
    machine = {
        "protocol_version": STORAGE_VERSION,
        "little_endian": True,
        "type_sizes": {"short": 2, "int": 4, "long": 4},
    }
    header = (STORAGE_MAGIC, STORAGE_VERSION, machine, Persistent(("storage", storage, "0", "cpu", values.size, None)))
    parts = [write_pickle(part, protocol=2) for part in (*header, ["0"])]
    blob = b"".join([*parts, struct.pack("<q", values.size), values.tobytes()])
    strides = tuple(int(np.prod(values.shape[axis + 1 :])) for axis in range(values.ndim))
    return Built(REBUILD_TENSOR, (Built(LOAD_STORAGE, (blob,)), 0, values.shape, strides, False, Built(ORDERED_DICT)))


def _module(module: Module, ordered: bool) -> Built:
    tables: dict[str, dict[str, Built | None]] = {
        "_parameters": {name: _parameter(values) for name, values in module.parameters.items()},
        "_buffers": {name: None if values is None else tensor_node(values) for name, values in module.buffers.items()},
        "_modules": {name: _module(child, ordered) for name, child in module.children.items()},
    }
    state = {
        "training": True,
        **{name: Built(ORDERED_DICT, items=table) if ordered else table for name, table in tables.items()},
        **{name: Built(ORDERED_DICT) for name in _HOOK_TABLES},
        **module.attributes,
    }
    package, _, name = module.kind.rpartition(".")
    return Built(Global(package, name), state=state, new=True)


def _parameter(values: Array | None) -> Built | None:
    if values is None:
        return None
    return Built(REBUILD_PARAMETER, (tensor_node(values), values.dtype.kind == "f", Built(ORDERED_DICT)))


def _opcodes(value: Any, protocol: int) -> Iterator[bytes]:
    def each(*values: Any) -> Iterator[bytes]:
        for inner in values:
            yield from _opcodes(inner, protocol)

    def set_items(items: Mapping[Any, Any]) -> list[bytes]:
        pairs = (part for pair in items.items() for part in pair)
        return [_OP["MARK"], *each(*pairs), _OP["SETITEMS"]] if items else []

    match value:
        case Built():
            yield from (*each(value.maker, value.arguments), _OP["NEWOBJ"] if value.new else _OP["REDUCE"])
            yield from set_items(value.items)
            if value.state is not None:
                yield from (*each(value.state), _OP["BUILD"])
        case Global(module, name) if protocol >= 4:
            yield from (*each(module, name), _OP["STACK_GLOBAL"])
        case Global(module, name):
            yield _OP["GLOBAL"] + f"{module}\n{name}\n".encode()
        case Persistent():
            yield from (*each(value.id), _OP["BINPERSID"])
        case tuple():
            yield from (_OP["MARK"], *each(*value), _OP["TUPLE"])
        case list():
            yield from (_OP["EMPTY_LIST"], _OP["MARK"], *each(*value), _OP["APPENDS"])
        case dict():
            yield from (_OP["EMPTY_DICT"], *set_items(value))
        case bytes():
            yield from (_OP["BINBYTES"], struct.pack("<I", len(value)), value)
        case _:
            yield _scalar(value, protocol)


def _scalar(value: Any, protocol: int) -> bytes:
    match value:
        case None:
            return _OP["NONE"]
        case bool():
            return _OP["NEWTRUE"] if value else _OP["NEWFALSE"]
        case int() if -(2**31) <= value < 2**31:
            return _OP["BININT"] + struct.pack("<i", value)
        case int():
            length = value.bit_length() // 8 + 1
            return _OP["LONG1"] + bytes([length]) + value.to_bytes(length, "little", signed=True)
        case float():
            return _OP["BINFLOAT"] + struct.pack(">d", value)
        case str():
            text = value.encode()
            if protocol >= 4 and len(text) < 256:
                return _OP["SHORT_BINUNICODE"] + bytes([len(text)]) + text
            return _OP["BINUNICODE"] + struct.pack("<I", len(text)) + text
    raise TypeError(f"cannot write a {type(value).__name__}")
