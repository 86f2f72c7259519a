"""Chooses the store for a new replica: the best spread first, then the least load."""

import math
from collections.abc import Container, Iterator, Sequence

from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.rules import Rule
from wireproof_reference.prophet.scheduling.health import Health
from wireproof_reference.prophet.scheduling.loads import GroupLoads, Loads
from wireproof_reference.prophet.scheduling.spread import Tree, best_spread, spread_from, spreads_from, tree_of
from wireproof_reference.prophet.scheduling.waiting import NO_STORE, Wait
from wireproof_reference.prophet.stores import Location, Store, Stores


class Selection:
    def __init__(self, context: Context, stores: Stores, health: Health, loads: Loads) -> None:
        self._context = context
        self._stores = stores.by_id
        self._health = health
        self._loads = loads
        self._trees: dict[Rule, Tree] = {}
        self._places: dict[Rule, dict[int, Location]] = {}

    def forget_topology(self) -> None:
        self._trees.clear()
        self._places.clear()

    def best_store(
        self, group_key: bytes, rule: Rule, others: Sequence[Store], taken: Container[int], *, above: int = -1
    ) -> Store | Wait:
        """A store beside `others`, the rule's remaining replicas, with a spread `above` the one given.

        It waits for a busy store rather than settle for a worse spread, which would need a second move.
        """
        locations = [store.location(rule.location_labels) for store in others]
        limit, now = self.spread_limit(rule, locations), self._context.now
        if limit <= above:
            return NO_STORE
        best, best_at, widest = None, math.inf, above + 1
        for store, spread in self._candidates(group_key, rule, locations, taken, math.inf):
            if spread > widest or (spread == widest and best_at > now):
                ready_at = self._health.can_receive_at(store)
                if spread > widest or ready_at < best_at:
                    best, best_at, widest = store, ready_at, spread
                if widest >= limit and best_at <= now:
                    break
        if best is None:
            return NO_STORE
        if best_at > now:
            queue = rule.name, tuple(sorted(each[:1] for each in locations))
            setting = "store_limit" if best_at == self._health.additions.free_at(best.id) else ""
            return Wait("the best stores are busy", queue, best_at, setting)
        self._loads.of(group_key).by_size.stale.add(best.id)  # It draws a new lot, so that ties go round.
        return best

    def lighter_store(
        self, group_key: bytes, rule: Rule, others: Sequence[Store], taken: Container[int], old: Store, score: float
    ) -> Store | None:
        return next(self.lighter_stores(group_key, rule, others, taken, old, score), None)

    def lighter_stores(
        self, group_key: bytes, rule: Rule, others: Sequence[Store], taken: Container[int], old: Store, score: float
    ) -> Iterator[Store]:
        """From the least loaded up to this score, those that are ready and spread no worse than `old`."""
        locations = [store.location(rule.location_labels) for store in others]
        needed = spread_from(old.location(rule.location_labels), locations)
        for store, spread in self._candidates(group_key, rule, locations, taken, score):
            if spread >= needed and self._is_ready(store):
                yield store

    def lowest_ready_score(self, group: GroupLoads) -> float:
        """That of the least loaded store which could take a replica now."""
        for score, _, id_ in group.by_size.ascending():
            if self._health.conditions[id_].has_room and self._is_ready(self._stores[id_]):
                return score
        return math.inf

    def _is_ready(self, store: Store) -> bool:
        return self._health.can_receive_at(store) <= self._context.now

    def spread_limit(self, rule: Rule, locations: Sequence[Location]) -> int:
        if not rule.location_labels:
            return 0
        if rule not in self._trees:
            self._trees[rule] = tree_of(self._usable(rule).values())
        return best_spread(self._trees[rule], locations)

    def accepts(self, store: Store, rule: Rule) -> bool:
        return self._health.conditions[store.id].has_room and rule.allows(store)

    def _usable(self, rule: Rule) -> dict[int, Location]:
        if rule not in self._places:
            usable = (store for store in self._stores.values() if self.accepts(store, rule))
            self._places[rule] = {store.id: store.location(rule.location_labels) for store in usable}
        return self._places[rule]

    def _candidates(
        self, group_key: bytes, rule: Rule, locations: Sequence[Location], taken: Container[int], most: float
    ) -> Iterator[tuple[Store, int]]:
        """From the least loaded on, each with its spread."""
        usable, spreads = self._usable(rule), spreads_from(tuple(sorted(locations)), rule.isolation_depth)
        for score, _, id_ in self._loads.of(group_key).by_size.ascending():
            if score > most:
                return
            if (location := usable.get(id_)) is not None and (spread := spreads[location]) >= 0 and id_ not in taken:
                yield self._stores[id_], spread
