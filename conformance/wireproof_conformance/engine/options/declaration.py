"""How an option is declared: once, as a typed field. Commands, project files and replays all read it from there."""

import dataclasses
import json
import shlex
import types
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from wireproof_protos.errors import suggestion


class Scope(Enum):
    """The narrowest part of a project that may set it."""

    RUN = auto()
    TARGET = auto()
    CASE = auto()


class Use(Enum):
    DATA = auto()
    """It only says what to send. It is the one kind that a stranger's saved failure may set."""
    REACH = auto()
    """It opens or reaches something: an address, a port, or a file that names one."""
    COMMAND = auto()
    """It is run."""
    GATE = auto()
    """It says what to judge or where to report, and is no part of a saved failure."""


@dataclass(frozen=True)
class Declaration:
    flag: str
    metavar: str
    help: str
    panel: str | None
    aliases: tuple[str, ...]
    scope: Scope
    use: Use | None
    path: bool
    public: bool


def option(
    flag: str,
    metavar: str | None,
    help: str,
    panel: str | None = None,
    *aliases: str,
    scope: Scope = Scope.CASE,
    use: Use | None = None,
    path: bool = False,
    public: bool = False,
) -> Declaration:
    """The annotation of a field of an options class. A `flag` without dashes is the positional argument.

    use: by default DATA. But text can be anything, so a replay trusts it with nothing until this says what it is.
    path: for text that may name a file, also after KEY=. A Path always does.
    public: its files hold no secrets, and may be too many to search for some.
    """
    return Declaration(flag, metavar or "", help, panel, aliases, scope, use, path, public)


@dataclass(frozen=True)
class Flag(Declaration):
    """A declaration with what its field says."""

    field: str
    hint: Any
    kind: type[Any]
    repeatable: bool
    default: object

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--")

    @property
    def names(self) -> list[str]:
        return [self.name, *(alias[2:] for alias in self.aliases if alias.startswith("--"))]

    @property
    def may_be_a_command(self) -> bool:
        return self.use in (Use.COMMAND, None)

    def items(self, options: object) -> list[Any]:
        value = getattr(options, self.field)
        return [] if value is None else value if self.repeatable else [value]

    def path_in(self, item: object) -> str | None:
        """The part of a value that may name a file or a folder."""
        if not self.path:
            return None
        return str(item).partition("=")[2] if "=" in self.metavar else str(item)

    def words(self, value: Any) -> Iterator[str]:
        """As it is written in a command."""
        if value is True:
            yield self.flag
            return
        for item in map(str, value if self.repeatable else [value]):
            if self.flag == self.name:
                yield item
            else:
                yield from [f"{self.flag}={item}"] if item.startswith("-") else [self.flag, item]

    def parse(self, value: object) -> Any:
        """From JSON data, in which null stands for the default. Raises ValueError with a sentence for the user."""
        if value is None or (self.repeatable and value in ([], {})):
            return self.default
        if not self.repeatable:
            return self._parse_one(value)
        if isinstance(value, dict) and "=" in self.metavar:
            spell = json.dumps if self.metavar == "KEY=VALUE" else self._parse_one
            return [f"{key}={spell(item)}" for key, item in value.items()]
        return [self._parse_one(item) for item in (value if isinstance(value, list) else [value])]

    def dump(self, options: object) -> JsonValue:
        items: list[JsonValue] = [
            item.value if isinstance(item, Enum) else item if isinstance(item, int | float) else str(item)
            for item in self.items(options)
        ]
        return items if self.repeatable else items[0]

    def _parse_one(self, value: Any) -> Any:
        is_words = isinstance(value, list) and not any(isinstance(word, dict | list) for word in value)
        if is_words and self.may_be_a_command and not self.repeatable:
            return shlex.join(word if isinstance(word, str) else json.dumps(word) for word in value)
        if self.kind is bool:
            if not isinstance(value, bool):
                raise ValueError(f"expected true or false, found {_found(value)}.")
            return value
        if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "" or "\0" in str(value):
            hint = " Put a value with { in quotes." if "{" in repr(value) else ""
            raise ValueError(f"expected {'a' if self.repeatable else 'one'} value, found {_found(value)}.{hint}")
        text = str(value)
        if issubclass(self.kind, Enum):
            choices = {str(member.value).lower(): member for member in self.kind}
            if text.lower() not in choices:
                raise ValueError(f"expected {' or '.join(choices)}, found {_found(value)}.{suggestion(text, choices)}")
            return choices[text.lower()]
        try:
            return self.kind(text)
        except ValueError:
            raise ValueError(f"expected a {'whole ' * (self.kind is int)}number, found {_found(value)}.") from None


def _found(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return f"{json.dumps(value, ensure_ascii=False):.60}"


def flags_of(options: type[Any]) -> Mapping[str, Flag]:
    return _flags_of(typing.cast(Any, options))


@cache
def _flags_of(options: Any) -> Mapping[str, Flag]:
    hints = typing.get_type_hints(options, include_extras=True)
    flags = []
    for field in dataclasses.fields(options):
        if field.name in getattr(options, "without", ()):
            continue
        hint, declared = typing.get_args(hints[field.name])[:2]
        optional = isinstance(hint, types.UnionType) or typing.get_origin(hint) is typing.Union
        kind = typing.get_args(hint)[0] if optional else hint
        repeatable = typing.get_origin(kind) is list
        kind = typing.get_args(kind)[0] if repeatable else kind
        implied = {"use": declared.use or (None if kind is str else Use.DATA), "path": declared.path or kind is Path}
        typed = {"field": field.name, "hint": hint, "kind": kind, "repeatable": repeatable, "default": field.default}
        flags.append(Flag(**vars(declared) | implied | typed))
    return {flag.name: flag for flag in flags}


def given_flags(options: object) -> Iterator[Flag]:
    return (flag for flag in flags_of(type(options)).values() if getattr(options, flag.field) != flag.default)


def command_line(suite: str, options: object) -> str:
    """The command that these options stand for."""
    words = [word for flag in given_flags(options) for word in flag.words(getattr(options, flag.field))]
    return shlex.join(["wireproof", "check", suite, *words])
