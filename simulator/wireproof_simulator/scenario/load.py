"""Loads a scenario, and refuses one whose parts do not fit together or that is beyond the limits."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wireproof_protos.documents import Document, read_document
from wireproof_protos.errors import InputError, suggestion
from wireproof_protos.validation import Keys
from wireproof_reports.quantities import format_quantity
from wireproof_simulator.kernel.faults import Fault
from wireproof_simulator.kernel.machines import Site
from wireproof_simulator.scenario.inventory import read_inventory
from wireproof_simulator.scenario.model import MAX_FAULTS, MAX_SHARDS, Amount, FaultEntry, Rule, Scenario
from wireproof_simulator.scenario.overrides import override
from wireproof_simulator.scenario.places import Places
from wireproof_simulator.scenario.setup import Placement, Setup
from wireproof_simulator.scenario.sites import deal_sites
from wireproof_simulator.scenario.snapshot import read_snapshot

SERVICES = ("prophet",)


def built_in_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.yaml"))}


def load_scenario(source: str | Path, assignments: Sequence[str] = ()) -> Setup:
    """`source` is a file or a built-in name, and `assignments` are as for `--set`."""
    path, built_in = Path(source), built_in_scenarios()
    if str(source) in built_in and not path.is_file():
        path = built_in[str(source)]
    elif len(path.parts) == 1 and len(path.name) < 255 and not path.exists():
        raise InputError(
            f"{source}: no such file or built-in scenario.{suggestion(path.stem, built_in)} "
            "`wireproof list scenarios` shows those built in."
        )
    return _Loader(override(read_document(path), assignments)).setup()


class _Loader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._error = document.error
        self._scenario = document.parse(Scenario)
        self._prophet = self._scenario.prophet
        self._placements: list[Placement] | None = None
        self._snapshot_stores = 0
        self._sites = self._read_sites()
        self._places = Places(self._sites)

    def setup(self) -> Setup:
        scenario, prophet = self._scenario, self._prophet
        stores = self._count_stores()
        self._check_data(stores)
        self._check_chaos()
        resolved: dict[str, Any] = {
            "stores": stores,
            "shards": len(self._placements) if self._placements else prophet.shards,
            "zones": [self._number(["prophet", "zones", i], "zone", zone) for i, zone in enumerate(prophet.zones)],
            "rules": [self._rule(position, rule, stores) for position, rule in enumerate(prophet.rules)],
        }
        name = scenario.name or self._document.path.stem
        return Setup(
            scenario.model_copy(update={"name": name, "prophet": prophet.model_copy(update=resolved)}),
            self._sites,
            [self._fault(position, entry) for position, entry in enumerate(scenario.faults)],
            self._placements,
        )

    def _read_sites(self) -> list[Site]:
        machines = self._scenario.machines
        if self._prophet.snapshot:
            self._refuse("machines", ("inventory", "zones", "racks_per_zone"), "the snapshot")
            self._refuse("prophet", ("stores", "shards"), "the snapshot")
            return self._read_snapshot(self._file(["prophet", "snapshot"], self._prophet.snapshot))
        if machines.inventory:
            self._refuse("machines", ("count", "zones", "racks_per_zone"), "the inventory")
            return read_inventory(self._file(["machines", "inventory"], machines.inventory), machines)
        if machines.count is None:
            raise self._error(["machines"], "give `count` or `inventory` here, or a `snapshot` under prophet.")
        if machines.count < machines.zones:
            raise self._error(["machines", "zones"], f"{machines.count} machines cannot fill {machines.zones} zones.")
        return deal_sites(machines, machines.count)

    def _read_snapshot(self, path: Path) -> list[Site]:
        """A `count` beyond the snapshot's stores adds empty machines, dealt round-robin to its racks."""
        machines, snapshot = self._scenario.machines, read_snapshot(path)
        sites = snapshot.sites(machines)
        self._placements, self._snapshot_stores = snapshot.placements(self._prophet.shard_size), len(sites)
        if machines.count and machines.count < len(sites):
            raise self._error(["machines", "count"], f"the snapshot alone has {len(sites)} machines.")
        racks = list({site.rack: site for site in sites}.values())
        return sites + [
            replace(racks[index % len(racks)], name=f"machine-{index}", disk=machines.disk, used=None)
            for index in range(len(sites), machines.count or 0)
        ]

    def _refuse(self, section: str, keys: Sequence[str], source: str) -> None:
        for key in keys:
            if key in getattr(self._scenario, section).model_fields_set:
                raise self._error([section, key], f"this comes from {source}. Leave it out.")

    def _file(self, keys: Keys, name: str) -> Path:
        path = self._document.path.parent / name
        try:
            path.stat()
        except (OSError, ValueError):
            raise self._error(keys, f"there is no file {path}. Paths start from the scenario's folder.") from None
        return path

    def _count_stores(self) -> int:
        prophet, machines = self._prophet, len(self._sites)
        joining = sum(join.stores for join in prophet.join)
        stores = self._snapshot_stores or prophet.stores or max(1, machines - joining)
        if stores + joining > machines:
            key = "stores" if stores > machines else "join"
            problem = f"{stores + joining} stores need as many machines, and there are {machines}."
            raise self._error(["prophet", key], f"{problem} Add machines.")
        if prophet.replicas > stores:
            problem = f"{prophet.replicas} replicas need as many stores, and there are {stores}."
            raise self._error(["prophet", "replicas"], f"{problem} Add stores or lower it.")
        for position, join in enumerate(prophet.join):
            if join.at >= self._scenario.duration:
                raise self._error(["prophet", "join", position, "at"], "this must be before `duration` is over.")
        return stores

    def _check_data(self, stores: int) -> None:
        prophet = self._prophet
        sizes = [(each.size, 1) for each in self._placements or ()] or [(prophet.shard_size, prophet.shards)]
        data = sum(size * count for size, count in sizes) * prophet.replicas
        room = sum(site.disk for site in self._sites[:stores])
        if data > room and not self._placements:
            needed, held = (format_quantity(each, "bytes") for each in (data, room))
            raise self._error(["prophet", "shards"], f"their replicas take {needed}, and the disks hold {held}.")
        half = prophet.shard_capacity / 2
        shards = sum(count * (size / half if size > prophet.shard_capacity else 1) for size, count in sizes)
        written = prophet.writes.rate * self._scenario.duration / half
        if shards + written > MAX_SHARDS:
            keys: Keys = ["prophet", "writes", "rate"] if written > shards else ["prophet", "shard_size"]
            problem = f"splits would make about {shards + written:,.0f} shards, more than the limit of {MAX_SHARDS:,}."
            raise self._error(keys, f"{problem} Lower it, or raise shard_capacity.")

    def _check_chaos(self) -> None:
        chaos = self._scenario.chaos
        if chaos and chaos.faults_per_hour * self._scenario.duration / 3600 > MAX_FAULTS:
            raise self._error(["chaos", "faults_per_hour"], f"that makes more than the limit of {MAX_FAULTS:,} faults.")

    def _number(self, keys: Keys, scope: str, target: int | str) -> int:
        try:
            return self._places.number(scope, target)
        except LookupError as error:
            raise self._error(keys, error.args[0]) from None

    def _rule(self, position: int, rule: Rule, stores: int) -> Rule:
        keys: Keys = ["prophet", "rules", position]
        if any(earlier.id == rule.id for earlier in self._prophet.rules[:position]):
            raise self._error([*keys, "id"], f"two rules have the id {rule.id}.")
        if rule.count > stores:
            raise self._error([*keys, "count"], f"{rule.count} replicas need as many stores, and there are {stores}.")
        if rule.role == "leader" and rule.count > 1:
            raise self._error([*keys, "count"], "a shard has one leader. Write 1.")
        constraints = []
        for index, constraint in enumerate(rule.constraints):
            here: Keys = [*keys, "constraints", index, "values"]
            if bool(constraint.values) != (constraint.op in ("in", "not-in")):
                raise self._error(here, "`in` and `not-in` need values, and the other operators take none.")
            scope = "machine" if constraint.key == "host" else constraint.key
            names = [self._places.names[scope][self._number(here, scope, value)] for value in constraint.values]
            constraints.append(constraint.model_copy(update={"values": names}))
        return rule.model_copy(update={"constraints": constraints})

    def _fault(self, position: int, entry: FaultEntry) -> Fault:
        selector = getattr(entry, entry.kind)
        scope, given = selector.scope, getattr(selector, selector.scope)
        keys: Keys = ["faults", position, entry.kind, scope]
        if scope != "service":
            given = [self._number(keys, scope, target) for target in given]
        elif unknown := [str(name) for name in given if name not in SERVICES]:
            problem = f"there is no service {unknown[0]}.{suggestion(unknown[0], SERVICES)}"
            raise self._error(keys, f"{problem} Choose from {', '.join(SERVICES)}.")
        by = entry.by or Amount()
        targets = tuple(dict.fromkeys(given))
        lasts = entry.lasts or math.inf
        return Fault(entry.at, entry.kind, scope, targets, lasts, by.seconds, by.factor or 1.0, entry.rate or 0.0)
