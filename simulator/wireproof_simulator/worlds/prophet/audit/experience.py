"""Availability and latency as clients see them."""

import math
from collections.abc import Sequence

from wireproof_reports.simulation import Figure
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import Plot, figure
from wireproof_simulator.worlds.prophet.clients.requests import Request
from wireproof_simulator.worlds.prophet.raft.shard import subject

PLOT = Plot("Sampled requests that failed", "count", {"reads_failed": "reads so far", "writes_failed": "writes so far"})

_SHARES = {"read": ("read_availability", "Read availability"), "write": ("writes_acknowledged", "Writes acknowledged")}


class Experience:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._waits: dict[str, list[float]] = {"read": [], "write": []}

    def began(self, request: Request) -> None:
        pass

    def ended(self, request: Request) -> None:
        simulation, kind = self._simulation, "write" if request.write else "read"
        self._waits[kind].append(simulation.now - request.began_at)
        simulation.counters[f"{kind}s_sampled"] += 1
        if request.value is None:
            simulation.counters[f"{kind}s_failed"] += 1
            simulation.record("request-failed", subject(request.shard) if request.shard else "clients", kind)

    def figures(self, kinds: Sequence[str]) -> list[Figure]:
        return [each for kind in kinds for each in self._figures(kind, *_SHARES[kind])]

    def _figures(self, kind: str, name: str, label: str) -> list[Figure]:
        waits, failed = sorted(self._waits[kind]), self._simulation.counters[f"{kind}s_failed"]
        note = f"of {len(waits):,} sampled {kind}s, {failed:,} failed" if waits else f"no {kind} was sampled"
        figures = [figure(name, label, 1 - failed / len(waits) if waits else None, "share", note, applies=bool(waits))]
        for ending, words, share in (("median", "median", 0.5), ("p99", "99th percentile", 0.99)):
            value = waits[math.ceil(share * len(waits)) - 1] if waits else None
            name, label = f"{kind}_latency_{ending}", f"{kind.title()} latency, {words}"
            figures.append(figure(name, label, value, "seconds", note * (not waits), applies=bool(waits)))
        return figures
