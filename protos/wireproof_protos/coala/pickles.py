"""Reads pickles as inert data.

A pickle is a program, and `pickle.Unpickler` runs it. This stack machine does not: a global is only
a name, and a call is a node that records what would have been called. Nothing is imported, called
or looked up, so a user's own classes need no allow-list.

The memo lets a small pickle describe cycles and exponential sharing. Whoever walks a result must
bound the walk, and must never compare, hash or print a container from it.
"""

import pickletools
from dataclasses import dataclass, field
from typing import IO, Any, cast

MAX_OPCODES = 1_000_000
MAX_GLOBAL_LENGTH = 255
"""Of its module and of its name. Whoever joins or prints them makes a copy for each use."""


class Unreadable(ValueError):
    """The bytes are not the payload that they should be. The message says why."""


@dataclass(frozen=True, slots=True)
class Global:
    module: str
    name: str

    def __post_init__(self) -> None:
        if max(len(self.module), len(self.name)) > MAX_GLOBAL_LENGTH:
            raise Unreadable(f"a class or function has a name longer than the limit of {MAX_GLOBAL_LENGTH} characters")

    def __str__(self) -> str:
        return f"{self.module}.{self.name}"


@dataclass(eq=False, repr=False, slots=True)
class Built:
    """What an unpickler would get by calling `maker`."""

    maker: Global
    arguments: tuple[Any, ...] = ()
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)
    elements: list[Any] = field(default_factory=list)
    new: bool = False
    """Made by `__new__`, as instances of ordinary classes are."""


@dataclass(eq=False, repr=False, slots=True)
class Persistent:
    id: Any


@dataclass(eq=False, repr=False, slots=True)
class Members:
    """A set. Its members stay unhashed, since hashing what a peer chose can take for ever."""

    elements: list[Any] = field(default_factory=list)


@dataclass(eq=False, repr=False, slots=True)
class Key:
    """A dict key other than a string, unhashed for the same reason."""

    value: Any


@dataclass(eq=False, repr=False, slots=True)
class Span:
    """A byte string, left where it lies."""

    data: memoryview
    offset: int = 0


def read_pickle(data: bytes) -> Any:
    return PickleStream(Span(memoryview(data))).next_pickle()


def brief(value: Any) -> str:
    """Names any value from a pickle without walking it."""
    if isinstance(value, Built):
        return f"{value.maker.module[:80]}.{value.maker.name[:80]}"
    return "bytes" if isinstance(value, Span) else type(value).__name__


class PickleStream:
    """Pickles that lie back to back in a span, under one limit of opcodes."""

    def __init__(self, span: Span, max_opcodes: int = MAX_OPCODES) -> None:
        self._span = span
        self._max_opcodes = max_opcodes
        self._opcodes = 0
        self.position = 0

    def next_pickle(self) -> Any:
        machine = _Machine()
        while True:
            start = self._span.offset + self.position
            name, argument = self._next_opcode()
            try:
                if name == "STOP":
                    return machine.stack.pop()
                machine.step(name, argument)
            except (IndexError, KeyError, TypeError):
                raise Unreadable(f"not a valid pickle: {name} at byte {start} lacks what it works on") from None

    def take(self, count: int) -> Span:
        start, end = self.position, self.position + count
        if end > len(self._span.data):
            raise Unreadable("not a whole pickle: the data ends too early")
        self.position = end
        return Span(self._span.data[start:end], self._span.offset + start)

    def read(self, count: int) -> bytes:
        """All that the argument readers of pickletools need of a file."""
        return bytes(self.take(count).data)

    def _next_opcode(self) -> tuple[str, Any]:
        self._opcodes += 1
        if self._opcodes > self._max_opcodes:
            raise Unreadable(f"a pickle has more than the limit of {self._max_opcodes:,} opcodes")
        start = self._span.offset + self.position
        code = self.read(1).decode("latin-1")
        opcode = _OPCODES.get(code)
        if opcode is None:
            raise Unreadable(f"not a pickle: byte {start} is {ord(code):#04x}, which is no opcode")
        if opcode.name not in _ALLOWED:
            raise Unreadable(f"not a binary pickle of the expected kind: byte {start} is the opcode {opcode.name}")
        if opcode.name in _LENGTH_BYTES:
            return "BYTES", self.take(int.from_bytes(self.read(_LENGTH_BYTES[opcode.name]), "little"))
        try:
            if opcode.name == "GLOBAL":
                return "GLOBAL", Global(self._line(), self._line())
            argument = opcode.arg.reader(cast(IO[bytes], self)) if opcode.arg else None
            if isinstance(argument, str):
                # A file name can hold lone surrogates, which no message or report could.
                argument = argument.encode(errors="backslashreplace").decode()
            return opcode.name, argument
        except Unreadable:
            raise
        except ValueError:
            raise Unreadable(f"not a valid pickle: {opcode.name} at byte {start} has a bad argument") from None

    def _line(self) -> str:
        ahead = bytes(self._span.data[self.position : self.position + _MAX_LINE])
        return self.read(ahead.index(b"\n") + 1)[:-1].decode()


