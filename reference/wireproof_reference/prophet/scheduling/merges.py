"""Merges a small shard into a neighbour, after moving its replicas to the neighbour's stores."""

import math
from collections.abc import Iterator

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_reference.prophet.channels import Channels
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.rules import Rules
from wireproof_reference.prophet.scheduling.checker import Proposal
from wireproof_reference.prophet.scheduling.fit import Fit, Fitter
from wireproof_reference.prophet.scheduling.health import Health
from wireproof_reference.prophet.scheduling.operators import Kind, Operator, Operators
from wireproof_reference.prophet.scheduling.plans import Change, Planner
from wireproof_reference.prophet.scheduling.steps import Merge
from wireproof_reference.prophet.scheduling.waiting import Wait
from wireproof_reference.prophet.shards import Replica, Shard, Shards

MAX_SOURCE_MIB = 20
MAX_SOURCE_KEYS = 200_000
MAX_TARGET_MIB = 500
EXEMPTION_SLOTS = 20
"""Exemptions end together, this many times in each `merge_time`, so that they need few timers."""


def size_class(shard: Shard) -> tuple[bool, bool]:
    """Whether it is small enough to be merged, and to be merged into."""
    size, keys = shard.usage[:2]
    return size <= MAX_SOURCE_MIB and keys <= MAX_SOURCE_KEYS, size <= MAX_TARGET_MIB


class Merges:
    def __init__(
        self,
        context: Context,
        shards: Shards,
        rules: Rules,
        health: Health,
        fitter: Fitter,
        planner: Planner,
        operators: Operators,
        channels: Channels,
    ) -> None:
        self._context = context
        self._shards = shards
        self._rules = rules
        self._health = health
        self._fitter = fitter
        self._planner = planner
        self._operators = operators
        self._channels = channels
        self._split_at: dict[int, float] = {}

    def exempt(self, id_: int) -> None:
        if id_ in self._shards.by_id:
            self._split_at[id_] = self._context.now

    def forget(self, id_: int) -> None:
        self._split_at.pop(id_, None)

    def proposals(self, shard: Shard, fit: Fit) -> Iterator[Proposal]:
        """With either neighbour and in either direction, since only the shard that changed is checked."""
        if not (self._context.settings.merge and shard.owns_range and fit.is_exact(shard)):
            return
        for neighbour in sorted(self._shards.neighbours(shard), key=lambda each: each.size):
            for source, target in ((shard, neighbour), (neighbour, shard)):
                if size_class(source)[0] and size_class(target)[1] and (proposal := self._merge(source, target)):
                    yield proposal

    def _merge(self, source: Shard, target: Shard) -> Proposal | None:
        now, period = self._context.now, self._context.settings.merge_time
        split_at = max(self._split_at.get(shard.id, 0.0) for shard in (source, target))
        if (free_at := max(source.elected_at, target.elected_at, split_at) + period) > now:
            slot = math.ceil(free_at * EXEMPTION_SLOTS / period)
            return Wait("too soon to merge", slot, slot * period / EXEMPTION_SLOTS)
        fit = self._fitter.fit(source)
        if not (self._is_free(source, fit) and self._is_free(target, self._fitter.fit(target))):
            return None
        left = source if source.end == target.start else target
        if source.rule_groups != target.rule_groups or self._rules.is_boundary(left.end):
            return None
        change = _alignment(source, target)
        if obstacle := self._operators.obstacle(Kind.MERGE, [replica.store for replica in change.remove]):
            return obstacle
        for store in self._fitter.stores_of(tuple(change.add)):
            if not self._health.conditions[store.id].has_room:
                return Wait("the stores of the merge target have no room", store.id, now + period)
            if (ready_at := self._health.can_receive_at(store)) > now:
                return Wait("the stores of the merge target are busy", store.id, ready_at)
        steps = self._planner.plan(source, fit, change)
        if isinstance(steps, Wait):
            return steps
        return Operator(Kind.MERGE, "merge", source, [*steps, Merge(target.encoded)], partner=target.id)

    def _is_free(self, shard: Shard, fit: Fit) -> bool:
        return not self._operators.is_engaged(shard.id) and self._channels.reaches_leader(shard) and fit.is_exact(shard)


def _alignment(source: Shard, target: Shard) -> Change:
    roles = {replica.store: replica.role for replica in target.replicas}
    differing = [replica for replica in source.replicas if roles.get(replica.store, replica.role) != replica.role]
    return Change(
        add=[Replica(0, store, role) for store, role in roles.items() if not source.replica_on(store)],
        promote=[replica for replica in differing if replica.role == metapb.Learner],
        demote=[replica for replica in differing if replica.role != metapb.Learner],
        remove=[replica for replica in source.replicas if replica.store not in roles],
    )
