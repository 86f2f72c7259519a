"""Parses HCL 2 expressions and string templates. Syntax that is valid but not handled is Undecided."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from wireproof_protos.nomad.hcl.values import Invalid, Undecided, Value, parse_number

Form = Literal["constant", "name", "template", "tuple", "object", "call", "operator", "index"]

_LEVELS = (("||",), ("&&",), ("==", "!="), ("<=", ">=", "<", ">"), ("+", "-"), ("*", "/", "%"))
"""Binary operators, loosest first."""
_KEYWORDS: dict[str, Value] = {"true": True, "false": False, "null": None}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}

_NAME = re.compile(r"[^\W\d][\w-]*")
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+|\.(?=[eE][+-]?[0-9]))?([eE][+-]?[0-9]+)?")
_ESCAPE = re.compile(r'\\([nrt"\\]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})')
_INLINE_BLANKS = re.compile(r"(?:[ \t]|/\*.*?\*/|(?:#|//)[^\n]*)*", re.DOTALL)
_BLANKS = re.compile(r"(?:[ \t\n]|\r\n|/\*.*?\*/|(?:#|//)[^\n]*)*", re.DOTALL)
_NEWLINE = re.compile(r"\r?\n")
_FOR = re.compile(r"for(?![\w-])")


@dataclass(frozen=True)
class Expression:
    form: Form
    value: Value = None
    """A constant's value, or the name of a variable, function or operator."""
    parts: tuple["Expression", ...] = ()
    """For an object, keys and values in turn."""


@lru_cache(maxsize=256)
def parse_expression(source: str) -> Expression:
    parser = _Parser(source.removeprefix("\ufeff"))
    return parser.whole(parser.expression)


