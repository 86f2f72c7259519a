"""Random operations, drawn from the seed before the run starts."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.operations.kind import Operation, OperationKind


def draw_operations(
    seed: int,
    sites: Sequence[Site],
    settings: Mapping[str, Sequence[tuple[Any, Any]]],
    *,
    duration: float,
    per_hour: float,
    kinds: Sequence[type[OperationKind]],
) -> list[Operation]:
    """`settings` has, by path, the values that may be set: each as it is written and as it is read."""
    dice = random.Random(f"operations {seed}")
    operations: list[Operation] = []
    at = 0.0
    while per_hour and (at := round(at + dice.expovariate(per_hour / 3600), 3)) < duration:
        kind = dice.choice(kinds)
        if kind.is_final and any(isinstance(each.kind, kind) for each in operations):
            continue
        written = kind.draw(dice)
        drawn = kind.model_validate(written)
        if kind.scopes:
            machine, scope = dice.randrange(len(sites)), kind.chaos_scope
            target = machine if scope == "machine" else getattr(sites[machine], scope)
            operations.append(Operation(at, drawn, scope, (target,), written))
        elif settings:
            path = dice.choice(list(settings))
            (world, _, key), (text, value) = path.partition("."), dice.choice(settings[path])
            operations.append(Operation(at, drawn, written={kind.name: {path: text}}, changes={world: {key: value}}))
    return operations
