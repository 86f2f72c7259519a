"""Where a torch tensor's elements lie in a pickle, and what they are."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wireproof_protos.coala.pickles import Built, Global, Persistent, PickleStream, Span, Unreadable, brief

Array = NDArray[Any]

REBUILD_PARAMETER = Global("torch._utils", "_rebuild_parameter")
REBUILD_PARAMETER_WITH_STATE = Global("torch._utils", "_rebuild_parameter_with_state")
REBUILD_TENSOR = Global("torch._utils", "_rebuild_tensor_v2")
REBUILD_FROM_TYPE = Global("torch._tensor", "_rebuild_from_type_v2")
"""For a subclass, and for a tensor with attributes, such as an nn.Buffer."""
LOAD_STORAGE = Global("torch.storage", "_load_from_bytes")
STORAGE_MAGIC = 0x1950A86A20F9469CFC6C
STORAGE_VERSION = 1001
STORAGE_TYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(code)
    for name, code in [
        *(("Float", "<f4"), ("Double", "<f8"), ("Half", "<f2"), ("Long", "<i8"), ("Int", "<i4")),
        *(("Short", "<i2"), ("Char", "i1"), ("Byte", "u1"), ("Bool", "?")),
        ("BFloat16", "<u2"),  # numpy lacks it. It is the upper half of a float32.
    ]
}
MAX_DIMENSIONS = 16
MAX_EXTENT = 2**31
_MAX_HEADER_OPCODES, _MAX_HEADER_BYTES = 200, 4096
"""A shared storage is read again for each tensor, so its header has to be cheap."""


@dataclass(frozen=True, slots=True)
class Placement:
    """Offset and strides are in bytes of the whole pickle."""

    storage_type: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self, pickle: bytes) -> Array:
        values = self._view(pickle)
        if self.storage_type == "BFloat16":
            widened = values.astype(np.uint32)
            widened <<= 16
            values = widened.view(np.float32)
            values.flags.writeable = False
        return values

    def write(self, pickle: memoryview, values: ArrayLike) -> None:
        if np.shape(values) != self.shape:
            raise ValueError(f"values of shape {np.shape(values)} do not fit a tensor of shape {self.shape}")
        if self.storage_type == "BFloat16":
            bits = np.asarray(values, np.float32).view(np.uint32).astype(np.uint64)
            values = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16  # To nearest, ties to even.
        np.copyto(self._view(pickle), values, casting="unsafe")

    def _view(self, pickle: bytes | memoryview) -> Array:
        return np.ndarray(self.shape, STORAGE_TYPES[self.storage_type], pickle, self.offset, self.strides)


def unwrapped(node: Any) -> tuple[Any, bool]:
    """The plain tensor within a parameter or a subclass, and whether it is a parameter that needs no gradient."""
    frozen = False
    match node:
        case Built(maker, (tensor, needs_gradient, *_)) if maker in (REBUILD_PARAMETER, REBUILD_PARAMETER_WITH_STATE):
            node, frozen = tensor, needs_gradient is False
    match node:
        case Built(maker, (Global() as rebuild, _, tuple(arguments), state)) if maker == REBUILD_FROM_TYPE:
            node = Built(rebuild, arguments)
            if isinstance(state, dict) and state.get("_is_param") is True and len(arguments) > 4:
                frozen = arguments[4] is False
    return node, frozen


def place_tensor(node: Any) -> Placement:
    if not (isinstance(node, Built) and node.maker == REBUILD_TENSOR and len(node.arguments) >= 4):
        raise Unreadable(f"expected a tensor made by {REBUILD_TENSOR}, found {brief(node)}")
    storage, offset, shape, strides = node.arguments[:4]
    if not (_are_counts((offset,)) and _are_counts(shape) and _are_counts(strides) and len(shape) == len(strides)):
        raise Unreadable(
            f"its offset, shape and strides must be whole numbers from 0 up, in at most {MAX_DIMENSIONS} dimensions"
        )
    if math.prod(filter(None, shape)) >= MAX_EXTENT:
        raise Unreadable(f"its shape {shape} is larger than any message")
    storage_type, elements = _storage(storage)
    width = STORAGE_TYPES[storage_type].itemsize
    if 0 in shape:
        return Placement(storage_type, elements.offset, shape, (0,) * len(shape))
    last = offset + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    if last >= (count := len(elements.data) // width):
        raise Unreadable(f"it reaches element {last} of a storage that has {count}")
    return Placement(storage_type, elements.offset + offset * width, shape, tuple(s * width for s in strides))


def _are_counts(values: Any) -> bool:
    if not (isinstance(values, tuple) and len(values) <= MAX_DIMENSIONS):
        return False
    return all(type(value) is int and 0 <= value < MAX_EXTENT for value in values)


def _storage(node: Any) -> tuple[str, Span]:
    """The type and the raw elements of a storage in torch's legacy format: five pickles, a count, the data."""
    match node:
        case Built(maker, (Span() as blob,)) if maker == LOAD_STORAGE:
            stream = PickleStream(Span(blob.data[:_MAX_HEADER_BYTES], blob.offset), _MAX_HEADER_OPCODES)
        case Built(maker, (Built(Global("_codecs", "encode")),)) if maker == LOAD_STORAGE:
            raise Unreadable("it is in pickle protocol 2, which holds elements as text; 3 or later is needed")
        case _:
            raise Unreadable(f"expected a storage made from bytes by {LOAD_STORAGE}, found {brief(node)}")
    match [stream.next_pickle() for _ in range(5)]:
        case [
            int(magic),
            int(version),
            {"little_endian": True},
            Persistent(("storage", Global("torch", kind), str(key), str(), int(count), None)),
            [str(listed)],
        ] if (magic, version, listed) == (STORAGE_MAGIC, STORAGE_VERSION, key):
            storage_type = kind.removesuffix("Storage")
        case _:
            raise Unreadable("its storage does not begin with the five header pickles of torch's little-endian format")
    if storage_type not in STORAGE_TYPES or storage_type == kind:
        raise Unreadable(f"torch.{kind[:80]} is not a storage of real numbers, integers or bools")
    if int.from_bytes(stream.read(8), "little") != count:
        raise Unreadable("its storage gives two different element counts")
    whole = PickleStream(blob)
    whole.take(stream.position)
    return storage_type, whole.take(count * STORAGE_TYPES[storage_type].itemsize)
