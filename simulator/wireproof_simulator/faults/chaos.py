"""Random faults that heal, drawn from the seed before the run starts."""

import random
from collections.abc import Sequence

from wireproof_simulator.faults.kind import Fault, FaultKind, Scope, Selection
from wireproof_simulator.kernel.machines import Site

SHORTEST = 2.0
PAIRWISE_SHARE = 1 / 3


def draw_faults(
    seed: int,
    sites: Sequence[Site],
    services: Sequence[str],
    *,
    duration: float,
    per_hour: float,
    kinds: Sequence[type[FaultKind]],
    longest: float,
) -> list[Fault]:
    """Times are whole milliseconds, so that the faults can be written into a scenario file as they are."""
    dice = random.Random(f"chaos {seed}")
    targets: dict[Scope, Sequence[int | str]] = {
        "machine": range(len(sites)),
        "rack": sorted({site.rack for site in sites}),
        "zone": sorted({site.zone for site in sites}),
        "service": services,
    }
    scope_weights = (6, 1, 2, 1 if services else 0)
    faults: list[Fault] = []
    at = 0.0
    while per_hour and (at := round(at + dice.expovariate(per_hour / 3600), 3)) < duration - SHORTEST:
        [kind] = dice.choices(kinds, [kind.weight for kind in kinds])
        [scope] = dice.choices(list(targets), scope_weights)
        if kind.leaves_damage:
            if any(fault.kind.leaves_damage for fault in faults):
                continue
            scope = "machine"
        scope = scope if scope in kind.scopes else kind.scopes[0]
        count = dice.randint(1, kind.most_machines) if scope == "machine" and kind.most_machines > 1 else 1
        chosen = tuple(sorted(dice.sample(targets[scope], min(count, len(targets[scope])))))
        lasts = round(min(dice.uniform(SHORTEST, longest), duration - at - 0.001), 3)
        written = kind.draw([dice.random() for _ in range(kind.draws)])
        rest = [each for each in targets[scope] if each not in chosen] if kind.has_other_side else []
        others = Selection(scope, (dice.choice(rest),)) if rest and dice.random() < PAIRWISE_SHARE else None
        faults.append(Fault(at, kind.model_validate(written), scope, chosen, lasts, written, others))
    return faults
