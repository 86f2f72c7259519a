"""The answers to an operator's questions, as figures and over time."""

from statistics import fmean

from wireproof_reports.simulation import Figure, Unit
from wireproof_simulator.kernel.world import Plot
from wireproof_simulator.prophet.cluster import Cluster

PLOTS = (
    Plot(
        "Shards in trouble",
        "count",
        {
            "shards_short": "short of replicas",
            "shards_leaderless": "without a leader",
            "shards_stuck": "without quorum",
        },
    ),
    Plot("Writes", "bytes-per-second", {"bytes_offered": "offered", "bytes_written": "committed"}, rate=True),
    Plot("Snapshot traffic", "bytes-per-second", {"bytes_moved": "moved"}, rate=True),
    Plot("Replicas on a running store", "count", {"most_replicas": "most", "fewest_replicas": "fewest"}),
    Plot("Leaders on a running store", "count", {"most_leaders": "most", "fewest_leaders": "fewest"}),
    Plot("Disk in use", "share", {"fullest_disk": "fullest", "mean_disk": "mean"}),
    Plot("Shards", "count", {"shards": "running"}),
    Plot("Changes so far", "count", {"replicas_added": "replicas added", "elections": "elections", "splits": "splits"}),
    Plot(
        "Heartbeats to Prophet", "per-second", {"heartbeats": "of shards", "store_heartbeats": "of stores"}, rate=True
    ),
)


def gauges(cluster: Cluster) -> dict[str, float]:
    for store in cluster.stores.values():
        if rounds := store.uplink.rounds:
            rounds.count()
    counters, availability = cluster.simulation.counters, cluster.availability
    stores = [store for store in cluster.stores.values() if store.machine.running]
    replicas, leaders = [len(store.held) for store in stores] or [0], [len(store.leading) for store in stores] or [0]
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
        "fullest_disk": max(disks),
        "mean_disk": fmean(disks),
        "heartbeats": counters["heartbeats_delivered"] + counters["heartbeats_elided"],
    }


def figures(cluster: Cluster) -> list[Figure]:
    last, counters, seconds = gauges(cluster), cluster.simulation.counters, cluster.simulation.now
    short, stuck = cluster.availability.short, cluster.availability.without_quorum
    found: list[Figure] = []

    def add(name: str, label: str, value: float | None, unit: Unit = "count", note: str = "") -> None:
        found.append(Figure(name=name, label=label, value=value, unit=unit, note=note))

    if short.since or not short.ever:
        repair, note = None, f"{len(short.since):,} still short" if short.since else "no replica was lost"
    else:
        repair, note = short.over_after, f"at most {short.peak:,} shards were short of replicas"
    add("time_to_repair", "Time to repair", repair, "seconds", note)
    nearly = short.nearly_over_after if short.ever and len(short.since) <= short.peak // 100 else None
    add("time_to_repair_99", "Time to repair 99%", nearly, "seconds")
    add("shards_without_quorum", "Shards that lost quorum", len(stuck.ever))
    add("longest_without_quorum", "Longest without quorum", stuck.longest(), "seconds")
    add("longest_without_leader", "Longest without a leader", cluster.availability.leaderless.longest(), "seconds")
    offered = counters["bytes_offered"]
    taken = counters["bytes_written"] / offered if offered else None
    add("write_availability", "Write availability", taken, "share", "" if offered else "there were no writes")
    add("bytes_moved", "Bytes moved", counters["bytes_moved"], "bytes", f"in {counters['snapshots']:,} snapshots")
    for name, noun in (("replica", "replicas"), ("leader", "leaders")):
        most, fewest, mean = (last[f"{which}_{noun}"] for which in ("most", "fewest", "mean"))
        note = f"most over mean; {fewest:,} to {most:,} on a store"
        add(f"{name}_balance", f"{name.title()} balance", most / mean if mean else None, "ratio", note)
    add("fullest_disk", "Fullest disk", last["fullest_disk"], "share")
    load = (last["heartbeats"] + counters["store_heartbeats"]) / seconds if seconds else None
    note = f"of shards, {counters['heartbeats_delivered']:,} delivered and {counters['heartbeats_elided']:,} elided"
    add("heartbeat_load", "Heartbeats to Prophet", load, "per-second", note)
    return found
