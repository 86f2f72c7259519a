"""How a safe run ended, and what stood in the way of a repair."""

from collections import Counter
from collections.abc import Iterable

from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Outcome
from wireproof_simulator.prophet.cluster import Cluster

LOW_SPACE = 0.2
REASONS_SHOWN = 3


def converged_outcome(cluster: Cluster) -> Outcome:
    stuck = cluster.availability.without_quorum
    if not stuck.ever:
        return Outcome(kind="repaired")
    longest = format_quantity(stuck.longest(), "seconds")
    return Outcome(kind="unavailable", detail=f"{_shards(len(stuck.ever))} had no quorum, for {longest} at most")


def blocked_outcome(cluster: Cluster, shard_ids: Iterable[int]) -> Outcome:
    if cluster.prophet.view() is None:
        return Outcome(kind="not-repaired", detail="no node of Prophet leads")
    reasons = Counter(_reason(cluster, id_) for id_ in shard_ids)
    parts = [f"{_shards(count)}: {reason}" for reason, count in reasons.most_common(REASONS_SHOWN)]
    running = [store for store in cluster.stores.values() if store.machine.running]
    if full := sum(store.available < LOW_SPACE * store.capacity for store in running):
        parts.append(f"{full:,} of {len(running):,} running stores are low on disk space")
    return Outcome(kind="not-repaired", detail="; ".join(parts))


def _reason(cluster: Cluster, id_: int) -> str:
    group = cluster.groups.get(id_)
    leader = group.leader() if group else None
    if id_ in cluster.availability.without_quorum.since:
        return "a majority of the voters is out of reach"
    if leader and not leader.store.uplink.rounds:
        return "the leader cannot reach Prophet"
    if obstacle := cluster.prophet.obstacle(id_):
        return obstacle
    if leader and not leader.down:
        machines = [cluster.stores[each.member.store].machine for each in leader.progress.values()]
        if any(not machine.running or machine.side != leader.machine.side for machine in machines):
            return "no replica has been reported as down, which takes max_down_time"
    return "Prophet has no change under way"


def _shards(count: int) -> str:
    return f"{count:,} shard{'s' * (count != 1)}"
