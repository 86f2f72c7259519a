"""A suite's command line, built from its options class."""

import dataclasses
import inspect
import typing
from collections.abc import Callable
from typing import Any

import typer

from wireproof_conformance.engine.options import CheckOptions
from wireproof_conformance.engine.suite import Suite


def check_command(suite: Suite, body: Callable[[CheckOptions], object]) -> typer.Typer:
    """A command that parses the suite's options and hands them to `body`."""

    def command(**values: Any) -> object:
        return body(suite.options(**{name: value for name, value in values.items() if value != []}))

    hints = typing.get_type_hints(suite.options, include_extras=True)
    command.__annotations__ = hints
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=hints[f.name])
            for f in dataclasses.fields(suite.options)
        ]
    )
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.command(help=f"{suite.title}. {suite.scope}")(command)
    return app