_MAX_LINE = 1000
_OPCODES = {opcode.code: opcode for opcode in pickletools.opcodes}
_LENGTH_BYTES = {"SHORT_BINBYTES": 1, "BINBYTES": 4, "BINBYTES8": 8, "BYTEARRAY8": 8}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTIES = {"EMPTY_DICT": dict, "EMPTY_LIST": list, "EMPTY_SET": Members}
_TUPLE_SIZES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "LONG4", "BINFLOAT", "GLOBAL", "BYTES"),
    *("SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"),
}
_ALLOWED = {
    *(*_LENGTH_BYTES, *_CONSTANTS, *_EMPTIES, *_TUPLE_SIZES, *_LITERALS),
    *("PROTO", "FRAME", "STOP", "MARK", "MEMOIZE", "BINPUT", "LONG_BINPUT", "BINGET", "LONG_BINGET", "TUPLE"),
    *("APPEND", "APPENDS", "ADDITEMS", "SETITEM", "SETITEMS", "STACK_GLOBAL", "REDUCE", "NEWOBJ", "BUILD", "BINPERSID"),
    *("FROZENSET", "NEWOBJ_EX", "POP", "POP_MARK"),
}


class _Machine:
    """A step raises IndexError, KeyError or TypeError when the stack does not hold what the opcode needs."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        if name in _LITERALS:
            self.stack.append(argument)
        elif name == "MEMOIZE":
            self._memo[len(self._memo)] = self.stack[-1]
        elif name in ("BINPUT", "LONG_BINPUT"):
            self._memo[argument] = self.stack[-1]
        elif name in ("BINGET", "LONG_BINGET"):
            self.stack.append(self._memo[argument])
        elif name in _CONSTANTS:
            self.stack.append(_CONSTANTS[name])
        elif name in _EMPTIES:
            self.stack.append(_EMPTIES[name]())
        else:
            self._combine(name)

    def _combine(self, name: str) -> None:
        match name:
            case "MARK":
                self._below_marks.append(self.stack)
                self.stack = []
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                values = self._pop(_TUPLE_SIZES.get(name))
                self.stack.append(tuple(values))
            case "FROZENSET":
                members = Members(self._pop(None))
                self.stack.append(members)
            case "POP" | "POP_MARK":
                self._pop(1 if name == "POP" else None)
            case "APPEND" | "APPENDS" | "ADDITEMS":
                values = self._pop(1 if name == "APPEND" else None)
                top = self.stack[-1]
                (top.elements if isinstance(top, Built | Members) else _of(list, top)).extend(values)
            case "SETITEM" | "SETITEMS":
                values = self._pop(2 if name == "SETITEM" else None)
                top = self.stack[-1]
                items = top.items if isinstance(top, Built) else _of(dict, top)
                for position in range(0, len(values), 2):
                    items[_key(values[position])] = values[position + 1]
            case "STACK_GLOBAL":
                module, member = self._pop(2)
                self.stack.append(Global(_of(str, module), _of(str, member)))
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                maker, arguments, *_keywords = self._pop(3 if name == "NEWOBJ_EX" else 2)
                # A callable that is itself the result of a call, such as a bound method, has no name.
                named = Global("", "<computed>") if isinstance(maker, Built) else _of(Global, maker)
                self.stack.append(Built(named, _of(tuple, arguments), new=name != "REDUCE"))
            case "BUILD":
                state = self.stack.pop()
                _of(Built, self.stack[-1]).state = state
            case "BINPERSID":
                self.stack.append(Persistent(self.stack.pop()))

    def _pop(self, count: int | None) -> list[Any]:
        """The top `count` values, or all since the last mark."""
        if count is None:
            values, self.stack = self.stack, self._below_marks.pop()
            return values
        return [self.stack.pop() for _ in range(count)][::-1]


def _key(value: Any) -> str | Key:
    return value if isinstance(value, str) and len(value) <= _MAX_LINE else Key(value)


def _of(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value
