"""Reads options from a command line. Those from Python and from pytest go through the same parser."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Flag, flags_of
from wireproof_protos.errors import InputError

Word = str | int | float | os.PathLike[str]
OptionValue = Word | Sequence[Word] | None


def command_of(
    flags: Iterable[Flag], help: str, body: Callable[[dict[str, Any]], object], usage: str = "[OPTIONS]"
) -> typer.Typer:
    """`body` gets the values that were given, by their fields."""

    def command(**values: Any) -> object:
        return body({name: value for name, value in values.items() if value is not None and value != []})

    hints = {flag.field: Annotated[flag.hint | None, _parameter(flag)] for flag in flags}
    command.__annotations__ = hints
    named = inspect.Parameter.KEYWORD_ONLY
    parameters = [inspect.Parameter(name, named, default=None, annotation=hint) for name, hint in hints.items()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.command(help=help, options_metavar=usage, context_settings={"help_option_names": ["-h", "--help"]})(command)
    return app


def check_command(options: type[CheckOptions], help: str, body: Callable[[CheckOptions], object]) -> typer.Typer:
    return command_of(flags_of(options).values(), help, lambda given: body(options(**given)))


def parse_options(options: type[CheckOptions], words: Sequence[str]) -> CheckOptions:
    """From the arguments that follow `wireproof check SUITE`."""
    if {"-h", "--help"} & set(words):
        raise InputError("--help belongs to `wireproof check SUITE`.")
    try:
        parsed: CheckOptions = check_command(options, "", lambda given: given)(list(words), standalone_mode=False)
    except Exception as error:  # typer's usage errors have no public base class in every release.
        raise InputError(getattr(error, "format_message", error.__str__)()) from None
    return parsed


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


def _parameter(flag: Flag) -> Any:
    shown: dict[str, Any] = {"metavar": flag.metavar or None, "help": flag.help, "show_default": False}
    if flag.flag == flag.name:
        return typer.Argument(**shown)
    return typer.Option(..., flag.flag, *flag.aliases, rich_help_panel=flag.panel, **shown)
