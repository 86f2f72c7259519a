"""The `prophet` section of a scenario."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from wireproof_protos.plumbing.validation import Keys
from wireproof_reports.quantities import format_quantity
from wireproof_simulator.scenario.context import Context
from wireproof_simulator.scenario.section import (
    MAX_MACHINES,
    MAX_SHARDS,
    MachineCount,
    Section,
    Targets,
    at_most,
    listed,
    one_of,
)
from wireproof_simulator.scenario.units import Rate, Seconds, Size

SERVICES = ("prophet",)
MOST_WRITTEN_SHARDS = 200
"""Writes to all keys go through raft in so many shards at most, which then stand for the others."""

Role = Literal["voter", "leader", "follower", "learner"]
Operator = Literal["in", "not-in", "exists", "not-exists"]
Label = Literal["zone", "rack", "host"]
Labels = Annotated[list[Annotated[Label, one_of(Label)]], BeforeValidator(listed)]


class Writes(Section):
    rate: Rate = 0.0
    hot_keys: Annotated[int, Field(ge=1), at_most(100_000)] | None = None
    """Without it, all keys are written alike."""


class Constraint(Section):
    key: Annotated[Label, one_of(Label)]
    op: Annotated[Operator, one_of(Operator)] = "in"
    values: Targets = []
    """Once loaded, the text of the labels."""


class Rule(Section):
    """A placement rule over the whole key space. One with the id `default` replaces the default rule."""

    id: str = Field(min_length=1)
    role: Annotated[Role, one_of(Role)] = "voter"
    count: int = Field(ge=1, le=15)
    constraints: list[Constraint] = []
    location_labels: Labels = []
    isolation_level: Annotated[Label, one_of(Label)] | None = None


class Join(Section):
    """The next `stores` machines that have no store get an empty one."""

    at: Seconds
    stores: MachineCount


class Prophet(Section):
    stores: Annotated[int, Field(ge=1), at_most(MAX_MACHINES)] = 0
    """Once loaded, never 0: by default there is one on every machine that no `join` needs."""
    shards: Annotated[int, Field(ge=1), at_most(MAX_SHARDS)] = 100
    shard_size: Size = 32 * 2**20
    snapshot: str | None = None
    replicas: int = Field(default=3, ge=1, le=15)
    location_labels: Labels = []
    max_down_time: Annotated[Seconds, Field(ge=1)] = 1800.0
    store_limit: float = Field(default=15.0, gt=0, le=1e9)
    shard_capacity: Annotated[Size, Field(ge=2**20)] = 96 * 2**20
    merge: bool = False
    merge_time: Annotated[Seconds, Field(ge=1)] = 3600.0
    balance: bool = True
    joint_consensus: bool = False
    rules: list[Rule] = []
    writes: Writes = Writes()
    join: list[Join] = []
    zones: Annotated[Targets, Field(max_length=9)] = []
    """One node in each. Once loaded, the numbers of the zones."""

    @property
    def written_keys(self) -> int:
        return self.writes.hot_keys or min(self.shards, MOST_WRITTEN_SHARDS)


def resolve(prophet: Prophet, context: Context) -> Prophet:
    stores = _count_stores(prophet, context)
    resolved: dict[str, Any] = {
        "stores": stores,
        "zones": [context.number(["prophet", "zones", i], "zone", zone) for i, zone in enumerate(prophet.zones)],
        "rules": [_rule(prophet, position, stores, context) for position in range(len(prophet.rules))],
    }
    shards = _count_shards(prophet.model_copy(update=resolved), "shards" in prophet.model_fields_set, context)
    prophet = prophet.model_copy(update=resolved | {"shards": shards})
    _check_data(prophet, stores, context)
    return prophet


def _count_shards(prophet: Prophet, given: bool, context: Context) -> int:
    """What an inventory gives as used is shard data, unless the scenario says how many shards there are."""
    from wireproof_simulator.prophet.layout import data_within_used
    from wireproof_simulator.prophet.rules import rules_in_force

    sites, rules = context.sites[: prophet.stores], rules_in_force(prophet)
    shards, copies = len(context.placements or ()) or prophet.shards, sum(rule.count for rule in rules)
    if not (used := sum(site.used or 0 for site in sites)):
        return shards
    if not (given or context.placements):
        shards = max(1, round(data_within_used(sites, rules) / prophet.shard_size))
        if shards > MAX_SHARDS:
            problem = f"what the inventory gives as used makes {shards:,} shards, and the limit is {MAX_SHARDS:,}."
            raise context.error(["prophet"], f"{problem} Give `shards`, or a larger shard_size and shard_capacity.")
        if 100 * shards * prophet.shard_size * copies < used:
            problem = "replicas cannot lie as the inventory's `used` does, so it does not say how much is shard data."
            raise context.error(["prophet"], f"{problem} Give `shards`.")
    held = sum(each.size * len(each.machines) for each in context.placements or ())
    held = held or shards * prophet.shard_size * copies
    data, total = (format_quantity(each, "bytes") for each in (held, used))
    rest = " The rest counts as other files, which no repair moves." if held < 0.99 * used else ""
    context.notes.append(f"The replicas of {shards:,} shards take {data}, and the stores have {total} in use.{rest}")
    return shards


def _count_stores(prophet: Prophet, context: Context) -> int:
    machines = len(context.sites)
    joining = sum(join.stores for join in prophet.join)
    stores = prophet.stores or max(1, machines - joining)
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


def _check_data(prophet: Prophet, stores: int, context: Context) -> None:
    sizes = [(each.size, 1) for each in context.placements or ()] or [(prophet.shard_size, prophet.shards)]
    data = sum(size * count for size, count in sizes) * prophet.replicas
    room = sum(site.disk for site in context.sites[:stores])
    if data > room and not context.placements:
        needed, held = (format_quantity(each, "bytes") for each in (data, room))
        raise context.error(["prophet", "shards"], f"their replicas take {needed}, and the disks hold {held}.")
    half = prophet.shard_capacity / 2
    shards = sum(count * (size / half if size > prophet.shard_capacity else 1) for size, count in sizes)
    written = prophet.writes.rate * context.scenario.duration / half
    if shards + written > MAX_SHARDS:
        keys: Keys = ["prophet", "writes", "rate"] if written > shards else ["prophet", "shard_size"]
        problem = f"splits would make about {shards + written:,.0f} shards, more than the limit of {MAX_SHARDS:,}."
        raise context.error(keys, f"{problem} Lower it, or raise shard_capacity.")


def _rule(prophet: Prophet, position: int, stores: int, context: Context) -> Rule:
    rule = prophet.rules[position]
    keys: Keys = ["prophet", "rules", position]
    if any(earlier.id == rule.id for earlier in prophet.rules[:position]):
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
