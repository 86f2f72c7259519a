"""Options that come from Python or from pytest, read by the same parser as the command line."""

import os
from collections.abc import Mapping, Sequence

from wireproof_conformance.engine.arguments import check_command
from wireproof_conformance.engine.options import CheckOptions
from wireproof_conformance.engine.suite import Suite
from wireproof_protos.errors import InputError

Word = str | int | float | os.PathLike[str]
OptionValue = Word | Sequence[Word] | None


def as_flags(options: Mapping[str, OptionValue]) -> list[str]:
    """state_dir=X is --state-dir=X. True is a bare flag, a list repeats it, and None or False leaves it out."""
    flags = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            repeated = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
            flags += [f"{flag}={os.fspath(item) if isinstance(item, os.PathLike) else item}" for item in repeated]
    return flags


def parse_options(suite: Suite, words: Sequence[str]) -> CheckOptions:
    """From the arguments that follow `wireproof check SUITE`."""
    if "--help" in words:
        raise InputError(f"--help belongs to `wireproof check {suite.name}`.")
    try:
        options: CheckOptions = check_command(suite, lambda options: options)(list(words), standalone_mode=False)
    except Exception as error:  # typer's usage errors have no public base class in every release.
        raise InputError(getattr(error, "format_message", error.__str__)()) from None
    return options
