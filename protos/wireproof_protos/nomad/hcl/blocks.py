"""The content of a `config` block in HCL, as the data that a config in YAML would hold. Its strings stay templates."""

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

from wireproof_protos.errors import InputError
from wireproof_protos.nomad.config import Keys
from wireproof_protos.nomad.hcl.evaluate import FUNCTIONS, evaluate
from wireproof_protos.nomad.hcl.files import HEREDOC, Item
from wireproof_protos.nomad.hcl.syntax import Expression, parse_expression, parse_template
from wireproof_protos.nomad.hcl.values import Invalid, Undecided, Value, to_string
from wireproof_protos.plumbing.documents import Document

_GO_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{3}|.)|\$\{")
_SIMPLE_ESCAPES = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_FLOAT = re.compile(r"-?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][+-]?[0-9]+)?")
_INTEGERS = {r"-?0[xX][0-9a-fA-F]+": 16, r"-?0[0-7]*": 8, r"-?[1-9][0-9]*": 10}


@dataclass(frozen=True)
class HclDocument(Document):
    lines: Mapping[Keys, int] = field(default_factory=dict)

    def _line(self, keys: Sequence[str | int]) -> int | None:
        known = (tuple(keys[:length]) for length in range(len(keys), -1, -1))
        return next((self.lines[start] for start in known if start in self.lines), None)


def agent_config(path: Path, block: Item) -> HclDocument:
    return _Content(path, _value_in_hcl1, version=1).document(block)


def job_config(path: Path, block: Item, file: Sequence[Item]) -> HclDocument:
    """`file` has the variables and locals that the block may use."""
    return _Content(path, _Scope(file).value, version=2).document(block)


class _Content:
    def __init__(self, path: Path, read: Callable[[str], Any], version: int) -> None:
        self._path = path
        self._read = read
        self._version = version
        self._lines: dict[Keys, int] = {}

    def document(self, block: Item) -> HclDocument:
        return HclDocument(self._path, self._of(block, ()), lines=self._lines)

    def _of(self, item: Item, keys: Keys) -> Any:
        self._lines.setdefault(keys, item.line)
        if item.body is not None:
            content = self._body(item.body, (*keys, *item.labels))
            for label in reversed(item.labels):
                content = {label: content}
            return content
        if item.elements is not None:
            return [self._of(element, (*keys, position)) for position, element in enumerate(item.elements)]
        try:
            return self._read(item.source)
        except (Invalid, Undecided) as why:
            advice = "" if isinstance(why, Invalid) else " Write the value out."
            raise InputError(f"{self._path}:{item.line}: {item.name}: {why}.{advice}") from None

    def _body(self, items: Sequence[Item], keys: Keys) -> dict[str, Any]:
        by_name: dict[str, list[Item]] = {}
        for item in items:
            by_name.setdefault(item.name, []).append(item)
        content = {}
        for name, (first, *others) in by_name.items():
            if name == "dynamic" and first.labels and self._version == 2:
                raise InputError(f"{self._path}:{first.line}: dynamic blocks are not evaluated. Write the blocks out.")
            if others and any(item.body is None for item in (first, *others)):
                raise InputError(f"{self._path}:{others[0].line}: {name} is set on line {first.line} too. Keep one.")
            self._lines[*keys, name] = first.line
            repeated = (
                [self._of(item, (*keys, name, position)) for position, item in enumerate(by_name[name])]
                if others
                else None
            )
            content[name] = repeated or self._of(first, (*keys, name))
        return content


def _heredoc(found: re.Match[str]) -> str:
    return textwrap.dedent(found["text"]) if found["indented"] else found["text"]


def _value_in_hcl1(source: str) -> Any:
    if source.startswith('"'):
        return _unquoted(source[1:-1])
    if found := HEREDOC.fullmatch(source):
        if not found["indented"]:
            return found["text"]
        # HCL 1 takes off the indentation of the closing mark, if every line has as much.
        indent, lines = source.rpartition("\n")[2].partition(found["mark"])[0], found["text"].split("\n")[:-1]
        kept = indent * all(line.startswith(indent) for line in lines)
        return "".join(f"{line.removeprefix(kept)}\n" for line in lines)
    if source in ("true", "false"):
        return source == "true"
    if _FLOAT.fullmatch(source):
        return float(source)
    for pattern, base in _INTEGERS.items():
        if re.fullmatch(pattern, source) and len(source) < 30 and -(2**63) <= int(source, base) < 2**63:
            return int(source, base)
    raise Invalid("this is no number, bool or string. A string is written with its quotes")


def _unquoted(text: str) -> str:
    """Go's escapes, which HCL 1 leaves alone within ${ }."""
    result, at = b"", 0
    while found := _GO_ESCAPE.search(text, at):
        result, at, escape = result + text[at : found.start()].encode(), found.end(), found[1]
        if escape is None:
            while text.count("{", found.start(), at) > text.count("}", found.start(), at) and at < len(text):
                at += 1
            result += text[found.start() : at].encode()
        elif escape in _SIMPLE_ESCAPES:
            result += _SIMPLE_ESCAPES[escape].encode()
        else:
            try:
                code = int(escape, 8) if escape[0].isdigit() and len(escape) == 3 else int(escape[1:], 16)
                result += chr(code).encode() if escape[0] in "uU" else bytes([code])
            except (ValueError, OverflowError):
                raise Invalid(f"\\{escape} is no escape. A backslash is written \\\\") from None
    return (result + text[at:].encode()).decode(errors="replace")


class _Scope:
    """A job's variables, by their defaults, and its locals. Any other name is left for the task's environment."""

    def __init__(self, file: Sequence[Item]) -> None:
        self._sources: dict[str, str | None] = {}
        self._open: list[str] = []
        self._values: dict[str, Value] = {}
        for block in file:
            attributes = {item.name: item.source for item in block.body or () if item.body is None}
            if block.name == "variable" and block.labels:
                self._sources[f"var.{block.labels[0]}"] = attributes.get("default")
            elif prefix := {"variables": "var", "locals": "local"}.get(block.name):
                self._sources |= {f"{prefix}.{name}": source for name, source in attributes.items()}

    def value(self, source: str) -> Any:
        return _as_data(self._evaluate(source))

    def _evaluate(self, source: str) -> Value:
        found = HEREDOC.fullmatch(source)
        try:
            return evaluate(self._resolved(parse_template(_heredoc(found)) if found else parse_expression(source)))
        except RecursionError:
            raise Undecided("an expression nested this deeply is not evaluated") from None

    def _resolved(self, expression: Expression, *, in_string: bool = False) -> Expression:
        path = _path_of(expression)
        if path and path[0] in ("var", "local") and len(path) == 2:
            return Expression("constant", self._named(".".join(path)))
        if path and path[0] not in ("var", "local") and (in_string or path[0].isupper()):
            return Expression("constant", f"${{{'.'.join(path)}}}")
        if expression.form == "call" and expression.value not in FUNCTIONS:
            raise Undecided(f"the function {expression.value} is not evaluated")
        parts = tuple(self._resolved(part, in_string=expression.form == "template") for part in expression.parts)
        return Expression(expression.form, expression.value, parts)

    def _named(self, name: str) -> Value:
        if name not in self._values:
            if (source := self._sources.get(name)) is None:
                raise Undecided(
                    f"{name} {'has no default' if name in self._sources else 'is not declared in this file'}"
                )
            if name in self._open:
                raise Invalid(f"{name} is made of itself")
            self._open.append(name)
            self._values[name] = self._evaluate(source)
            self._open.pop()
        return self._values[name]


def _path_of(expression: Expression) -> list[str] | None:
    if expression.form == "name":
        return [str(expression.value)]
    if expression.form == "index" and isinstance(key := expression.parts[1].value, str):
        start = _path_of(expression.parts[0]) if expression.parts[1].form == "constant" else None
        return start and [*start, key]
    return None


def _as_data(value: Value) -> Any:
    if isinstance(value, dict):
        return {to_string(key): _as_data(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_data, value))
    if isinstance(value, Fraction):
        return int(value) if value.denominator == 1 else float(value)
    return value
