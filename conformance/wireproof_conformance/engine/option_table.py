"""A suite's options by the names of their flags, for the files that hold options: projects and saved failures."""

import dataclasses
import json
import os
import shlex
import types
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from wireproof_conformance.engine.options import CheckOptions
from wireproof_protos.errors import suggestion


@dataclass(frozen=True)
class Flag:
    name: str
    """Without the dashes."""
    aliases: tuple[str, ...]
    field: str
    metavar: str
    kind: type[Any]
    repeatable: bool
    default: object

    @property
    def is_command(self) -> bool:
        return "COMMAND" in self.metavar or self.metavar == "IMAGE"

    def items(self, options: CheckOptions) -> list[Any]:
        value = getattr(options, self.field)
        return [] if value is None else value if self.repeatable else [value]

    @property
    def names_paths(self) -> bool:
        return self.kind is Path or self.metavar.rpartition("=")[2] == "FILE"

    def path_in(self, item: object) -> str | None:
        """The part of a value that may name a file or a folder."""
        if not self.names_paths:
            return None
        return str(item).partition("=")[2] if "=" in self.metavar else str(item)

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

    def dump(self, options: CheckOptions) -> JsonValue:
        items: list[JsonValue] = [
            item.value if isinstance(item, Enum) else item if isinstance(item, int | float) else str(item)
            for item in self.items(options)
        ]
        return items if self.repeatable else items[0]

    def _parse_one(self, value: object) -> Any:
        if self.is_command and isinstance(value, list) and not any(isinstance(w, dict | list) for w in value):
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


def flags_of(options: type[CheckOptions]) -> Mapping[str, Flag]:
    return _flags_of(typing.cast(Any, options))


@cache
def _flags_of(options: Any) -> Mapping[str, Flag]:
    hints = typing.get_type_hints(options, include_extras=True)
    flags = []
    for field in dataclasses.fields(options):
        kind, parameter = typing.get_args(hints[field.name])[:2]
        if isinstance(kind, types.UnionType) or typing.get_origin(kind) is typing.Union:
            kind = typing.get_args(kind)[0]
        repeatable = typing.get_origin(kind) is list
        name, *aliases = [each[2:] for each in parameter.param_decls or () if each.startswith("--")] or [field.name]
        kind = typing.get_args(kind)[0] if repeatable else kind
        flags.append(Flag(name, tuple(aliases), field.name, parameter.metavar or "", kind, repeatable, field.default))
    return {flag.name: flag for flag in flags}


def given_flags(options: CheckOptions) -> Iterator[Flag]:
    return (flag for flag in flags_of(type(options)).values() if getattr(options, flag.field) != flag.default)


def input_files(options: CheckOptions) -> dict[Path, list[Path]]:
    """For each path among the suite's inputs: the file itself, or a folder's YAML and JSON files.

    Only a DIR is searched in depth. A pipe is left out, since it can be read only once.
    """
    found = {}
    for flag in given_flags(options):
        named = () if flag.name in flags_of(CheckOptions) else map(flag.path_in, flag.items(options))
        for path in map(Path, filter(None, named)):
            within = sorted(path.glob("**/*" if flag.metavar == "DIR" else "*")) if os.path.isdir(path) else []  # noqa: PTH112
            files = [file for file in within if file.suffix.lower() in (".yaml", ".yml", ".json")] or [path]
            found[path] = [file for file in files if os.path.isfile(file)]  # noqa: PTH113  It never raises.
    return found
