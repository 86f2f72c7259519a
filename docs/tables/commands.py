"""Every command with its options, in the words of its --help."""

import importlib
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer

from tables import as_text, code, markdown_table
from wireproof.commands import project
from wireproof.commands.defects import suites_with_defects
from wireproof.main import app
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_conformance.engine.options.declaration import Flag, flags_of
from wireproof_reference.services import SERVICES, load_service

Row = Sequence[str]


def sections(_program: str, _earlier: str) -> str:
    return "\n".join(_sections("wireproof", typer.main.get_command(app)))


def _sections(name: str, command: Any) -> Iterator[str]:
    if inner := getattr(command, "commands", None):
        for word, each in inner.items():
            yield from _sections(f"{name} {word}", each)
    elif name == "wireproof check":
        yield from _check_sections()
    elif name == "wireproof serve":
        for service in SERVICES:
            (own := typer.Typer(add_completion=False)).command()(load_service(service).serve)
            yield from _sections(f"{name} {service}", typer.main.get_command(own))
    elif not command.add_help_option:
        # It hands its arguments on to a parser in its own module.
        module = importlib.import_module(f"wireproof.commands.{command.name}")
        yield from _sections(name, typer.main.get_command(module.command))
    else:
        hints = get_type_hints(command.callback)
        rows = [_parameter_row(each, hints[each.name]) for each in command.params if not each.hidden]
        yield _section(f"## {name}", command.help or "", rows)


def _check_sections() -> Iterator[str]:
    yield _section("## wireproof check", project.HELP, map(_flag_row, project.FLAGS))
    common = list(flags_of(CheckOptions).values())
    yield _section("### Options of every suite", "These follow `wireproof check SUITE`.", map(_flag_row, common))
    for suite in map(load_suite, suites_with_defects()):
        flags = flags_of(suite.options)
        lacking = code(
            flag.flag if flag.flag != flag.name else flag.metavar for flag in common if flag.name not in flags
        )
        text = f"{suite.title}. {suite.scope}" + (lacking and f" It does not take {lacking}.")
        own = (flag for flag in flags.values() if flag not in common)
        yield _section(f"### wireproof check {suite.name}", text, map(_flag_row, own))


def _section(heading: str, text: str, rows: Iterable[Row]) -> str:
    table = "\n" + markdown_table(("Option", "Meaning"), listed) if (listed := list(rows)) else ""
    return f"{heading}\n\n{as_text(text)}\n{table}"


def _flag_row(flag: Flag) -> Row:
    values = _choices(flag.kind) or [flag.metavar]
    return _row([] if flag.flag == flag.name else [flag.flag, *flag.aliases], "|".join(values), flag.help)


def _parameter_row(parameter: Any, hint: Any) -> Row:
    names = [name for name in (*parameter.opts, *parameter.secondary_opts) if name.startswith("-")]
    is_switch = getattr(parameter, "is_flag", False)
    value = "" if is_switch else parameter.metavar or "|".join(_choices(hint)) or "VALUE"
    has_default = not is_switch and parameter.default not in (None, "") and getattr(parameter, "show_default", True)
    default = f" Default: `{getattr(parameter.default, 'value', parameter.default)}`." if has_default else ""
    return _row(names, value, (parameter.help or "") + default)


def _choices(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    if isinstance(hint, type) and issubclass(hint, Enum):
        return [str(each.value) for each in hint]
    return [choice for each in get_args(hint) for choice in _choices(each)]


def _row(names: Sequence[str], value: str, text: str) -> Row:
    # Renderers disagree about a bar inside code in a table.
    spelt = [f"{name} {each}".strip() for each in value.split("|") for name in names or [""]]
    if "[" in value or len(spelt) > 3:
        spelt = [f"{name} {value.replace('|', ' or ')}".strip() for name in names or [""]]
    return code(spelt), as_text(text)
