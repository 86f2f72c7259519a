"""The CEL rules of a schema, `x-kubernetes-validations`."""

import contextlib
import json
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

from wireproof_protos.wellknown import Object
from wireproof_reference.crossplane.apiserver.refusals import Ground, Keys, Refusal
from wireproof_reference.crossplane.apiserver.schemas import schema_of_member
from wireproof_reference.crossplane.objects import mapping, text

_ESCAPES = {"__": "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__"}
_RESERVED = [
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
]


class Undecided(Exception):
    """The rule needs something that only Kubernetes' own CEL has."""


class Rules:
    def __init__(self) -> None:
        self.decided: set[str] = set()
        self.undecided: dict[str, str] = {}
        """Why, by rule."""

    def broken(self, value: Any, old: Any, schema: Object, keys: Keys = ()) -> Iterator[Refusal]:
        """`old` is the stored value, or None."""
        if value is None:
            return
        for rule in schema.get("x-kubernetes-validations") or ():
            try:
                problem = _problem(rule, value, old, schema)
            except Undecided as reason:
                self.undecided[text(rule, "rule")] = str(reason)
                continue
            self.decided.add(text(rule, "rule"))
            if problem:
                yield Refusal(Ground.RULE, keys, problem, value)
        members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        for key, item in members:
            if member := schema_of_member(schema, key):
                yield from self.broken(item, _earlier(old, key, item, schema), member, (*keys, key))


def _earlier(old: Any, key: str | int, item: Any, schema: Object) -> Any:
    """Only in a list with keys can an item be told from the others."""
    if isinstance(key, str):
        return mapping(old).get(key)
    names = schema.get("x-kubernetes-list-map-keys")
    same = (
        each for each in old or () if all(mapping(each).get(name) == mapping(item).get(name) for name in names or ())
    )
    return next(same, None) if names else None


def _problem(rule: Object, value: Any, old: Any, schema: Object) -> str:
    import cel

    source = text(rule, "rule")
    variables = {"self": _as_cel(value, schema)}
    if rule.get("optionalOldSelf"):
        known = cel.OptionalValue.none() if old is None else cel.OptionalValue.of(_as_cel(old, schema))
        variables["oldSelf"] = known
    elif "oldSelf" in _program(source).variables():
        if old is None:
            return ""
        variables["oldSelf"] = _as_cel(old, schema)
    # The library counts the bytes of a string, and Kubernetes its characters.
    if "size" in _program(source).functions() and not json.dumps(value, ensure_ascii=False).isascii():
        raise Undecided("it takes a size, of text that is not ASCII")
    try:
        if _evaluated(source, variables) is not False:
            return ""
    except KeyError as missing:
        return f"the rule `{source}` fails with: no such key: {missing.args[0]}"
    message = text(rule, "message")
    if expression := text(rule, "messageExpression"):
        with contextlib.suppress(KeyError, Undecided):
            message = str(_evaluated(expression, variables))
    return f"{message} (rule `{source}`)" if message else f"it breaks the rule `{source}`"


@cache
def _program(source: str) -> Any:
    import cel

    try:
        return cel.compile(source)
    except ValueError:
        raise Undecided("its syntax is not supported") from None


def _evaluated(source: str, variables: Object) -> Any:
    import cel
    from cel.stdlib import add_stdlib_to_context

    context = cel.Context(variables)
    add_stdlib_to_context(context)
    try:
        return _program(source).execute(context)
    except (RuntimeError, TypeError, ValueError, ArithmeticError, IndexError) as error:
        raise Undecided(str(error).partition(". ")[0]) from None


def _as_cel(value: Any, schema: Object) -> Any:
    """With the types that the schema gives, and its properties also under the names that a rule has to use."""
    if isinstance(value, list):
        return [_as_cel(item, mapping(schema, "items")) for item in value]
    if isinstance(value, dict):
        present = {key: item for key, item in value.items() if item is not None}
        members = {key: _as_cel(item, schema_of_member(schema, key) or {}) for key, item in present.items()}
        return members | {_escaped(key): item for key, item in members.items() if key in mapping(schema, "properties")}
    if schema.get("type") == "number" and type(value) is int:
        return float(value)
    if schema.get("format") == "date-time" and isinstance(value, str):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(value)
    return value


def _escaped(name: str) -> str:
    if name in _RESERVED:
        return f"__{name}__"
    for plain, escape in _ESCAPES.items():
        name = name.replace(plain, escape)
    return name
