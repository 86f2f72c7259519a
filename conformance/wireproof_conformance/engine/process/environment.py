"""Keeps the environment, which a target inherits, out of the reports."""

import os
import re

from wireproof_protos.plumbing.masking import REDACTED, SHORTEST_SECRET, Masker
from wireproof_protos.plumbing.secret_places import (
    could_be_secret,
    is_secret_setting,
    looks_generated,
    parts_of,
    secrets_in_text,
)

# What a shell or a CI system says about itself. Its tokens are known by their names.
_PUBLIC = re.compile(r"LANG|LANGUAGE|TERM|TZ|USER|LOGNAME|HOSTNAME|(LC|GITHUB|RUNNER|CI)_\w+")


def is_secret(name: str, value: str) -> bool:
    """Of a variable or a flag."""
    return _may_matter(value) and (is_secret_setting(name) or (looks_generated(value) and not _PUBLIC.fullmatch(name)))


def hide_secret_variables(masker: Masker) -> None:
    for name, value in os.environ.items():
        for secret in [value] if is_secret(name, value) else secrets_in_text(value):
            masker.hide(os.fsencode(secret))


def without_environment(output: str) -> str:
    """A program may print any variable, and no name tells for sure which are secret. So none of them is shown."""
    values = [value for name, value in os.environ.items() if not _PUBLIC.fullmatch(name) and _may_matter(value)]
    pieces = {piece.strip() for value in values for piece in (value, *parts_of(value), *value.splitlines())}
    for piece in sorted(pieces, key=len, reverse=True):
        if len(piece) >= SHORTEST_SECRET and piece in output:
            output = re.sub(rf"(?<![A-Za-z0-9]){re.escape(piece)}(?![A-Za-z0-9])", REDACTED, output)
    return output


def _may_matter(value: str) -> bool:
    is_path = "/" in value and os.path.lexists(value.partition(os.pathsep)[0])
    return could_be_secret(value) and not is_path and not re.fullmatch(r"\{\w+\}(/\S*)?", value)