@lru_cache(maxsize=256)
def parse_template(text: str) -> Expression:
    """The content of a string in a config, where a backslash or a quote means nothing special."""
    parser = _Parser(text)
    return parser.whole(lambda: parser.template(quoted=False))


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._at = 0
        self._blanks = _BLANKS

    def whole(self, parse: Callable[[], Expression]) -> Expression:
        try:
            expression = parse()
        except RecursionError:
            raise Undecided("an expression nested this deeply is not evaluated") from None
        self._match(self._blanks)
        if self._at < len(self._source):
            raise self._unexpected("the end of the expression")
        return expression

    def expression(self) -> Expression:
        condition = self._binary(0)
        if not self._take("?"):
            return condition
        chosen = self.expression()
        self._need(":")
        return Expression("operator", "?", (condition, chosen, self.expression()))

    def template(self, *, quoted: bool) -> Expression:
        parts: list[Expression] = []
        text = ""
        while not (self._skip('"') if quoted else self._at == len(self._source)):
            if opener := self._skip("$${", "%%{"):
                if text.endswith(opener[0]):
                    raise Undecided(f"a run of {opener[0]} before a brace is not evaluated")
                text += opener[1:]
            elif self._skip("%{", "${~"):
                raise Undecided("template directives and strip markers are not evaluated")
            elif self._skip("${"):
                parts += [Expression("constant", text)] if text else []
                parts.append(self._enclosed("}"))
                text = ""
            else:
                text += self._character(quoted)
        if not parts:
            return Expression("constant", text)
        return Expression("template", parts=(*parts, *([Expression("constant", text)] if text else [])))

    def _character(self, quoted: bool) -> str:
        character = self._source[self._at : self._at + 1]
        if quoted and character in ("", "\n", "\r"):
            raise self._unexpected("a closing quote")
        if not quoted or character != "\\":
            self._at += 1
            return character
        if not (escape := self._match(_ESCAPE)):
            raise self._unexpected("an escape that HCL knows")
        if escape[1] in _ESCAPES:
            return _ESCAPES[escape[1]]
        code = int(escape[2:], 16)
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
            raise Invalid(f"{escape} is not a character")
        return chr(code)

    def _binary(self, level: int) -> Expression:
        if level == len(_LEVELS):
            return self._term()
        left = self._binary(level + 1)
        while operator := self._take(*_LEVELS[level]):
            left = Expression("operator", operator, (left, self._binary(level + 1)))
        return left

    def _term(self) -> Expression:
        if operator := self._take("-", "!"):
            return Expression("operator", operator, (self._term(),))
        term = self._atom()
        while opener := self._take("...", "[", "."):
            if opener == "...":
                self._need(")")
            if opener == "..." or self._take("*"):
                raise Undecided("splats and expanded arguments are not evaluated")
            if opener == "[":
                key = self._enclosed("]")
            elif name := self._match(_NAME):
                key = Expression("constant", name)
            elif not self._match(_NUMBER):
                raise self._unexpected("a name")
            elif term.form in ("constant", "name"):
                raise Invalid("only a list has numbered elements; a string is written with its quotes")
            else:
                raise Undecided("an index after a dot is not evaluated")
            term = Expression("index", parts=(term, key))
        return term

    def _atom(self) -> Expression:
        if self._take("<<"):
            raise Undecided("heredocs are not evaluated")
        if self._take('"'):
            return self.template(quoted=True)
        if self._take("("):
            # Wrapped, since a name in parentheses is a variable even as an object's key.
            return Expression("operator", "(", (self._enclosed(")"),))
        if self._take("["):
            return Expression("tuple", parts=self._items("]"))
        if self._take("{"):
            return Expression("object", parts=self._pairs())
        if number := self._match(_NUMBER):
            return Expression("constant", parse_number(number))
        if not (name := self._match(_NAME)):
            raise self._unexpected("an expression")
        if self._take("("):
            return Expression("call", name, self._items(")"))
        return Expression("constant", _KEYWORDS[name]) if name in _KEYWORDS else Expression("name", name)

    def _enclosed(self, closer: str) -> Expression:
        outer, self._blanks = self._blanks, _BLANKS
        inner = self.expression()
        if self._take("~"):
            raise Undecided("strip markers are not evaluated")
        self._need(closer)
        self._blanks = outer
        return inner

    def _items(self, closer: str) -> tuple[Expression, ...]:
        outer, self._blanks = self._blanks, _BLANKS
        self._decline_for()
        items = []
        while not self._take(closer):
            items.append(self.expression())
            if not self._take(","):
                self._need(closer)
                break
        self._blanks = outer
        return tuple(items)

    def _pairs(self) -> tuple[Expression, ...]:
        # Directly inside braces, and only there, a newline ends an item.
        outer, self._blanks = self._blanks, _INLINE_BLANKS
        self._decline_for()
        parts: list[Expression] = []
        while not self._take("}"):
            key = self.expression()
            self._need("=", ":")
            if key.form == "name" or key == Expression("constant"):
                key = Expression("constant", key.value or "null")
            parts += [key, self.expression()]
            if not self._take(",") and not self._match(_NEWLINE):
                self._need("}")
                break
            self._match(_BLANKS)
        self._blanks = outer
        return tuple(parts)

    def _decline_for(self) -> None:
        self._match(_BLANKS)
        if self._match(_FOR):
            raise Undecided("for expressions are not evaluated")

    def _match(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._source, self._at)
        self._at = match.end() if match else self._at
        return match[0] if match else ""

    def _skip(self, *symbols: str) -> str:
        found = next((symbol for symbol in symbols if self._source.startswith(symbol, self._at)), "")
        self._at += len(found)
        return found

    def _take(self, *symbols: str) -> str:
        self._match(self._blanks)
        return self._skip(*symbols)

    def _need(self, *symbols: str) -> None:
        if not self._take(*symbols):
            raise self._unexpected(" or ".join(symbols))

    def _unexpected(self, wanted: str) -> Exception:
        rest = self._source[self._at : self._at + 20]
        # HCL allows more letters in a name than are matched here.
        if not rest[:1].isascii() and f"a{rest[0]}".isidentifier():
            return Undecided(f"{rest[0]!r} outside a string is not evaluated")
        return Invalid(f"{wanted} should come {f'before {rest!r}' if rest else 'where the text ends'}")
