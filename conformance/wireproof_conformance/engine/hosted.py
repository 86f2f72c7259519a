"""Attaches a suite to a pytest run that someone else started."""

import contextlib
import importlib
import shlex

import pytest

from wireproof_conformance.engine.arguments import check_command
from wireproof_conformance.engine.options import CheckOptions
from wireproof_conformance.engine.plugin import CheckPlugin
from wireproof_conformance.engine.runner import judging
from wireproof_conformance.engine.suite import Suite, load_suite
from wireproof_protos.errors import InputError


def attach(config: pytest.Config, arguments: str) -> None:
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    try:
        suite, options = _parse(arguments)
        judge = stack.enter_context(judging(suite, options))
        judge.session.open()
    except InputError as error:
        raise pytest.UsageError(f"--wireproof: {error}") from None
    config.pluginmanager.register(CheckPlugin(judge))
    for name in suite.fixtures:
        config.pluginmanager.register(importlib.import_module(name))
    named_by_user = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
    config.args = [*named_by_user, *(str(importlib.import_module(name).__file__) for name in suite.checks)]


def _parse(arguments: str) -> tuple[Suite, CheckOptions]:
    try:
        name, *rest = shlex.split(arguments)
        suite = load_suite(name)
        options = check_command(suite, lambda options: options)(rest, standalone_mode=False)
    except Exception as error:  # typer's usage errors have no public base class in every release.
        raise InputError(getattr(error, "format_message", error.__str__)()) from None
    if not isinstance(options, CheckOptions) or options.baseline:
        raise InputError("--help and --baseline belong to `wireproof check`.")
    options.validate()
    return suite, options
