"""The answers to an operator's questions, as figures and over time."""

from collections.abc import Sequence
from statistics import fmean

from wireproof_reports.simulation import Figure
from wireproof_reports.summary import counted
from wireproof_simulator.kernel.world import Plot, figure
from wireproof_simulator.worlds.prophet.audit.availability import Availability
from wireproof_simulator.worlds.prophet.store.cluster import Cluster

PLOTS: Sequence[Plot] = (
    Plot(
        "Shards in trouble",
        "count",
        {
            "shards_short": "short of replicas",
            "shards_leaderless": "without a leader",
            "shards_stuck": "without quorum",
        },
        shows_action=True,
    ),
    Plot("Writes", "bytes-per-second", {"bytes_offered": "offered", "bytes_written": "committed"}, rate=True),
    Plot("Snapshot traffic", "bytes-per-second", {"bytes_moved": "moved"}, rate=True, shows_action=True),
    Plot("Replicas on a running store", "count", {"most_replicas": "most", "fewest_replicas": "fewest"}),
    Plot("Data on a running store", "bytes", {"most_data": "most", "least_data": "least"}),
    Plot("Leaders on a running store", "count", {"most_leaders": "most", "fewest_leaders": "fewest"}),
    Plot("Disk in use", "share", {"fullest_disk": "fullest", "mean_disk": "mean"}),
    Plot("Shards", "count", {"shards": "running"}),
    Plot("Changes so far", "count", {"replicas_added": "replicas added", "elections": "elections", "splits": "splits"}),
    Plot(
        "Heartbeats to Prophet", "per-second", {"heartbeats": "of shards", "store_heartbeats": "of stores"}, rate=True
    ),
)


def gauges(cluster: Cluster, availability: Availability) -> dict[str, float]:
    for store in cluster.stores.values():
        if rounds := store.uplink.rounds:
            rounds.count()
    cluster.prophet.count()
    counters = cluster.simulation.counters
    stores = [store for store in cluster.stores.values() if store.machine.running and not store.leaving]
    replicas, leaders = [len(store.held) for store in stores] or [0], [len(store.leading) for store in stores] or [0]
    data = [store.used for store in stores] or [0]
    disks = [1 - store.available / store.capacity if store.capacity else 1.0 for store in stores] or [0.0]
    return {
        "shards": cluster.running_shards,
        "shards_short": len(availability.short.since),
        "shards_leaderless": len(availability.leaderless.since),
        "shards_stuck": len(availability.without_quorum.since),
        "most_replicas": max(replicas),
        "fewest_replicas": min(replicas),
        "mean_replicas": fmean(replicas),
        "most_leaders": max(leaders),
        "fewest_leaders": min(leaders),
        "mean_leaders": fmean(leaders),
        "most_data": max(data),
        "least_data": min(data),
        "mean_data": fmean(data),
        "fullest_disk": max(disks),
        "mean_disk": fmean(disks),
        "heartbeats": counters["heartbeats_delivered"] + counters["heartbeats_elided"],
    }


def figures(cluster: Cluster, availability: Availability) -> list[Figure]:
    last, counters, seconds = gauges(cluster, availability), cluster.simulation.counters, cluster.simulation.now
    short, stuck = availability.short, availability.without_quorum
    trouble = f"shards short of replicas: {short.peak:,} at the worst"
    trouble += f", and {len(short.since):,} at the end" if short.since else ""
    nearly = short.nearly_over_after if len(short.since) <= short.peak // 100 else None
    taken, hot_keys = availability.of_writes(), cluster.section.writes.hot_keys
    written = f"of writes to {counted(hot_keys, 'hot key')} only" if hot_keys else "of writes to all keys"
    load = (last["heartbeats"] + counters["store_heartbeats"]) / seconds if seconds else None
    beats = f"of shards, {counters['heartbeats_delivered']:,} delivered and {counters['heartbeats_elided']:,} elided"

    def balance(name: str, noun: str, note: str = "") -> Figure:
        most, mean = last[f"most_{noun}"], last[f"mean_{noun}"]
        note = note or f"most over mean; {last[f'fewest_{noun}']:,} to {most:,} on a store"
        return figure(f"{name}_balance", f"{name.title()} balance", most / mean if mean else None, "ratio", note)

    return [
        figure("time_to_repair", "Time to repair", None if short.since else short.over_after, "seconds", trouble),
        figure("time_to_repair_99", "Time to repair 99%", nearly, "seconds"),
        figure("shards_without_quorum", "Shards that lost quorum", len(stuck.ever)),
        figure("longest_without_quorum", "Longest without quorum", stuck.longest(), "seconds"),
        figure("longest_without_leader", "Longest without a leader", availability.leaderless.longest(), "seconds"),
        figure(
            "write_availability",
            "Write availability",
            taken,
            "share",
            "there were no writes" if taken is None else written,
        ),
        figure(
            "bytes_moved", "Bytes moved", counters["bytes_moved"], "bytes", f"in {counters['snapshots']:,} snapshots"
        ),
        balance("data", "data", "most over mean, of bytes on a store"),
        balance("replica", "replicas"),
        balance("leader", "leaders"),
        figure("fullest_disk", "Fullest disk", last["fullest_disk"], "share"),
        figure("heartbeat_load", "Heartbeats to Prophet", load, "per-second", beats),
    ]
