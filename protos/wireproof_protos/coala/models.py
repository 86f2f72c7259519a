"""A pickled `torch.nn.Module` as numpy arrays, without torch and without running the pickle."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from wireproof_protos.coala.dialects import MAX_MESSAGE_BYTES
from wireproof_protos.coala.pickles import Built, Global, Members, Unreadable, brief, read_pickle
from wireproof_protos.coala.tensors import Array, Placement, place_tensor, unwrapped
from wireproof_protos.errors import InputError

ORDERED_DICT = Global("collections", "OrderedDict")

MAX_DEPTH = 64
MAX_NAME_LENGTH = 1000
MAX_VISITS = 200_000
"""Table entries and attributes, counting a shared module each time that it appears."""
MAX_TENSORS = 10_000
FREE_ELEMENTS = 1_000_000
ELEMENTS_PER_BYTE = 4
"""Tied weights and a stride of 0 let a pickle claim more elements than it holds, but only so many more."""

Layout = dict[str, tuple[str, tuple[int, ...]]]
"""The storage type, such as Float, and the shape of each tensor."""


@dataclass(frozen=True, eq=False)
class Module:
    kind: str
    """The class, such as torch.nn.modules.linear.Linear."""
    parameters: Mapping[str, Array | None] = field(default_factory=dict)
    buffers: Mapping[str, Array | None] = field(default_factory=dict)
    children: Mapping[str, "Module"] = field(default_factory=dict)
    attributes: Mapping[str, bool | int | float | str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Model:
    pickle: bytes = field(repr=False)
    root: Module = field(repr=False)
    tensors: dict[str, Array]
    """Parameters and persistent buffers by dotted name, read-only. BFloat16 appears as float32."""
    buffers: frozenset[str]
    frozen: frozenset[str]
    """The parameters that need no gradient."""
    placements: dict[str, Placement] = field(repr=False)

    @property
    def layout(self) -> Layout:
        return {name: (place.storage_type, place.shape) for name, place in self.placements.items()}

    @property
    def aliases(self) -> dict[str, str]:
        """For tied weights: the first name of each tensor that has an earlier one."""
        first: dict[Placement, str] = {}
        return {name: first[place] for name, place in self.placements.items() if first.setdefault(place, name) != name}

    def with_tensors(self, values: Mapping[str, ArrayLike]) -> bytes:
        """The same pickle with these tensors overwritten in place. Whatever else it holds is passed on."""
        copy = io.BytesIO(self.pickle)
        with copy.getbuffer() as buffer:
            for name, value in values.items():
                self.placements[name].write(buffer, value)
        return copy.getvalue()


def read_model(data: bytes) -> Model:
    if not data:
        raise Unreadable("there is no model: the field is empty")
    if data.startswith(b"PK\x03\x04"):
        raise Unreadable("this is a zip archive, as torch.save writes, and not a plain pickle")
    walk = _Walk(data)
    root = walk.module(read_pickle(data), "", 0)
    return Model(data, root, walk.tensors, frozenset(walk.buffers), frozenset(walk.frozen), walk.placements)


def load_model(path: Path) -> Model:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MESSAGE_BYTES + 1)
        if len(data) > MAX_MESSAGE_BYTES:
            raise InputError(f"{path}: larger than the {MAX_MESSAGE_BYTES:,} bytes that a message can hold.")
        return read_model(data)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    except Unreadable as error:
        raise InputError(f"{path}: {error}. Save the whole module with pickle.dump(model, file).") from None


class _Walk:
    def __init__(self, pickle: bytes) -> None:
        self._pickle = pickle
        self._visits = 0
        self._elements_left = min(FREE_ELEMENTS + ELEMENTS_PER_BYTE * len(pickle), MAX_MESSAGE_BYTES)
        self.tensors: dict[str, Array] = {}
        self.placements: dict[str, Placement] = {}
        self.buffers: set[str] = set()
        self.frozen: set[str] = set()

    def module(self, node: Any, prefix: str, depth: int) -> Module:
        if depth > MAX_DEPTH:
            raise Unreadable(f"modules are nested deeper than the limit of {MAX_DEPTH}")
        state = node.state if isinstance(node, Built) else None
        if isinstance(state, tuple) and len(state) == 2:
            state = state[0]  # The other half holds __slots__.
        if not (isinstance(state, dict) and "_parameters" in state):
            where = f"{prefix[:-1]!a:.100}: " if prefix else ""
            raise Unreadable(f"{where}expected a whole torch.nn.Module, found {brief(node)}")
        self._visit(len(state))
        unsaved = self._unsaved_buffers(state.get("_non_persistent_buffers_set"))
        parameters = {key: self._tensor(value, prefix + key) for key, value in self._table(state, "_parameters")}
        buffers = {
            key: self._tensor(value, prefix + key)
            for key, value in self._table(state, "_buffers")
            if key not in unsaved
        }
        self.buffers.update(prefix + key for key, value in buffers.items() if value is not None)
        children = {
            key: self.module(value, _name(f"{prefix}{key}."), depth + 1)
            for key, value in self._table(state, "_modules")
            if value is not None
        }
        attributes = {k: v for k, v in state.items() if isinstance(k, str) and isinstance(v, bool | int | float | str)}
        return Module(str(node.maker), parameters, buffers, children, attributes)

    def _table(self, state: dict[Any, Any], name: str) -> Iterator[tuple[str, Any]]:
        table = state.get(name)
        if isinstance(table, Built) and table.maker == ORDERED_DICT and not table.arguments:
            table = table.items
        if not isinstance(table, dict):
            raise Unreadable(f"a module's {name} must be a dict or an OrderedDict, not {brief(table)}")
        self._visit(len(table))
        for key, value in table.items():
            if not isinstance(key, str):
                raise Unreadable(f"a key of a module's {name} is not a name")
            yield key, value

    def _unsaved_buffers(self, names: Any) -> set[str]:
        match names:
            case Members(elements) | Built(Global("builtins", "set"), (list(elements),)):
                self._visit(len(elements))
                return {name for name in elements if isinstance(name, str) and len(name) <= MAX_NAME_LENGTH}
        return set()

    def _tensor(self, node: Any, name: str) -> Array | None:
        if node is None:
            return None
        if _name(name) in self.placements:
            raise Unreadable(f"two tensors are named {name!a:.100}")
        if len(self.placements) >= MAX_TENSORS:
            raise Unreadable(f"the model has more than the limit of {MAX_TENSORS:,} tensors")
        tensor, frozen = unwrapped(node)
        try:
            placement = self.placements[name] = place_tensor(tensor)
        except Unreadable as error:
            raise Unreadable(f"tensor {name!a:.100}: {error}") from None
        self._elements_left -= placement.size
        if self._elements_left < 0:
            raise Unreadable(f"the tensors claim far more elements than {len(self._pickle):,} bytes can hold")
        if frozen:
            self.frozen.add(name)
        self.tensors[name] = placement.read(self._pickle)
        return self.tensors[name]

    def _visit(self, count: int) -> None:
        self._visits += count
        if self._visits > MAX_VISITS:
            raise Unreadable(f"the model has more than the limit of {MAX_VISITS:,} parts, shared ones included")


def _name(name: str) -> str:
    if len(name) > MAX_NAME_LENGTH:
        raise Unreadable(f"a dotted name is longer than the limit of {MAX_NAME_LENGTH} characters")
    return name
