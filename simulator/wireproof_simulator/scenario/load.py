"""Loads a scenario, and refuses one whose parts do not fit together or that is beyond the limits."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.plumbing.documents import Document, read_document
from wireproof_simulator.scenario.cluster import read_cluster
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.entries import Entries
from wireproof_simulator.scenario.fault_entries import read_fault
from wireproof_simulator.scenario.model import MAX_FAULTS, Scenario
from wireproof_simulator.scenario.operation_entries import read_operation
from wireproof_simulator.scenario.overrides import override
from wireproof_simulator.scenario.registry import services_of, world_kinds
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.sections import parse


def built_in_scenarios() -> dict[str, Path]:
    folders = [world.scenarios for world in world_kinds().values() if world.scenarios]
    return dict(sorted((path.stem, path) for folder in folders for path in folder.glob("*.yaml")))


def load_scenario(source: str | Path, assignments: Sequence[str] = (), objects: Mapping[str, object] = {}) -> Setup:
    """`source` is a file or a built-in name, and `assignments` are as for `--set`."""
    return setup_of(read_scenario(source, assignments), objects)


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


def setup_of(document: Document, objects: Mapping[str, object] = {}) -> Setup:
    kinds, data = world_kinds(), document.data
    if isinstance(data, dict):
        known = [*(field.alias or name for name, field in Scenario.model_fields.items()), *kinds]
        for key in (key for key in data if key not in known):
            raise document.error([key], f"unknown key.{suggestion(str(key), known)}")
        data = {key: value for key, value in data.items() if key not in kinds}
    scenario = parse(document, [], Scenario, data)
    # A bare key takes all defaults.
    given: dict[str, object] = {
        name: {} if document.data[name] is None else document.data[name] for name in kinds if name in document.data
    }
    if not given:
        raise document.error([], f"there is nothing to simulate. Add a section: {', '.join(kinds)}.")
    sections = {name: parse(document, [name], kinds[name].section, each) for name, each in given.items()}

    read_apart = {"name": scenario.name or document.path.stem, "faults": [], "operations": []}
    context = Context(document, scenario.model_copy(update=read_apart), objects)
    context.sites = read_cluster(context, sections)
    for name, section in sections.items():
        if resolve := kinds[name].resolve:
            sections[name] = resolve(section, context)
    for noun in ("faults", "operations") if scenario.chaos else ():
        if getattr(scenario.chaos, f"{noun}_per_hour") * scenario.duration / 3600 > MAX_FAULTS:
            problem = f"that makes more than the limit of {MAX_FAULTS:,} {noun}."
            raise context.error(["chaos", f"{noun}_per_hour"], problem)
    services = services_of(sections)
    entries = Entries(document, context.places, services)
    operations = enumerate(scenario.operations)
    return Setup(
        context.scenario,
        sections,
        context.sites,
        [read_fault(entries, ["faults", n], each) for n, each in enumerate(scenario.faults)],
        services,
        context.hardware.topologies,
        context.files,
        context.loaded,
        {name: str(document.error(["limits", name], "")).rstrip(": ") for name in scenario.limits},
        context.notes,
        [read_operation(entries, ["operations", n], each, sections, context) for n, each in operations],
        {
            f"{name}.{key}": values
            for name, section in sections.items()
            if (changing := kinds[name].changing)
            for key, values in changing.draws(section).items()
        },
    )
