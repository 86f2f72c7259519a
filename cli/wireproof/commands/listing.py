"""`wireproof list`."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from wireproof.commands.defects import defects_of, suites_with_defects
from wireproof_conformance.engine.authoring.suite import load_suite, suite_names
from wireproof_protos.errors import InputError, suggestion
from wireproof_reference.defects import Defects
from wireproof_reference.services import SERVICES

SIMULATOR = "simulator"

Rows = Iterator[dict[str, Any]]


def _suites(only: str | None) -> Rows:
    for suite in map(load_suite, [only] if only else suite_names()):
        yield {
            "name": suite.name,
            "title": suite.title,
            "requirements": len(suite.catalogue),
            "scope": suite.scope,
        }


def _requirements(only: str | None) -> Rows:
    for suite in map(load_suite, [only] if only else suite_names()):
        for each in suite.requirements:
            yield {
                "name": each.id,
                "id": each.id,
                "level": each.level,
                "text": each.text,
                "suite": suite.name,
                "area": suite.area_of(each),
                "impact": each.impact.name.lower(),
                "launches": each.launches,
                "needs": each.needs,
            }


def _defects(only: str | None) -> Rows:
    for name in [only] if only else [*suites_with_defects(), SIMULATOR]:
        for defect in _defects_of(name):
            yield {"name": defect.name, "suite": name, "breaks": defect.breaks, "summary": defect.summary}


def _defects_of(name: str) -> Defects[Any]:
    if name != SIMULATOR:
        return defects_of(name)
    from wireproof_simulator.scenario.defects import all_defects

    return all_defects()


def _scenarios(only: str | None) -> Rows:
    from wireproof_simulator.scenario.load import built_in_scenarios, load_scenario
    from wireproof_simulator.scenario.registry import world_kinds

    if only not in (None, SIMULATOR, *suite_names(), *world_kinds()):
        raise InputError(f"there is no suite {only!r}.{suggestion(str(only), SERVICES)}")
    worlds = [only.partition("-")[0]] if only and only != SIMULATOR else []
    for name, path in built_in_scenarios().items():
        setup = load_scenario(path)
        if all(world in setup.sections for world in worlds):
            yield {"name": name, "description": setup.scenario.description, "file": str(path)}


_LISTINGS: dict[str, tuple[Callable[[str | None], Rows], tuple[str, ...]]] = {
    "suites": (_suites, ("name", "requirements", "title")),
    "requirements": (_requirements, ("id", "level", "text")),
    "defects": (_defects, ("name", "breaks", "summary")),
    "scenarios": (_scenarios, ("name", "description")),
}


def print_listing(what: str, suite: str | None, *, as_json: bool) -> None:
    if what not in _LISTINGS:
        raise InputError(f"cannot list {what!r}.{suggestion(what, _LISTINGS)} Choose from {', '.join(_LISTINGS)}.")
    source, columns = _LISTINGS[what]
    rows = list(source(suite))
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        print_table(columns, [[row[column] for column in columns] for row in rows])


def print_table(columns: tuple[str, ...], rows: list[list[Any]]) -> None:
    """In a pipe or a log, each row stays on one line."""
    table = Table(box=None, pad_edge=False)
    for position, column in enumerate(columns):
        table.add_column(column, no_wrap=position == 0, overflow="fold")
    for row in rows:
        table.add_row(*(Text(" ".join(cell) if isinstance(cell, tuple | list) else str(cell)) for cell in row))
    console = Console()
    if console.is_terminal:
        console.print(table)
        return
    wide = Console(width=10_000)
    with wide.capture() as captured:
        wide.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
