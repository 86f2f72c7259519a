"""Gives a cluster its first stores and shards, and tells Prophet of them."""

from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.worlds.prophet.layout import lay_out
from wireproof_simulator.worlds.prophet.popularity import written_places
from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.rules import rule_message
from wireproof_simulator.worlds.prophet.seating import Seating
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.witness import Meter, Witness


def populate(cluster: Cluster, setup: Setup, witness: Witness, meter: Meter) -> None:
    cluster.watch(witness, meter)
    cluster.seat(_seating(cluster, setup))
    witness.begin()
    rules = [rule_message(rule) for rule in cluster.rules] if cluster.section.rules else []
    stores = [store.metadata() for store in cluster.stores.values()]
    cluster.prophet.begin(stores, cluster.seating, cluster.plainly_placed(), rules, witness.recorded)
    for id_ in [*_with_work_to_do(cluster), *_give_hot_keys(cluster)]:
        cluster.group(id_).wake()
        meter.assess(id_)
    if not cluster.ground.may_sleep:
        cluster.wake_all_on(list(cluster.stores.values()))


def _seating(cluster: Cluster, setup: Setup) -> Seating:
    section, simulation, rules = cluster.section, cluster.simulation, cluster.rules
    seats = list(lay_out(setup, section, rules, simulation.seed)) if section.snapshot else []
    replicas = sum(len(each.voters) for each in seats) or section.shards * sum(rule.count for rule in rules)
    ids = cluster.prophet.reserve_ids(section.stores + section.shards + replicas)
    for machine, id_ in zip(simulation.machines[: section.stores], ids, strict=False):
        cluster.enrol(cluster.add_store(machine), id_)
    return Seating(
        seats or lay_out(setup, section, rules, simulation.seed), list(cluster.stores), ids[section.stores :]
    )


def _with_work_to_do(cluster: Cluster) -> list[int]:
    """The shards that are full, and those that lack replicas."""
    seating, capacity = cluster.seating, cluster.section.shard_capacity
    full = [id_ for id_, size in zip(seating.in_key_order, seating.sizes, strict=True) if size >= capacity]
    short = [id_ for shape, ids in seating.by_shape.items() if sum(shape) < cluster.wanted_voters for id_ in ids]
    return full + sorted(short)


def _give_hot_keys(cluster: Cluster) -> list[int]:
    """The shards that got one."""
    ids = []
    for position, rate in written_places(cluster.section, cluster.simulation.seed):
        ids.append(id_ := cluster.seating.in_key_order[int(position * cluster.section.shards)])
        cluster.group(id_).places[keys.at_share(position)] = rate
    return ids
