"""Random faults that heal, drawn from the seed before the run starts."""

import random
from collections.abc import Sequence

from wireproof_simulator.kernel.faults import Fault, Kind, Scope
from wireproof_simulator.kernel.machines import Site

WEIGHTS: dict[Kind, int] = {
    "crash": 6,
    "partition": 6,
    "pause": 3,
    "loss": 2,
    "slow": 2,
    "disk_full": 1,
    "clock_skew": 1,
}
SHORTEST = 2.0


def draw_faults(
    seed: int,
    sites: Sequence[Site],
    services: Sequence[str],
    *,
    duration: float,
    per_hour: float,
    kinds: Sequence[Kind],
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
    faults = []
    at = 0.0
    while per_hour and (at := round(at + dice.expovariate(per_hour / 3600), 3)) < duration - SHORTEST:
        [kind] = dice.choices(kinds, [WEIGHTS[kind] for kind in kinds])
        [scope] = dice.choices(list(targets), scope_weights)
        # A partition of several machines can divide a group in ways that one of a single machine cannot.
        count = dice.randint(1, 3) if (kind, scope) == ("partition", "machine") else 1
        chosen = tuple(sorted(dice.sample(targets[scope], min(count, len(targets[scope])))))
        lasts = round(min(dice.uniform(SHORTEST, longest), duration - at - 0.001), 3)
        seconds = {"slow": dice.uniform(0.01, 2), "clock_skew": dice.uniform(-60, 60)}.get(kind, 0.0)
        rate = dice.uniform(0.05, 0.6) if kind == "loss" else 0.0
        faults.append(Fault(at, kind, scope, chosen, lasts, seconds=round(seconds, 3), rate=round(rate, 2)))
    return faults
