"""HCL values, and the two ways in which working one out can end badly."""

import re
from fractions import Fraction
from typing import TypeAlias

Value: TypeAlias = "bool | str | Fraction | list[Value] | dict[str, Value] | None"

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE](?P<exponent>[+-]?[0-9]+))?")
_MOST_DIGITS = 140
"""HCL's numbers have 512 bits, and within this length they print as they were written."""
_LARGEST_EXPONENT = 400


class Invalid(Exception):
    """Nomad certainly rejects this."""


class Undecided(Exception):
    """This goes beyond the part of HCL that is evaluated here, so Nomad may or may not take it."""


def kind_of(value: Value) -> str:
    if value is None:
        return "null"
    return {bool: "bool", str: "string", Fraction: "number", list: "list", dict: "object"}[type(value)]


def parse_number(text: str) -> Fraction:
    if not (match := _NUMBER.fullmatch(text)):
        if re.fullmatch(r"[+-]?([Ii]nf|[0-9.]+[pP][+-]?[0-9]+)", text):
            raise Undecided(f"the number {text} is not evaluated")
        raise Invalid(f"{text!r} is not a number")
    if len(text) > _MOST_DIGITS or abs(int(match["exponent"] or 0)) > _LARGEST_EXPONENT:
        raise Undecided("a number of this size is not evaluated")
    return Fraction(text)


def number_text(number: Fraction) -> str:
    """In full, with no exponent. Every number here was written in decimal, so its digits end."""
    places = 0
    while (number * 10**places).denominator != 1:
        places += 1
    digits = str(abs(number * 10**places)).rjust(places + 1, "0")
    text = f"{digits[:-places]}.{digits[-places:]}" if places else digits
    return f"-{text}" if number < 0 else text


def to_string(value: Value) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Fraction):
        return number_text(value)
    if isinstance(value, str):
        return value
    raise Invalid(f"a string is needed, not {describe(value)}")


def to_number(value: Value) -> Fraction:
    if isinstance(value, str):
        return parse_number(value)
    if isinstance(value, Fraction):
        return value
    raise Invalid(f"a number is needed, not {describe(value)}")


def to_bool(value: Value) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value in ("true", "false", "1", "0"):
        return value in ("true", "1")
    raise Invalid(f"true or false is needed, not {describe(value)}")


def describe(value: Value) -> str:
    if isinstance(value, str):
        return f"the string {value[:40]!r}"
    return {"null": "null", "object": "an object"}.get(kind_of(value), f"a {kind_of(value)}")


def identity(value: Value) -> tuple[object, ...]:
    """Equal for equal values, where Python takes true for 1. Values of one type sort by it as in a set."""
    if isinstance(value, list):
        return ("list", *map(identity, value))
    if isinstance(value, dict):
        return ("object", *((key, identity(value[key])) for key in sorted(value)))
    return ("~null",) if value is None else (kind_of(value), value)
