"""Loads a scenario, and refuses one whose parts do not fit together or that is beyond the limits."""

import math
from collections.abc import Sequence
from pathlib import Path

from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing.documents import Document, read_document
from wireproof_protos.plumbing.validation import Keys
from wireproof_simulator.kernel.faults import Fault
from wireproof_simulator.scenario.cluster import read_cluster
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.model import MAX_FAULTS, Amount, FaultEntry, Scenario
from wireproof_simulator.scenario.overrides import override
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.worlds import WORLDS, services_of, worlds_of


def built_in_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.yaml"))}


def load_scenario(source: str | Path, assignments: Sequence[str] = ()) -> Setup:
    """`source` is a file or a built-in name, and `assignments` are as for `--set`."""
    return setup_of(read_scenario(source, assignments))


def read_scenario(source: str | Path, assignments: Sequence[str] = ()) -> Document:
    path, built_in = Path(source), built_in_scenarios()
    if str(source) in built_in and not path.is_file():
        path = built_in[str(source)]
    elif len(path.parts) == 1 and len(path.name) < 255 and not path.exists():
        raise InputError(
            f"{source}: no such file or built-in scenario.{suggestion(path.stem, built_in)} "
            "`wireproof list scenarios` shows those built in."
        )
    return override(read_document(path), assignments)


def setup_of(document: Document) -> Setup:
    scenario = document.parse(Scenario)
    if not worlds_of(scenario):
        raise document.error([], f"there is nothing to simulate. Add a section: {', '.join(WORLDS)}.")
    context = Context(document, scenario.model_copy(update={"name": scenario.name or document.path.stem}))
    read_cluster(context)
    for world in worlds_of(scenario):
        context.update(world.name, world.resolve(getattr(context.scenario, world.name), context))
    if scenario.chaos and scenario.chaos.faults_per_hour * scenario.duration / 3600 > MAX_FAULTS:
        raise context.error(["chaos", "faults_per_hour"], f"that makes more than the limit of {MAX_FAULTS:,} faults.")
    faults = [_fault(position, entry, context) for position, entry in enumerate(scenario.faults)]
    limit_places = {name: str(document.error(["limits", name], "")).rstrip(": ") for name in scenario.limits}
    return Setup(
        context.scenario,
        context.sites,
        faults,
        context.placements,
        context.hardware.topologies,
        context.files,
        context.loaded,
        limit_places,
        context.notes,
    )


def _fault(position: int, entry: FaultEntry, context: Context) -> Fault:
    selector = getattr(entry, entry.kind)
    scope, given = selector.scope, getattr(selector, selector.scope)
    keys: Keys = ["faults", position, entry.kind, scope]
    if scope != "service":
        given = [context.number(keys, scope, target) for target in given]
    else:
        for name in given:
            _check_service(str(name), keys, context)
    by = entry.by or Amount()
    targets = tuple(dict.fromkeys(given))
    lasts = entry.lasts or math.inf
    return Fault(entry.at, entry.kind, scope, targets, lasts, by.seconds, by.factor or 1.0, entry.rate or 0.0)


def _check_service(name: str, keys: Keys, context: Context) -> None:
    services = services_of(context.scenario)
    if name in services:
        return
    if owner := next((world for world in WORLDS.values() if name in world.services), None):
        raise context.error(keys, f"the service {name} needs a `{owner.name}` section.")
    raise context.error(
        keys, f"there is no service {name}.{suggestion(name, services)} Choose from {', '.join(services)}."
    )
