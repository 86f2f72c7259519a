"""Evaluates a type expression as Nomad does: as HCL with four variables and five functions, all of them types."""

from typing import Any

from wireproof_protos.nomad.hcl.evaluate import evaluate, member_of
from wireproof_protos.nomad.hcl.syntax import Expression, parse_expression
from wireproof_protos.nomad.hcl.types import ANY, COLLECTIONS, PRIMITIVES, Type
from wireproof_protos.nomad.hcl.values import Invalid, Undecided, Value, to_bool, to_string

_KNOWN = "the types are string, number, bool, any, list(T), set(T), map(T), tuple([T]) and object({key = T})"


def parse_type(source: str) -> Type:
    """Raises Invalid or Undecided."""
    try:
        value = _value(parse_expression(source))
    except RecursionError:
        raise Undecided("an expression this long is not evaluated") from None
    return ANY if value is None else _type(value)


def _type(value: Any) -> Type:
    if isinstance(value, Type):
        return value
    raise Invalid("a type is written without quotes" if isinstance(value, str) else _KNOWN)


def _value(expression: Expression) -> Any:
    """A type, a constant, or a list or dict of these. What an operator or a template gives stays an Expression."""
    match expression.form, expression.value, expression.parts:
        case "constant", constant, _:
            return constant
        case "name", str(name), _ if name in (*PRIMITIVES, "any"):
            return Type(name)
        case "call", str(name), (argument,):
            return _call(name, _value(argument))
        case "name" | "call", _, _:
            raise Invalid(_KNOWN)
        case ("operator", "(", (inner,)) | ("template", _, (inner,)):
            return _value(inner)
        case "operator", "?", (condition, one, other):
            return _choose(to_bool(_plain(condition)), one, other)
        case "tuple", _, parts:
            return list(map(_value, parts))
        case "object", _, parts:
            return {to_string(_plain(key)): _value(item) for key, item in zip(parts[::2], parts[1::2], strict=True)}
        case "index", _, (collection, key):
            if not isinstance(members := _value(collection), list | dict):
                raise Invalid(_KNOWN)
            return member_of(members, _plain(key))
    return expression


def _call(name: str, argument: Any) -> Type:
    if name in COLLECTIONS:
        return Type.of(name, [_type(argument)])
    if name == "tuple" and isinstance(argument, list):
        return Type.of("tuple", map(_type, argument))
    if name == "object" and isinstance(argument, dict):
        return Type("object", {key: _type(member) for key, member in argument.items()})
    raise Invalid(_KNOWN)


def _choose(condition: bool, one: Expression, other: Expression) -> Any:
    chosen = _value(one if condition else other)
    try:
        unused = _value(other if condition else one)
    except Invalid as error:
        raise Undecided(f"HCL may pass over a side of ? that it does not need ({error})") from None
    if not (isinstance(chosen, Type) and isinstance(unused, Type)):
        raise Undecided("a condition is evaluated only between two types")
    return chosen


def _plain(expression: Expression) -> Value:
    """A key or a condition, which no type can be."""
    if isinstance(value := _value(expression), Type | list | dict):
        raise Invalid("a key or a condition must be a string, a number or a bool")
    try:
        return evaluate(value) if isinstance(value, Expression) else evaluate(Expression("constant", value))
    except Invalid as error:
        raise Undecided(f"an operator is not evaluated on types ({error})") from None
