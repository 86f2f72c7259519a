"""Puts a user's scheduler into the reference Prophet, in place of its balancer and of its choice among equal stores."""

import math
from collections.abc import Container, Sequence
from typing import Any

from wireproof_reference.prophet.rules import Rule
from wireproof_reference.prophet.scheduling.balance import Balancer
from wireproof_reference.prophet.scheduling.scheduler import Scheduler
from wireproof_reference.prophet.scheduling.selection import Selection
from wireproof_reference.prophet.scheduling.waiting import Wait
from wireproof_reference.prophet.stores import Store
from wireproof_simulator.scenario.datacenter import Datacenter
from wireproof_simulator.scenario.policies import Policy
from wireproof_simulator.worlds.prophet.driver.scheduler_view import ClusterView, StoreView
from wireproof_simulator.worlds.prophet.section import Prophet

BUILT_IN = "built-in"
SCHEDULER = Policy[Any]("prophet.scheduler", {BUILT_IN: None}, parameters="cluster", methods=("schedule", "place"))

SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.1, 30.0
"""A run ends after a minute without a move, so the scheduler must have had its turn by then."""


def scheduler_parts(section: Prophet, datacenter: Datacenter) -> list[type]:
    name = section.scheduler
    if (own := SCHEDULER.load(name, datacenter.setup)) is None:
        return []
    interval = getattr(own, "interval", 1.0)
    if not (isinstance(interval, int | float) and SHORTEST_INTERVAL <= interval <= LONGEST_INTERVAL):
        wanted = f"Give seconds, from {SHORTEST_INTERVAL:g} to {LONGEST_INTERVAL:g}"
        raise SCHEDULER.blame(name, f"has the interval {interval!r:.40}. {wanted}")

    class OwnScheduler(Scheduler):
        def __init__(self, *parts: Any) -> None:
            super().__init__(*parts)
            if isinstance(self.selection, OwnSelection):
                self.selection.scheduler = self
            if hasattr(own, "schedule"):
                self._context.after("own scheduler", interval, self._take_turn)

        def view(self) -> ClusterView:
            return ClusterView(self._context, self._stores.by_id, self._shards.by_id, self)

        def _take_turn(self) -> None:
            self._context.after("own scheduler", interval, self._take_turn)
            if self.balancer.enabled:
                with self.view() as view:
                    returned = SCHEDULER.call(name, own.schedule, view)
                if returned is not None:
                    problem = f"returned {type(returned).__name__} from schedule"
                    raise SCHEDULER.blame(name, f"{problem}. Call cluster.move or cluster.transfer, and return nothing")

    class NoBalancer(Balancer):
        def wake(self, group_key: bytes, seconds: float = 0.0) -> None:
            pass

    class OwnSelection(Selection):
        scheduler: OwnScheduler

        def best_store(
            self, group_key: bytes, rule: Rule, others: Sequence[Store], taken: Container[int], *, above: int = -1
        ) -> Store | Wait:
            best = super().best_store(group_key, rule, others, taken, above=above)
            if isinstance(best, Wait):
                return best
            view = self.scheduler.view()
            candidates = [
                view.store(each.id) for each in self.lighter_stores(group_key, rule, others, taken, best, math.inf)
            ]
            chosen = SCHEDULER.call(name, own.place, list(candidates))
            if not (isinstance(chosen, StoreView) and chosen in candidates):
                raise SCHEDULER.blame(name, f"returned {chosen!r:.80} from place, which is none of the candidates")
            return self._stores[chosen.id]

    return [OwnScheduler, *[NoBalancer] * hasattr(own, "schedule"), *[OwnSelection] * hasattr(own, "place")]
