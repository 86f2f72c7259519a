"""Where secrets stand, in data and in text: by the name of their field, or by the shape around them."""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

_ALWAYS = (
    r"\w*(password|passwd|passphrase)|\w*token|pass|pwd|authorization|dsn|sig|connection_?string"
    r"|(api|access|account|(?<!connection_)secret|private|license|signing|encryption|master)_?key"
)
# In a manifest, `secret` and `credentials` hold the name of one, and `key` the name of a field.
_FIELD = re.compile(rf"(^|_)({_ALWAYS})$|\wsecret$")
_SETTING = re.compile(rf"(^|_)({_ALWAYS}|\w*secrets?|credentials?|creds|auth|key|pw)(_|$)")
_POINTS_ELSEWHERE = re.compile(r"_(name|namespace|file|path|dir|type|mode|method|ttl|timeout|ref|user|username)$")

# What begins like a template, a variable or a format, or ends in a call, is code that makes a secret.
_NO_CODE = r"(?![{<\[]|\$[{(A-Z]|%(?![0-9A-Fa-f]{2}))"
_VALUE = rf"""{_NO_CODE}(?![=|>-])[^\s;&,'"\\(\]]++(?!\()"""
_QUOTED = rf"""(?P<quote>\\?["'])(?P<quoted>{_NO_CODE}(?!["'])(?:\\.|[^\n\\]){{1,2000}}?)(?P=quote)"""
_IN_A_URL = re.compile(rf"://(?:[^/\s:@]*+:(?P<bare>{_NO_CODE}[^/\s]+)|(?P<quoted>[\w-]{{20,}}+))@")
_IN_A_DSN = re.compile(rf"(?<![\w.-])[\w.-]++:(?P<bare>{_NO_CODE}[^\s:]{{1,200}})@(?:tcp|unix)\(")
_IN_A_HEADER = re.compile(rf"(?i:authorization:[ \t]*+(?:\w+ +)?+|\bbearer +(?=\S*\d))(?P<bare>{_VALUE})")
_ASSIGNED = re.compile(rf"{_QUOTED}|(?P<bare>{_VALUE}|(?<=\w=)\{{\w*+[^\w{{}} ][^{{}} ]{{0,200}}\}})")
_NAMES_AND_VALUES = (
    (re.compile(r"(?<![\w.-])([\w.-]{2,80}+)="), _ASSIGNED),
    (re.compile(r"(?<!\S)(--[\w.-]{2,80}+) "), _ASSIGNED),
    # A line of YAML, a map as Go prints it, and JSON or a map as Python prints it.
    (re.compile(r"(?m)^ *+(?:- )?([\w.-]{2,80}+): +(?=\S+$)"), _ASSIGNED),
    (re.compile(r"(?<=[ \[{])(\w{2,80}+):(?!//)"), _ASSIGNED),
    (re.compile(r"""["']([\w.-]{2,80}+)\\?["']: ?"""), re.compile(rf"{_QUOTED}|(?P<bare>\d[\d.e+]*)")),
)
_NO_SECRET = {"true", "false", "none", "null", "yes", "no", "on", "off"}

Replace = Callable[[str, bool], Any]
"""Takes a secret and whether it stands there in base64, and returns what to put in its place."""


def is_secret_field(name: str) -> bool:
    return bool(_FIELD.search(_words(name)))


def is_secret_setting(name: str) -> bool:
    """A variable, a flag or a header holds the thing itself more often than a field does."""
    words = _words(name)
    return bool(_SETTING.search(words)) and not _POINTS_ELSEWHERE.search(words)


def looks_generated(value: str) -> bool:
    """Like a key or a token, whatever it is called."""
    runs = re.findall(r"[A-Za-z0-9]{10,}", value) if re.fullmatch(r"[\w+/=.~:-]+", value) else []
    return any(len(re.findall(r"\d+|[A-Z]+", run)) >= 3 for run in runs)


def could_be_secret(value: object) -> bool:
    return isinstance(value, str | int | float) and str(value).lower() not in _NO_SECRET and value != ""


def spelt(value: str | float) -> str:
    """A Struct holds every number as a float."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def rewritten(data: Any, secret: Replace, other: Callable[[Any], Any] = lambda value: value) -> Any:
    """JSON data with each secret field's value replaced, and `other` applied to every other scalar."""
    if isinstance(data, list):
        return [rewritten(item, secret, other) for item in data]
    if not isinstance(data, dict):
        return other(data)
    # As in a container's `env`, or a chart's `set`.
    names = [name for key in ("name", "key") if isinstance(name := data.get(key), str)]
    containers = ("data", "stringData") if data.get("kind") == "Secret" else ("connection_details",)
    result: dict[str, Any] = {}
    for key, value in data.items():
        if key in containers and isinstance(value, dict):
            result[key] = {name: item and secret(spelt(item), key == "data") for name, item in value.items()}
        elif could_be_secret(value) and (
            is_secret_field(key) or (key == "value" and any(map(is_secret_setting, names)))
        ):
            result[key] = secret(spelt(value), False)
        else:
            result[key] = rewritten(value, secret, other)
    return result


def secrets_in_data(data: Any) -> list[bytes]:
    found: list[bytes] = []

    def in_a_field(value: str, encoded: bool) -> None:
        found.append(value.encode(errors="replace"))
        if encoded:
            with contextlib.suppress(ValueError):
                found.append(base64.b64decode("".join(value.split()), validate=True))

    def elsewhere(value: object) -> None:
        if isinstance(value, str):
            found.extend(secret.encode(errors="replace") for secret in secrets_in_text(value))

    rewritten(data, in_a_field, elsewhere)
    return found


def secrets_in_text(text: str) -> list[str]:
    return [text[start:end] for start, end in _spans(text)]


def without_secrets(text: str, stand_in: str) -> str:
    kept, position = [], 0
    for start, end in sorted(_spans(text)):
        if start >= position:
            kept.append(text[position:start])
        position = max(position, end)
    return stand_in.join([*kept, text[position:]])


def parts_of(secret: str) -> Iterator[str]:
    """What a program may log of a secret that it has parsed: a field of its JSON, a line's value, a URL's password."""
    yield from secrets_in_text(secret)
    yield from re.findall(r"^[\w.-]+ *[=:] *(?!//)(\S{8,})$", secret, re.MULTILINE) if "\n" in secret else ()
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(secret), dict | list):
            leaves: list[Any] = []
            rewritten(parsed, lambda value, encoded: leaves.append(value), leaves.append)
            yield from map(spelt, filter(could_be_secret, leaves))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    values = [match for shape in (_IN_A_URL, _IN_A_DSN, _IN_A_HEADER) for match in shape.finditer(text)]
    for names, value_of in _NAMES_AND_VALUES:
        position = 0
        while name := names.search(text, position):
            position = name.end()
            if _names_a_secret(name[1]) and (value := value_of.match(text, position)):
                values.append(value)
                position = value.end()
    for value in values:
        if could_be_secret(value[group := "bare" if value["bare"] else "quoted"]):
            yield value.span(group)


def _names_a_secret(name: str) -> bool:
    is_setting = name.startswith("--") or name.isupper()
    return is_secret_setting(name) if is_setting else is_secret_field(name)


@lru_cache(4096)
def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).strip("_").lower()
