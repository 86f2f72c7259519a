"""The figures and plots of the Crossplane world."""

import math
from bisect import bisect_left
from collections.abc import Sequence

from wireproof_reports.simulation import Figure
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import Plot, figure
from wireproof_simulator.worlds.crossplane.api import Change, Composite
from wireproof_simulator.worlds.crossplane.reconcile import Result

RECENT_SECONDS = 60.0

PLOTS = (
    Plot(
        "Queue depth",
        "count",
        {"queue_depth": "waiting for a worker", "busy_workers": "being reconciled"},
        shows_action=True,
    ),
    Plot(
        "Time to ready",
        "seconds",
        {"recent_time_to_ready": "median of the last minute", "longest_unready": "longest still waiting"},
    ),
    Plot("Composites", "count", {"ready_composites": "ready", "unready_composites": "not ready"}, shows_action=True),
    Plot(
        "Reconciles",
        "per-second",
        {"reconciles": "all", "reconciles_failed": "failed", "function_calls": "function calls"},
        rate=True,
    ),
)

SENTENCES = {
    "composite-created": "It was created.",
    "composite-edited": "It was edited, to {0}.",
    "composite-status": "Its status was written, with {all}.",
    "resource-created": "Its resource {0} was created.",
    "resource-updated": "Its resource {0} was updated.",
    "resource-ready": "Its resource {0} became ready.",
    "resource-deleted": "Its resource {0} was deleted.",
    "reconcile-failed": "A reconcile failed: {0}",
    "edit-refused": "An edit was refused: {0}",
    "breaker-opened": "Its circuit breaker opened.",
}


class Measures:
    """Time to ready runs from a composite's creation, or an edit, to a reconcile that saw it and found it ready."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._composites = 0
        self._unready_since: dict[Composite, float] = {}
        self._ready_at: list[float] = []
        self._times_to_ready: list[float] = []
        self._latest_times: dict[Composite, float] = {}
        self._longest_wait = 0.0
        self._served = False
        self._outage_since: float | None = None
        self._past_outages = 0.0

    @property
    def outage(self) -> float:
        return self._past_outages + (0 if self._outage_since is None else self._simulation.now - self._outage_since)

    def changed(self, change: Change, composite: Composite, key: str) -> None:
        self._composites += change is Change.CREATED
        if change in (Change.CREATED, Change.EDITED):
            self._unready_since.setdefault(composite, self._simulation.now)
        elif change in (Change.RESOURCE_CREATED, Change.RESOURCE_DELETED):
            self._simulation.counters["resources_created" if key in composite.resources else "resources_deleted"] += 1

    def began(self, composite: Composite, waited: float) -> None:
        self._longest_wait = max(self._longest_wait, waited)

    def ended(self, composite: Composite, generation: int, result: Result) -> None:
        if result.failure:
            self._simulation.counters["reconciles_failed"] += 1
        elif result.ready and generation == composite.generation and composite in self._unready_since:
            now = self._simulation.now
            self._latest_times[composite] = seconds = now - self._unready_since.pop(composite)
            self._ready_at.append(now)
            self._times_to_ready.append(seconds)

    def serving(self, serving: bool) -> None:
        """The wait for the first replicas to start is no outage."""
        self._served |= serving
        self._past_outages = self.outage
        self._outage_since = self._simulation.now if self._served and not serving else None

    def gauges(self) -> dict[str, float]:
        now = self._simulation.now
        recent = self._times_to_ready[bisect_left(self._ready_at, now - RECENT_SECONDS) :]
        return {
            "recent_time_to_ready": _rank(recent, 0.5) or 0.0,
            "longest_unready": now - next(iter(self._unready_since.values()), now),
            "ready_composites": self._composites - len(self._unready_since),
            "unready_composites": len(self._unready_since),
        }

    def figures(self, deepest_queue: int, store_cluster: Composite | None) -> list[Figure]:
        times, counters, waiting = self._times_to_ready, self._simulation.counters, len(self._unready_since)
        note = f"{waiting:,} never got ready" if waiting else ""
        figures = [
            figure("time_to_ready_median", "Time to ready, median", _rank(times, 0.5, waiting), "seconds", note),
            figure("time_to_ready_max", "Time to ready, longest", _rank(times, 1, waiting), "seconds", note),
            figure("queue_depth_max", "Deepest queue", deepest_queue),
            figure("queue_wait_max", "Longest wait for a worker", self._longest_wait, "seconds"),
            figure("control_plane_outage", "Time unable to reconcile", self.outage, "seconds"),
            figure(
                "failed_reconciles",
                "Failed reconciles",
                counters["reconciles_failed"],
                note=f"of {counters['reconciles']:,}",
            ),
        ]
        if store_cluster:
            late = store_cluster in self._unready_since
            seconds = None if late else self._latest_times[store_cluster]
            note = "they never all started" if late else "after the last edit"
            figures.append(figure("time_to_add_stores", "Time to add stores", seconds, "seconds", note))
        return figures


def _rank(values: Sequence[float], share: float, endless: int = 0) -> float | None:
    """So many more waits have not ended, and rank last."""
    rank = math.ceil(share * (len(values) + endless))
    return sorted(values)[rank - 1] if 0 < rank <= len(values) else None
