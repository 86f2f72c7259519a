"""Takes a file of HCL apart into its blocks and attributes. An agent's files are HCL 1, and jobs are HCL 2.

Values stay source text, so that nothing outside the one block that is wanted has to be understood. No Python library
will do: python-hcl2 rejects HCL 1 that agents take, and pyhcl merges repeated blocks and leaves escapes in strings.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import MAX_DEPTH, MAX_FILE_BYTES

_COMMENT = r"(?:#|//)[^\n]*|/\*.*?\*/"
_BLANKS = re.compile(rf"(?:[ \t\n]|{_COMMENT})*", re.DOTALL)
_INLINE_BLANKS = re.compile(rf"(?:[ \t]|{_COMMENT})*", re.DOTALL)
_NAMES = {1: re.compile(r"[^\W\d][\w.-]*"), 2: re.compile(r"[^\W\d][\w-]*")}
_WORD = re.compile(r"[\w.+-]+")
HEREDOC = re.compile(
    r"<<(?P<indented>-?)(?P<mark>[\w-]+)\n(?P<text>.*?)^[ \t]*(?P=mark)[ \t]*$", re.DOTALL | re.MULTILINE
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Item:
    name: str
    line: int
    labels: tuple[str, ...] = ()
    body: "Sequence[Item] | None" = None
    """Of a block. In HCL 1, an object is one too."""
    elements: "Sequence[Item] | None" = None
    """Of a list in HCL 1."""
    source: str = ""
    """Of any other value."""


def read_items(path: Path, *, version: Literal[1, 2]) -> Sequence[Item]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not text in UTF-8 or UTF-16: {error.reason}. Save it as UTF-8.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    items = _Reader(path, re.sub(r"\r\n?", "\n", text), version).body("", 0)
    if not items:
        raise InputError(f"{path}: it holds nothing. For an empty block, write `config {{}}`.")
    return items


class _Reader:
    def __init__(self, path: Path, text: str, version: int) -> None:
        self._path = path
        self._text = text
        self._version = version
        self._at = 0
        self._counted = (0, 1)

    def body(self, closer: str, depth: int) -> list[Item]:
        """Up to and including `closer`, or to the end of the file."""
        items, opened = [], self._line
        while self._peek(_BLANKS) != closer:
            if not self._peek(_BLANKS):
                raise self._error(f"the block that opens on line {opened} is never closed")
            items.append(self._item(depth))
            if self._version == 1 and self._peek(_BLANKS) == ",":
                self._at += 1
        self._at += len(closer)
        return items

    def _item(self, depth: int) -> Item:
        line, words = self._line, list[str]()
        while (next_ := self._peek(_BLANKS if self._version == 1 else _INLINE_BLANKS)) not in ("=", "{") or not words:
            words.append(self._name(quoted=next_ == '"' and (self._version == 1 or bool(words)), first=not words))
        name, *labels = words
        if next_ == "{":
            return Item(name, line, tuple(labels), self._nested(depth))
        if labels:
            raise self._error(f"{name} has a label, so it is a block and takes no =")
        self._at += 1
        return self._value(name, depth) if self._version == 1 else Item(name, line, source=self._expression(depth))

    def _name(self, *, quoted: bool, first: bool) -> str:
        start = self._at
        if quoted:
            self._string(0)
            try:
                return str(json.loads(self._text[start : self._at]))
            except ValueError:
                raise self._error("this name has an escape that is not read") from None
        if not (found := _NAMES[self._version].match(self._text, start)):
            raise self._unexpected("a name" if first else "= or {")
        self._at = found.end()
        return found[0]

    def _nested(self, depth: int) -> list[Item]:
        self._require_depth(depth)
        self._at += 1
        return self.body("}", depth + 1)

    def _value(self, name: str, depth: int) -> Item:
        next_, line, start = self._peek(_BLANKS), self._line, self._at
        if next_ == "{":
            return Item(name, line, body=self._nested(depth))
        if next_ == "[":
            return Item(name, line, elements=self._elements(name, depth))
        if next_ == '"':
            self._string(depth)
        elif found := HEREDOC.match(self._text, start) or _WORD.match(self._text, start):
            self._at = found.end()
        else:
            raise self._unexpected("a value")
        return Item(name, line, source=self._text[start : self._at])

    def _elements(self, name: str, depth: int) -> list[Item]:
        self._require_depth(depth)
        self._at += 1
        elements = []
        while self._peek(_BLANKS) != "]":
            elements.append(self._value(name, depth + 1))
            if self._peek(_BLANKS) not in (",", "]"):
                raise self._unexpected(", or ]")
            self._at += self._text[self._at] == ","
        self._at += 1
        return elements

    def _expression(self, depth: int) -> str:
        self._peek(_INLINE_BLANKS)
        start = end = self._at
        while self._peek(_INLINE_BLANKS) not in ("\n", "}", ""):
            if self._text[self._at] in ",)]":
                raise self._unexpected("the end of the line")
            self._term(depth)
            end = self._at
        if start == end:
            raise self._unexpected("a value")
        return self._text[start:end]

    def _term(self, depth: int) -> None:
        """Passes over a string, a heredoc, brackets with all that is in them, or one character."""
        if (next_ := self._text[self._at]) == '"':
            self._string(depth)
        elif next_ in _CLOSERS:
            self._enclosed(depth)
        elif self._text.startswith("<<", self._at):
            if not (found := HEREDOC.match(self._text, self._at)):
                raise self._error("this heredoc is never closed")
            self._at = found.end()
        else:
            self._at += 1

    def _enclosed(self, depth: int) -> None:
        self._require_depth(depth)
        opener, opened = self._text[self._at], self._line
        self._at += 1
        while (next_ := self._peek(_BLANKS)) != _CLOSERS[opener]:
            if next_ in ("", *_CLOSERS.values()):
                raise self._error(f"the {opener} on line {opened} is never closed")
            self._term(depth + 1)
        self._at += 1

    def _string(self, depth: int) -> None:
        self._at += 1
        while (next_ := self._text[self._at : self._at + 1]) != '"':
            if next_ in ("", "\n"):
                raise self._error("this string is never closed")
            if self._version == 2 and self._text.startswith(("$${", "%%{"), self._at):
                self._at += 3
            elif self._text.startswith(("${", "%{")[: self._version], self._at):
                self._at += 1
                self._enclosed(depth) if self._version == 2 else self._braces()
            else:
                self._at += 2 if next_ == "\\" else 1
        self._at += 1

    def _braces(self) -> None:
        """Within ${ }, HCL 1 counts braces and looks at nothing else."""
        level = 0
        for position in range(self._at, len(self._text)):
            if not (level := level + {"{": 1, "}": -1}.get(self._text[position], 0)):
                self._at = position + 1
                return
        raise self._error("this ${ is never closed")

    def _peek(self, blanks: re.Pattern[str]) -> str:
        found = blanks.match(self._text, self._at)
        self._at = found.end() if found else self._at
        return self._text[self._at : self._at + 1]

    @property
    def _line(self) -> int:
        position, line = self._counted
        self._counted = self._at, line + self._text.count("\n", position, self._at)
        return self._counted[1]

    def _require_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(f"it is nested more than {MAX_DEPTH} deep")

    def _unexpected(self, wanted: str) -> InputError:
        """It quotes one character, since the rest of the line may be a secret."""
        found = self._text[self._at : self._at + 1]
        place = {"": "where the file ends", "\n": "where the line ends"}.get(found, f"before {found!a}")
        return self._error(f"{wanted} should come {place}")

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._path}:{self._line}: not HCL {self._version}: {problem}.")
