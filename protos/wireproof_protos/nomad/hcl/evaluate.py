"""Evaluates literals and config strings as Nomad does: with no variables, and fifteen functions."""

import json
import operator
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from wireproof_protos.nomad.hcl.syntax import Expression, parse_expression, parse_template
from wireproof_protos.nomad.hcl.values import (
    Invalid,
    Undecided,
    Value,
    describe,
    identity,
    kind_of,
    parse_number,
    to_bool,
    to_number,
    to_string,
)

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}
FUNCTIONS = frozenset(
    {"abs", "coalesce", "concat", "hasindex", "int", "jsondecode", "jsonencode", "length"}
    | {"lower", "max", "min", "reverse", "strlen", "substr", "upper"}
)


def evaluate_literal(source: str) -> Value:
    """Raises Invalid or Undecided."""
    return evaluate(parse_expression(source))


def evaluate_template(text: str) -> Value:
    return evaluate(parse_template(text))


def evaluate(expression: Expression) -> Value:
    try:
        return _evaluate(expression)
    except RecursionError:
        raise Undecided("an expression this long is not evaluated") from None


def _evaluate(expression: Expression) -> Value:
    name, parts = expression.value, expression.parts
    if expression.form == "constant":
        return _normal(name) if isinstance(name, str) else name
    if expression.form == "name":
        raise Invalid(f'there are no variables, so {name} means nothing; a string is written "{name}", with its quotes')
    if expression.form == "operator" and name in ("?", "&&", "||"):
        return _choose(str(name), parts)
    values = [_evaluate(part) for part in parts]
    match expression.form:
        case "template":
            return values[0] if len(values) == 1 else _normal("".join(map(to_string, values)))
        case "tuple":
            return values
        case "object":
            return dict(zip(map(to_string, values[::2]), values[1::2], strict=True))
        case "call":
            return _call(str(name), values)
        case "index":
            return member_of(*values)
    return _operate(str(name), values)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _choose(symbol: str, parts: tuple[Expression, ...]) -> Value:
    try:
        values = [_evaluate(part) for part in parts]
    except Invalid as error:
        raise Undecided(f"HCL may pass over a side of {symbol} that it does not need ({error})") from None
    if symbol != "?":
        if any(not isinstance(value, bool) for value in values):
            raise Undecided(f"{symbol} is evaluated only between bools")
        return all(values) if symbol == "&&" else any(values)
    condition, chosen, otherwise = values
    if kind_of(chosen) != kind_of(otherwise) or isinstance(chosen, list | dict):
        raise Undecided("a condition is evaluated only between two strings, numbers or bools")
    return chosen if to_bool(condition) else otherwise


def _operate(symbol: str, values: list[Value]) -> Value:
    if symbol == "(":
        return values[0]
    if symbol == "!":
        return not to_bool(values[0])
    if symbol in ("==", "!="):
        return (identity(values[0]) == identity(values[1])) == (symbol == "==")
    numbers = [to_number(value) for value in values]
    if len(numbers) == 1:
        return -numbers[0]
    left, right = numbers
    if symbol in _ORDERINGS:
        return bool(_ORDERINGS[symbol](left, right))
    if (symbol in "/%" and not right) or (symbol == "%" and min(numbers) < 0):
        raise Undecided("division by zero and negative remainders are not evaluated")
    result: Fraction = _ARITHMETIC[symbol](left, right)
    if not all(abs(number) < 2**63 and float(number) == number for number in (*numbers, result)):
        raise Undecided("arithmetic that HCL would round is not evaluated")
    return result


def member_of(collection: Value, key: Value) -> Value:
    if isinstance(collection, dict) and to_string(key) in collection:
        return collection[to_string(key)]
    if isinstance(collection, list) and to_number(key) in range(len(collection)):
        return collection[int(to_number(key))]
    raise Invalid(f"{describe(collection)} has no element {to_string(key)}")


def _call(name: str, arguments: list[Value]) -> Value:
    if name not in FUNCTIONS:
        raise Invalid(f"Nomad has no function {name} here, only {', '.join(sorted(FUNCTIONS))}")
    kinds = set(map(kind_of, arguments))
    numbers = [argument for argument in arguments if isinstance(argument, Fraction)]
    match name, arguments:
        case "abs", [Fraction() as number]:
            return abs(number)
        case "int", [Fraction() as number]:
            return Fraction(int(number))
        case "max" | "min", _ if kinds == {"number"}:
            return max(numbers) if name == "max" else min(numbers)
        case "length", [list() as items]:
            return Fraction(len(items))
        case "concat", _ if kinds == {"list"}:
            return [item for items in arguments if isinstance(items, list) for item in items]
        case "coalesce", _ if kinds in ({"string"}, {"number"}, {"bool"}):
            return arguments[0]
        case "jsondecode", [str(text)]:
            return _from_json(text)
        # Beyond printable ASCII, Go's idea of a character and of its case is not Python's.
        case "lower" | "upper" | "reverse" | "strlen", [str(text)] if text.isascii() and text.isprintable():
            on_text: dict[str, Value] = {"lower": text.lower(), "upper": text.upper(), "reverse": text[::-1]}
            return on_text.get(name, Fraction(len(text)))
    raise Undecided(f"{name} is not evaluated on these arguments")


def _from_json(text: str) -> Value:
    number: Callable[[str], Any] = parse_number
    try:
        value: Value = json.loads(text, parse_int=number, parse_float=number, parse_constant=number)
    except ValueError:
        raise Undecided("jsondecode is evaluated only on well-formed JSON") from None
    if "\\u" in text:
        raise Undecided("jsondecode is not evaluated on Unicode escapes")
    return value
