"""The settings that a sweep compares. Each is the scenario with more `--set` assignments, so `simulate` repeats it."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import yaml

from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import Document
from wireproof_simulator.faults.kind import Fault
from wireproof_simulator.faults.kinds import Crash
from wireproof_simulator.kernel.places import Places
from wireproof_simulator.scenario.fault_entries import fault_entry
from wireproof_simulator.scenario.load import read_scenario, setup_of
from wireproof_simulator.scenario.setup import Setup

MAX_VARIANTS = 1000
LOSS_AT_SHARE = 0.1


@dataclass(frozen=True)
class Loss:
    """`--each`. Times that are None come from the scenario's first crash of that scope, if it has one."""

    scope: Literal["zone", "rack", "machine"]
    at: float | None = None
    lasts: float | None = None


@dataclass(frozen=True)
class Variant:
    label: str
    assignments: Sequence[str]
    document: Document
    setup: Setup
    note: str = ""


def variants_of(
    source: str, assignments: Sequence[str], varied: Sequence[str], loss: Loss | None, tried: str = ""
) -> list[Variant]:
    """Every combination, each with the assignment that --find has `tried`.

    All are loaded here, so that a bad one is refused before any run.
    """
    axes = [_choices(text) for text in varied]
    if tried and any(axis[0].partition("=")[0] == tried.partition("=")[0] for axis in axes):
        raise InputError(f"--vary {tried.partition('=')[0]}: --find searches this key. Leave one of them out.")
    keys = [axis[0].partition("=")[0] for axis in axes]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise InputError(f"--vary {twice}: it is given twice. List all its values in one option.")
    if "seed" in keys:
        raise InputError("--vary seed: to choose the seeds, use --seeds and --first-seed.")
    _check_count(math.prod(map(len, axes)))
    variants: list[Variant] = []
    for chosen in itertools.product(*axes):
        try:
            own = [tried, *chosen] if tried else chosen
            variant = _load(source, ", ".join(own), [*assignments, *own])
        except InputError as error:
            raise _blaming_vary(error, keys, chosen) from None
        variants += _losing_each(source, variant, loss, len(variants)) if loss else [variant]
    return variants


def _load(source: str, label: str, assignments: Sequence[str], note: str = "") -> Variant:
    document = read_scenario(source, assignments)
    return Variant(label, assignments, document, setup_of(document), note)


def _blaming_vary(error: InputError, keys: Sequence[str], chosen: Sequence[str]) -> InputError:
    message = str(error)
    if any(message.startswith(f"--set {key}") for key in keys):
        return InputError(message.replace("--set", "--vary", 1))
    return InputError(f"with {', '.join(chosen)}: {message}") if chosen else error


def _choices(text: str) -> list[str]:
    key, _, listed = text.partition("=")
    try:
        node = yaml.compose(f"[{listed}]")
    except (yaml.YAMLError, RecursionError):
        node = None
    items = node.value if isinstance(node, yaml.SequenceNode) else ()
    values = [listed[each.start_mark.index - 1 : each.end_mark.index - 1] for each in items]
    if len(values) < 2 or len(set(values)) < len(values):
        example = "--vary prophet.replicas=3,5"
        raise InputError(f"--vary {text}: expected key.path=a,b with two or more different values, as in {example}.")
    return [f"{key.strip()}={value}" for value in values]


def _losing_each(source: str, variant: Variant, loss: Loss, so_far: int) -> Iterator[Variant]:
    setup, places = variant.setup, Places(variant.setup.sites)
    _check_count(so_far + len(places.names[loss.scope]))
    entries = list(variant.document.data.get("faults", ()))
    # A scenario about a lost zone would otherwise lose two at once.
    crashes = (place for place, fault in enumerate(setup.faults) if (fault.kind, fault.scope) == (Crash(), loss.scope))
    position = next(crashes, len(entries))
    moved = position < len(entries)
    usual = setup.faults[position] if moved else Fault(setup.scenario.duration * LOSS_AT_SHARE, Crash(), loss.scope, ())
    crash = replace(usual, at=round(usual.at, 6) if loss.at is None else loss.at, lasts=loss.lasts or usual.lasts)
    for number in places.names[loss.scope]:
        entry = fault_entry(replace(crash, targets=(number,)), places)
        assignment = f"faults[{position}]={json.dumps(entry)}" if moved else f"faults={json.dumps([*entries, entry])}"
        label = ", ".join(filter(None, (variant.label, f"without {places.phrase(loss.scope, [number])}")))
        note = f"Each {loss.scope} in turn crashes at {entry['at']}, for {entry.get('for', 'good')}"
        note += f", in place of the scenario's own crash of a {loss.scope}." if moved else "."
        yield _load(source, label, [*variant.assignments, assignment], note)


def _check_count(count: int) -> None:
    if count > MAX_VARIANTS:
        raise InputError(f"--vary and --each make {count:,} settings or more, and the limit is {MAX_VARIANTS:,}.")
