"""The stores and their shards.

A shard that nothing has touched yet is *dormant*: it is only the heartbeat that its leader would send. Its raft
group is built when something first needs it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from wireproof_simulator.kernel.chance import chance
from wireproof_simulator.kernel.faults import ACTS_ON, Change
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.prophet import keys
from wireproof_simulator.prophet.availability import Availability
from wireproof_simulator.prophet.commands import Commands
from wireproof_simulator.prophet.group import Group
from wireproof_simulator.prophet.layout import lay_out
from wireproof_simulator.prophet.merges import Merges
from wireproof_simulator.prophet.raft import FIRST_TERM
from wireproof_simulator.prophet.replica import Replica
from wireproof_simulator.prophet.rules import rule_message, rules_in_force
from wireproof_simulator.prophet.safety import Auditor
from wireproof_simulator.prophet.section import Prophet as Section
from wireproof_simulator.prophet.service import Prophet
from wireproof_simulator.prophet.shard import LEARNER, Beat, Member, Shard
from wireproof_simulator.prophet.splits import Splits
from wireproof_simulator.prophet.store import Store
from wireproof_simulator.scenario.setup import Setup


@dataclass(frozen=True)
class Parts:
    """The classes to build from. A defect replaces one."""

    replica: type[Replica] = Replica
    commands: type[Commands] = Commands
    splits: type[Splits] = Splits
    prophet: tuple[type, ...] = ()


class Cluster:
    def __init__(self, simulation: Simulation, setup: Setup, section: Section, prophet: Prophet, parts: Parts) -> None:
        self.section = section
        self.simulation = simulation
        self.prophet = prophet
        self.rules = rules_in_force(section)
        self.max_down_time = section.max_down_time
        self.place_rate = section.writes.rate / section.written_keys
        self.replica_class = parts.replica
        self.commands = parts.commands()
        self.splits = parts.splits(self, section.shard_capacity)
        self.merges = Merges()
        self.auditor = Auditor(self)
        self.availability = Availability(self)
        self.stores: dict[int, Store] = {}
        self.by_machine: dict[Machine, Store] = {}
        """Also those that have no id yet."""
        self.dormant: dict[int, Beat] = {}
        self.groups: dict[int, Group] = {}
        self.running_shards = section.shards
        self.moved_at = 0.0
        """When a replica or a leader last moved at Prophet's command."""
        self.stirred_at = 0.0
        """When something last happened that Prophet or a store may answer with a move or a split."""
        self._populate(setup)

    def add_store(self, machine: Machine) -> Store:
        store = self.by_machine[machine] = Store(self, machine)
        if machine.up:  # Else its restart does this.
            machine.after(0, store.uplink.start)
        return store

    def enrol(self, store: Store, id_: int) -> None:
        self.auditor.claim(id_, f"store {id_}", f"the store on {store.machine}")
        store.id, self.stores[id_] = id_, store
        self.stirred_at = self.simulation.now
        self.simulation.record("store-joined", f"store {id_}", store.machine.site.name)

    def knows(self, shard_id: int) -> bool:
        return shard_id in self.groups or shard_id in self.dormant

    def group(self, shard_id: int) -> Group:
        return self.groups.get(shard_id) or self._build_group(self.dormant.pop(shard_id))

    def add_group(self, shard: Shard) -> Group:
        group = self.groups[shard.id] = Group(self, shard)
        return group

    def groups_hit_by(self, change: Change) -> list[Group]:
        """Those that a fault can make any difference to while they sleep."""
        if ACTS_ON[change.fault.kind] in ("disk", "clock"):
            return []
        stores = [self.by_machine[machine] for machine in change.machines if machine in self.by_machine]
        return [self.group(id_) for id_ in sorted({id_ for store in stores for id_ in store.held | store.expected})]

    def _build_group(self, beat: Beat) -> Group:
        group = self.add_group(beat.shard)
        for member in beat.shard.members:
            self.replica_class(group, self.stores[member.store], member).resume(beat)
        leader = group.replicas[beat.leader.store]
        group.rest_under(leader)
        self.auditor.inherit(leader)
        return group

    def _populate(self, setup: Setup) -> None:
        section, simulation = self.section, self.simulation
        replicas = sum(len(each.machines) for each in setup.placements or ())
        replicas = replicas or section.shards * sum(rule.count for rule in self.rules)
        ids = iter(self.prophet.reserve_ids(section.stores + section.shards + replicas))
        for machine in simulation.machines[: section.stores]:
            self.enrol(self.add_store(machine), next(ids))
        stores = list(self.stores.values())
        self._seat_shards(setup, stores, ids)
        for store in stores:
            store.used = max(store.used, store.machine.site.used or 0)
        self.auditor.begin()
        rules = [rule_message(rule) for rule in self.rules] if section.rules else []
        self.prophet.begin([store.metadata() for store in stores], self.dormant, rules, self.auditor.recorded)

        in_key_order, wanted = list(self.dormant), self.availability.wanted_voters
        busy = [id_ for id_, beat in self.dormant.items() if beat.size >= section.shard_capacity]
        busy += [id_ for id_, beat in self.dormant.items() if len(beat.shard.members) < wanted]
        for place in range(section.written_keys if section.writes.rate else 0):
            position = (place + chance(simulation.seed, place, 3)) / section.written_keys
            group = self.group(in_key_order[int(position * section.shards)])
            group.places.append(keys.at_share(position))
            busy.append(group.id)
        for id_ in busy:
            self.group(id_).wake()
            self.group(id_).assess()

    def _seat_shards(self, setup: Setup, stores: list[Store], ids: Iterator[int]) -> None:
        count, start = self.section.shards, b""
        for position, (size, voters, learners) in enumerate(
            lay_out(setup, self.section, self.rules, self.simulation.seed), 1
        ):
            id_, end = next(ids), keys.boundary(position, count)
            members = [Member(next(ids), stores[machine].id) for machine in voters]
            members += [Member(next(ids), stores[machine].id, LEARNER) for machine in learners]
            self.dormant[id_] = Beat(Shard(id_, start, end, tuple(members)), FIRST_TERM, members[0], size)
            for machine in (*voters, *learners):
                stores[machine].held.add(id_)
                stores[machine].used += size
            stores[voters[0]].leading.add(id_)
            start = end
