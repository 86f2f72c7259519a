"""What each store held over time."""

from collections import defaultdict
from typing import Literal, NamedTuple

from wireproof_reports.simulation import StoreHistory
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.store import Store

MOST_POINTS = 60_000
"""Of all stores together. Beyond that, each keeps its changes of state and an even choice of the rest."""

State = Literal["up", "down", "draining", "gone"]


class Point(NamedTuple):
    time: float
    replicas: int
    leaders: int
    state: State


class Placement:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._points: defaultdict[Store, list[Point]] = defaultdict(list)

    def look(self, store: Store) -> None:
        seen, points = (len(store.held), len(store.leading), _state(store)), self._points[store]
        if not points or points[-1][1:] != seen:
            points.append(Point(self._cluster.simulation.now, *seen))

    def histories(self) -> list[StoreHistory]:
        self.look_at_all()
        most = max(2, MOST_POINTS // max(1, len(self._points)))
        return [_history(store, _thinned(points, most)) for store, points in self._points.items()]

    def look_at_all(self) -> None:
        for store in self._cluster.stores.values():
            self.look(store)


def _state(store: Store) -> State:
    if store.machine.running and not store.leaving:
        return "up"
    if store.is_lost or (store.leaving and not store.held):
        return "gone"
    return "draining" if store.machine.running else "down"


def _thinned(points: list[Point], most: int) -> list[Point]:
    step, last = -(-len(points) // most), len(points) - 1
    return [each for n, each in enumerate(points) if not n % step or n == last or each.state != points[n - 1].state]


def _history(store: Store, points: list[Point]) -> StoreHistory:
    times, replicas, leaders, states = map(list, zip(*points, strict=True))
    site = store.home.site
    return StoreHistory(
        name=store.name,
        machine=site.name,
        zone=site.zone_name,
        rack=site.rack_name,
        times=times,
        replicas=replicas,
        leaders=leaders,
        states=states,
    )
