"""Checks the `prophet` section against the rest of its scenario, and fills in what follows from that."""

from dataclasses import replace
from typing import Any

from wireproof_protos.plumbing.validation import Keys
from wireproof_reports.quantities import format_quantity
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.worlds.prophet.driver.own_scheduler import SCHEDULER
from wireproof_simulator.worlds.prophet.layout import Seats, data_within_used
from wireproof_simulator.worlds.prophet.rules import rules_in_force
from wireproof_simulator.worlds.prophet.section import MAX_SHARDS, Prophet, Rule
from wireproof_simulator.worlds.prophet.snapshot import Seating, read_snapshot


def snapshot_sites(prophet: Prophet, context: Context) -> list[Site] | None:
    """A `count` beyond the snapshot's stores adds empty machines, dealt round-robin to its racks."""
    if not prophet.snapshot:
        return None
    machines = context.scenario.machines
    context.refuse("machines", machines, ("inventory", "zones", "racks_per_zone"), "the snapshot")
    context.refuse("prophet", prophet, ("stores", "shards"), "the snapshot")
    snapshot = read_snapshot(context.file(["prophet", "snapshot"], prophet.snapshot))
    sites = snapshot.sites(machines)
    context.loaded[prophet.snapshot] = snapshot.seating(prophet.shard_size)
    if machines.count and machines.count < len(sites):
        raise context.error(["machines", "count"], f"the snapshot alone has {len(sites)} machines.")
    racks = list({site.rack: site for site in sites}.values())
    return sites + [
        replace(racks[index % len(racks)], name=f"machine-{index}", disk=machines.disk, used=None)
        for index in range(len(sites), machines.count or 0)
    ]


def resolve(prophet: Prophet, context: Context) -> Prophet:
    seating: Seating | None = context.loaded.get(prophet.snapshot or "")
    stores = _count_stores(prophet, seating.stores if seating else prophet.stores, context)
    placements = seating.shards if seating else []
    context.stores = 0 if prophet.join else stores
    resolved: dict[str, Any] = {
        "stores": stores,
        "zones": [context.number(["prophet", "zones", i], "zone", zone) for i, zone in enumerate(prophet.zones)],
        "rules": resolve_rules(prophet.rules, ["prophet", "rules"], stores, context),
        "clients": prophet.clients.model_copy(update={"zones": _client_zones(prophet, context)}),
        "scheduler": SCHEDULER.resolve(prophet.scheduler, context),
    }
    shards = _count_shards(prophet.model_copy(update=resolved), placements, context)
    prophet = prophet.model_copy(update=resolved | {"shards": shards})
    _check_data(prophet, placements, context)
    return prophet


def _client_zones(prophet: Prophet, context: Context) -> list[int]:
    zones, names = prophet.clients.zones, context.places.names["zone"]
    if zones == ["all"] and "all" not in names.values():
        return list(names)
    keys: Keys = ["prophet", "clients", "zones"]
    return list(dict.fromkeys(context.number([*keys, position], "zone", zone) for position, zone in enumerate(zones)))


def _count_shards(prophet: Prophet, placements: list[Seats], context: Context) -> int:
    """What an inventory gives as used is shard data, unless the scenario says how many shards there are."""
    sites, rules = context.sites[: prophet.stores], rules_in_force(prophet)
    shards, copies = len(placements) or prophet.shards, sum(rule.count for rule in rules)
    if not (used := sum(site.used or 0 for site in sites)):
        return shards
    if not (placements or "shards" in prophet.model_fields_set):
        shards = max(1, round(data_within_used(sites, rules)) // prophet.shard_size)
        if shards > MAX_SHARDS:
            problem = f"what the inventory gives as used makes {shards:,} shards, and the limit is {MAX_SHARDS:,}."
            raise context.error(["prophet"], f"{problem} Give `shards`, or a larger shard_size and shard_capacity.")
        if 100 * shards * prophet.shard_size * copies < used:
            problem = "replicas cannot lie as the inventory's `used` does, so it does not say how much is shard data."
            raise context.error(["prophet"], f"{problem} Give `shards`.")
    held = sum(each.size * len(each.voters) for each in placements)
    held = held or shards * prophet.shard_size * copies
    data, total = (format_quantity(each, "bytes") for each in (held, used))
    rest = " The rest counts as other files, which no repair moves." if held < 0.99 * used else ""
    context.notes.append(f"The replicas of {shards:,} shards take {data}, and the stores have {total} in use.{rest}")
    return shards


def _count_stores(prophet: Prophet, given: int, context: Context) -> int:
    machines = len(context.sites)
    joining = sum(join.stores for join in prophet.join)
    stores = given or max(1, machines - joining)
    if stores + joining > machines:
        key = "stores" if stores > machines else "join"
        problem = f"{stores + joining} stores need as many machines, and there are {machines}."
        raise context.error(["prophet", key], f"{problem} Add machines.")
    if prophet.replicas > stores:
        problem = f"{prophet.replicas} replicas need as many stores, and there are {stores}."
        raise context.error(["prophet", "replicas"], f"{problem} Add stores or lower it.")
    for position, join in enumerate(prophet.join):
        if join.at >= context.scenario.duration:
            raise context.error(["prophet", "join", position, "at"], "this must be before `duration` is over.")
    return stores


def _check_data(prophet: Prophet, placements: list[Seats], context: Context) -> None:
    sizes = [(each.size, 1) for each in placements] or [(prophet.shard_size, prophet.shards)]
    data = sum(size * count for size, count in sizes) * prophet.replicas
    room = sum(site.disk for site in context.sites[: prophet.stores])
    if data > room and not placements:
        needed, held = (format_quantity(each, "bytes") for each in (data, room))
        raise context.error(["prophet", "shards"], f"their replicas take {needed}, and the disks hold {held}.")
    half = prophet.shard_capacity / 2
    shards = sum(count * (size / half if size > prophet.shard_capacity else 1) for size, count in sizes)
    written = prophet.writes.rate * context.scenario.duration / half
    if shards + written > MAX_SHARDS:
        keys: Keys = ["prophet", "writes", "rate"] if written > shards else ["prophet", "shard_size"]
        problem = f"splits would make about {shards + written:,.0f} shards, more than the limit of {MAX_SHARDS:,}."
        raise context.error(keys, f"{problem} Lower it, or raise shard_capacity.")


def resolve_rules(rules: list[Rule], keys: Keys, stores: int, context: Context) -> list[Rule]:
    return [_rule(rule, rules[:position], [*keys, position], stores, context) for position, rule in enumerate(rules)]


def _rule(rule: Rule, earlier: list[Rule], keys: Keys, stores: int, context: Context) -> Rule:
    if any(each.id == rule.id for each in earlier):
        raise context.error([*keys, "id"], f"two rules have the id {rule.id}.")
    if rule.count > stores:
        raise context.error([*keys, "count"], f"{rule.count} replicas need as many stores, and there are {stores}.")
    if rule.role == "leader" and rule.count > 1:
        raise context.error([*keys, "count"], "a shard has one leader. Write 1.")
    constraints = []
    for index, constraint in enumerate(rule.constraints):
        here: Keys = [*keys, "constraints", index, "values"]
        if bool(constraint.values) != (constraint.op in ("in", "not-in")):
            raise context.error(here, "`in` and `not-in` need values, and the other operators take none.")
        scope = "machine" if constraint.key == "host" else constraint.key
        names = [context.places.names[scope][context.number(here, scope, value)] for value in constraint.values]
        constraints.append(constraint.model_copy(update={"values": names}))
    return rule.model_copy(update={"constraints": constraints})
