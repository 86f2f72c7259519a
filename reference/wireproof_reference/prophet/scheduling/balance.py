"""Evens out leaders and replicas among the stores, for each group key on its own."""

from collections.abc import Callable
from dataclasses import dataclass

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.prophet.channels import Channels
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.scheduling.fit import Fit, Fitter
from wireproof_reference.prophet.scheduling.loads import GroupLoads, Loads, Ranking
from wireproof_reference.prophet.scheduling.operators import Kind, Operator, Operators
from wireproof_reference.prophet.scheduling.plans import Change, Planner
from wireproof_reference.prophet.scheduling.selection import Selection
from wireproof_reference.prophet.scheduling.steps import Transfer
from wireproof_reference.prophet.scheduling.waiting import Wait
from wireproof_reference.prophet.shards import Replica, Shard, Shards

BUSY_PAUSE_SECONDS = 0.1
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 5.0
BACK_OFF = 1.3

STARTS_PER_ROUND = 16
SOURCES_PER_TRY = 8
SHARDS_PER_SOURCE = 4

LEADER_GAP = 2
TOLERANCE = 0.005
"""Stores count as even within this many shards for each replica that the fullest one holds."""
FEW_SHARDS = 50
"""Empty shards are worth moving only in a cluster with fewer than this."""


@dataclass
class Pace:
    pause: float = FIRST_PAUSE_SECONDS
    # How many of the most loaded stores to pass over, so that those which cannot be helped starve no others.
    skipped_for_leaders: int = 0
    skipped_for_replicas: int = 0


class Balancer:
    def __init__(
        self,
        context: Context,
        shards: Shards,
        loads: Loads,
        fitter: Fitter,
        selection: Selection,
        planner: Planner,
        operators: Operators,
        channels: Channels,
    ) -> None:
        self._context = context
        self._shards = shards.by_id
        self._loads = loads
        self._fitter = fitter
        self._selection = selection
        self._planner = planner
        self._operators = operators
        self._channels = channels
        self._paces: dict[bytes, Pace] = {}
        self.enabled = False

    def wake(self, group_key: bytes, seconds: float = FIRST_PAUSE_SECONDS) -> None:
        if self.enabled:
            self._context.after(("balance", group_key), seconds, lambda: self._round(group_key))

    def wake_all(self) -> None:
        for group_key, group in self._loads.groups.items():
            if group.shard_count > 1:
                self.wake(group_key)

    def _round(self, group_key: bytes) -> None:
        """Sleeps for good once the group is even; a change of load wakes it."""
        group, pace = self._loads.of(group_key), self._paces.setdefault(group_key, Pace())
        if group.shard_count <= 1 or not self.enabled:
            del self._paces[group_key]
            return
        margin = 2 * self._tolerance(group)(0)
        leaders = self._even_out(Kind.LEADER, group, group.by_leaders, LEADER_GAP, pace.skipped_for_leaders, self.lead)
        replicas = self._even_out(Kind.MOVE, group, group.by_size, margin, pace.skipped_for_replicas, self.move)
        (transfers, pace.skipped_for_leaders), (moves, pace.skipped_for_replicas) = leaders, replicas
        pace.pause = BUSY_PAUSE_SECONDS if transfers or moves else min(pace.pause * BACK_OFF, LONGEST_PAUSE_SECONDS)
        if _exceeds(group.by_leaders, 0, LEADER_GAP) or _exceeds(group.by_size, 0, margin):
            self.wake(group_key, pace.pause)
        else:
            del self._paces[group_key]

    def _even_out(
        self,
        kind: Kind,
        group: GroupLoads,
        ranking: Ranking,
        gap: float,
        skipped: int,
        relieve: Callable[[GroupLoads, int], Operator | None],
    ) -> tuple[int, int]:
        """Returns how many operators it started, and how many stores to pass over next time."""
        started = failed = 0
        while started < STARTS_PER_ROUND and failed < SOURCES_PER_TRY and not self._operators.obstacle(kind):
            if not _exceeds(ranking, skipped, gap):
                return started, 0
            if operator := relieve(group, ranking.ascending()[-1 - skipped][-1]):
                self._operators.start(operator)
                started += 1
            else:
                skipped, failed = skipped + 1, failed + 1
        return started, skipped

    def lead(self, group: GroupLoads, source: int) -> Operator | None:
        loads = group.by_store
        most = loads[source].leader_count - LEADER_GAP
        for shard in self._sample(group.of(source).leaders):
            if min([loads[replica.store].leader_count for replica in shard.replicas]) > most:
                continue
            if (fit := self.sound_fit(shard)) and all(rule.role != rpcpb.Leader for rule, _ in fit.rules):
                voters = [each for rule, replicas in fit.rules if rule.role == rpcpb.Voter for each in replicas]
                heir = self._planner.heir(shard, fit, voters)
                if heir and group.of(heir.store).leader_count <= most:
                    return Operator(Kind.LEADER, "balance leaders", shard, [Transfer(heir)])
        return None

    def move(self, group: GroupLoads, source: int) -> Operator | None:
        if self._operators.obstacle(Kind.MOVE, [source]):
            return None
        score, tolerance = group.size_score(source) or 0, self._tolerance(group)
        lowest = self._selection.lowest_ready_score(group)
        if score - 2 * tolerance(0) < lowest:
            return None
        for shard in self._sample(group.of(source).shards):
            most = score - 2 * tolerance(shard.size)
            is_worth_it = most >= lowest and (shard.size > 1 or len(self._shards) < FEW_SHARDS)
            if not (is_worth_it and (fit := self.sound_fit(shard))):
                continue
            rule, replicas, old = next((*each, old) for each in fit.rules for old in each[1] if old.store == source)
            (store,), others = self._fitter.stores_of((old,)), self._fitter.stores_of(replicas, without=old)
            taken = {replica.store for replica in shard.replicas}
            if target := self._selection.lighter_store(shard.group_key, rule, others, taken, store, most):
                steps = self._planner.plan(shard, fit, Change(add=[Replica(0, target.id, old.role)], remove=[old]))
                if not isinstance(steps, Wait):
                    return Operator(Kind.MOVE, "balance replicas", shard, steps)
        return None

    def _tolerance(self, group: GroupLoads) -> Callable[[int], float]:
        """By the size of the shard to be moved."""
        ranks = group.by_size.ascending()
        fullest = len(group.of(ranks[-1][-1]).shards) if ranks else 0
        mean, factor = group.total_size / group.shard_count, max(1, TOLERANCE * fullest)
        return lambda size: max(size, mean) * factor

    def _sample(self, ids: BitMap64) -> list[Shard]:
        """A few of the shards, evenly spaced from a random one."""
        count, start = len(ids), self._context.random.random()
        taken = min(count, SHARDS_PER_SOURCE)
        return [self._shards[ids[int((start + step / taken) * count) % count]] for step in range(taken)]

    def sound_fit(self, shard: Shard) -> Fit | None:
        """None unless the shard is healthy and idle."""
        if shard.down or self._operators.is_engaged(shard.id) or not self._channels.reaches_leader(shard):
            return None
        if not all(self._fitter.is_well(shard, each) for each in shard.replicas):
            return None
        fit = self._fitter.fit(shard)
        return fit if fit.is_exact(shard) else None


def _exceeds(ranking: Ranking, from_top: int, gap: float) -> bool:
    """Whether that store is at least `gap` above the lowest."""
    ranks = ranking.ascending()
    return from_top < len(ranks) and ranks[-1 - from_top][0] - ranks[0][0] >= gap
