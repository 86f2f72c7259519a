"""Finds the secrets among a run's inputs: in its files, its commands and the environment that targets inherit."""

import base64
import contextlib
import os
import re
import shlex
import sys
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Any

from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import given_flags
from wireproof_conformance.engine.options.input_files import input_files
from wireproof_conformance.engine.process.environment import hide_secret_variables, is_secret
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import MAX_FILE_BYTES, parse_documents
from wireproof_protos.plumbing.masking import REDACTED, Masker
from wireproof_protos.plumbing.secret_places import rewritten, secrets_in_data, secrets_in_text

STAND_IN = "redacted-value"

_HEADER_FLAG = re.compile(r"-H|--?([\w-]+-)?(headers?|metadata)")


def hide_secrets(masker: Masker, options: CheckOptions) -> None:
    hide_secret_variables(masker)
    for flag in given_flags(options):
        for item in flag.items(options) if flag.kind is str else ():
            for secret in _in_command(item if flag.may_be_a_command else shlex.quote(item)):
                masker.hide(os.fsencode(secret))
    for file in chain.from_iterable(input_files(options, public=False).values()):
        # The suite says what is wrong with a file, if it is meant to be YAML at all.
        with contextlib.suppress(InputError, OSError):
            if file.stat().st_size <= MAX_FILE_BYTES:
                for document in parse_documents(file.read_bytes(), file, kubernetes=True):
                    hide_secrets_in(masker, document.data)


def hide_secrets_in(masker: Masker, data: Any) -> None:
    for secret in secrets_in_data(data):
        masker.hide(secret)


def with_stand_ins(masker: Masker, data: Any) -> Any:
    """The data without its secrets, in a form that the same reader still takes."""

    def unless_secret(value: object) -> object:
        masked = masker.text(value, sys.maxsize) if isinstance(value, str) else masker.data(value)
        return masked.replace(REDACTED, STAND_IN) if isinstance(masked, str) else masked

    encoded_stand_in = base64.b64encode(STAND_IN.encode()).decode()
    return rewritten(data, lambda value, encoded: encoded_stand_in if encoded else STAND_IN, unless_secret)


def _in_command(command: str) -> Iterator[str]:
    try:
        words = shlex.split(command)
    except ValueError:
        return
    for word, following in pairwise([*words, ""]):
        name, equals, value = word.partition("=")
        if word.startswith("-") and not equals and not following.startswith("-"):
            value = following
        if _HEADER_FLAG.fullmatch(name):
            # Any header may be the one that lets the caller in. Its last word is the value without its scheme.
            yield from re.split(r"[:= ]", value, maxsplit=1)[-1].split()[-1:]
        elif " " not in name and is_secret(name, value):
            yield value
        if " " in word and len(word) < len(command):
            yield from _in_command(word)
        if "=" not in word or not is_secret(name, "any value"):
            yield from secrets_in_text(word)
