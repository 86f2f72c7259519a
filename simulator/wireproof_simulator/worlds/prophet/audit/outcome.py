"""How a safe run ended, and what stood in the way of a repair."""

from collections import Counter
from collections.abc import Iterable

from wireproof_reports.quantities import format_quantity
from wireproof_reports.simulation import Outcome
from wireproof_simulator.worlds.prophet.audit.availability import Availability
from wireproof_simulator.worlds.prophet.audit.convergence import QUIET
from wireproof_simulator.worlds.prophet.audit.placing import has_room
from wireproof_simulator.worlds.prophet.raft.node import ELECTION_TIMEOUT, TICK
from wireproof_simulator.worlds.prophet.store.cluster import Cluster

REASONS_SHOWN = 3
ONE_ELECTION = 2 * ELECTION_TIMEOUT + 2 * TICK
"""The longest that a shard is out of service when it loses its leader, and the first election succeeds."""


def converged_outcome(availability: Availability) -> Outcome:
    stuck, unled = availability.without_quorum, availability.leaderless
    if stuck.ever:
        detail = f"{_shards(len(stuck.ever))} had no quorum, for {_time(stuck.longest())} at most"
    elif unled.longest() > ONE_ELECTION:
        detail = f"a shard had no leader for {_time(unled.longest())}, which is longer than an election takes"
    elif availability.longest_without_writes > ONE_ELECTION:
        detail = f"a shard took no writes for {_time(availability.longest_without_writes)}"
    else:
        waited = f"shards waited up to {_time(unled.longest())} for an election" if unled.longest() >= 1 else ""
        return Outcome(kind="repaired", detail=waited)
    return Outcome(kind="unavailable", detail=detail)


def blocked_outcome(cluster: Cluster, availability: Availability, shard_ids: Iterable[int]) -> Outcome:
    if cluster.prophet.view() is None:
        return Outcome(kind="not-repaired", detail="no node of Prophet leads")
    parts = obstacles(cluster, availability, shard_ids)
    running = [store for store in cluster.stores.values() if store.machine.running and not store.leaving]
    if running and cluster.commands.moved_at > cluster.simulation.now - QUIET:
        counts = [len(store.held) for store in running]
        parts.append(f"Prophet is still at work, with {min(counts):,} to {max(counts):,} replicas on a store")
    if full := sum(not has_room(store) for store in running):
        parts.append(f"{full:,} of {len(running):,} running stores are low on disk space")
    return Outcome(kind="not-repaired", detail="; ".join(parts))


def obstacles(cluster: Cluster, availability: Availability, shard_ids: Iterable[int]) -> list[str]:
    """The commonest ones, each with the number of its shards."""
    reasons = Counter(_reason(cluster, availability, id_) for id_ in shard_ids)
    return [f"{_shards(count)}: {reason}" for reason, count in reasons.most_common(REASONS_SHOWN)]


def _reason(cluster: Cluster, availability: Availability, id_: int) -> str:
    group = cluster.group_unless_calm(id_)
    leader = group.leader() if group else None
    if id_ in availability.without_quorum.since:
        return "a majority of the voters is out of reach"
    if group and group.latest.retired_at and group.replicas and not leader:
        return "it has split, and its old replicas need a leader before they can be deleted"
    if (store := cluster.leading_store(id_)) and not store.uplink.rounds:
        return "the leader cannot reach Prophet"
    if obstacle := cluster.prophet.obstacle(id_):
        return obstacle
    if leader and not leader.down:
        machines = [cluster.stores[each.member.store].machine for each in leader.progress.values()]
        if any(not machine.running or not machine.is_linked_with(leader.machine) for machine in machines):
            return "no replica has been reported as down, which takes max_down_time"
    return "Prophet has no change under way"


def _time(seconds: float) -> str:
    return format_quantity(seconds, "seconds")


def _shards(count: int) -> str:
    return f"{count:,} shard{'s' * (count != 1)}"
