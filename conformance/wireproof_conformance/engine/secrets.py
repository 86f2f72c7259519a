"""Finds the secrets among a run's inputs: in its files, its commands and the environment that targets inherit."""

import base64
import contextlib
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import Any

from wireproof_conformance.engine.option_table import given_flags, input_files
from wireproof_conformance.engine.options import CheckOptions
from wireproof_protos.documents import MAX_FILE_BYTES, parse_documents
from wireproof_protos.errors import InputError
from wireproof_protos.plain import REDACTED, Masker

STAND_IN = "redacted-value"
SHORTEST_IN_ENVIRONMENT = 8

_CREDENTIAL = r"password|passwd|passphrase|token|(api|access|secret|private)[-_]?key|client[-_]?secret"
_KEY = re.compile(f"({_CREDENTIAL})$", re.IGNORECASE)
# In a manifest, a key called `secret` holds the name of one. A flag or a variable holds the thing itself.
_SETTING = re.compile(f"({_CREDENTIAL}|secret|credentials?)$", re.IGNORECASE)
# Spares a second parse of large schemas. A zero byte is UTF-16.
_MAY_HOLD_ONE = re.compile(rf"""\0|kind\W+Secret|({_CREDENTIAL})["']?\s*:\s*[^\s{{]""".encode(), re.IGNORECASE)
_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")


def hide_secrets(masker: Masker, options: CheckOptions) -> None:
    found = [v for k, v in os.environ.items() if _SETTING.search(k) and len(v) >= SHORTEST_IN_ENVIRONMENT]
    for flag in given_flags(options):
        for item in flag.items(options) if flag.kind is str else ():
            found += _in_command(item if flag.is_command else shlex.quote(item))
    for secret in found:
        if not (secret.startswith("{") and secret.endswith("}") and secret[1:-1].isidentifier()) and not _is_path(
            secret
        ):
            masker.hide(os.fsencode(secret))
    for file in chain.from_iterable(input_files(options).values()):
        # The suite says what is wrong with a file, if it is meant to be YAML at all.
        with contextlib.suppress(InputError, OSError):
            if file.stat().st_size <= MAX_FILE_BYTES and _MAY_HOLD_ONE.search(content := file.read_bytes()):
                for document in parse_documents(content, file, repeated_keys=True):
                    hide_secrets_in(masker, document.data)


def hide_secrets_in(masker: Masker, data: Any) -> None:
    """The values of Kubernetes Secrets, and of keys with names such as `password`."""

    def hide(value: str, encoded: bool) -> str:
        masker.hide(value.encode())
        if encoded:
            with contextlib.suppress(ValueError):
                masker.hide(base64.b64decode(value))
        return value

    _rewritten(data, hide, lambda text: text)


def with_stand_ins(masker: Masker, data: Any) -> Any:
    """The data without its secrets, in a form that the same reader still takes."""
    encoded_stand_in = base64.b64encode(STAND_IN.encode()).decode()
    return _rewritten(
        data,
        lambda value, encoded: encoded_stand_in if encoded else STAND_IN,
        lambda text: masker.text(text, sys.maxsize).replace(REDACTED, STAND_IN),
    )


def _rewritten(data: Any, secret: Callable[[str, bool], str], other: Callable[[str], str]) -> Any:
    if isinstance(data, list):
        return [_rewritten(item, secret, other) for item in data]
    if not isinstance(data, dict):
        return other(data) if isinstance(data, str) else data
    result: dict[str, Any] = {}
    for key, value in data.items():
        if data.get("kind") == "Secret" and key in ("data", "stringData") and isinstance(value, dict):
            result[key] = {name: item and secret(str(item), key == "data") for name, item in value.items()}
        elif _KEY.search(key) and isinstance(value, str) and value:
            result[key] = secret(value, False)
        else:
            result[key] = _rewritten(value, secret, other)
    return result


def _in_command(command: str) -> Iterator[str]:
    yield from _IN_URL.findall(command)
    try:
        words = shlex.split(command)
    except ValueError:
        return
    for word, following in pairwise([*words, ""]):
        name, equals, value = word.partition("=")
        if equals and _SETTING.search(name):
            yield value
        elif word.startswith("-") and not equals and _SETTING.search(word) and not following.startswith("-"):
            yield following
        if " " in word and len(word) < len(command):
            yield from _in_command(word)


def _is_path(text: str) -> bool:
    return "/" in text and os.path.lexists(text)
