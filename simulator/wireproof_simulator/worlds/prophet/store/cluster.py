"""The stores and their shards.

A shard that nothing has touched yet is *dormant*: it is only the heartbeat that its leader would send. Its raft
group is built when something first needs it.
"""

from collections.abc import Iterable, Iterator
from functools import partial

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import Change
from wireproof_simulator.scenario.setup import Setup
from wireproof_simulator.worlds.prophet.driver.service import Prophet
from wireproof_simulator.worlds.prophet.layout import Seats, lay_out
from wireproof_simulator.worlds.prophet.popularity import written_places
from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.raft.node import FIRST_TERM
from wireproof_simulator.worlds.prophet.raft.shard import LEARNER, VOTER, Beat, Entry, Shard, member_from
from wireproof_simulator.worlds.prophet.rules import rule_message, rules_in_force
from wireproof_simulator.worlds.prophet.section import Prophet as Section
from wireproof_simulator.worlds.prophet.store.commands import Commands
from wireproof_simulator.worlds.prophet.store.group import Group
from wireproof_simulator.worlds.prophet.store.merges import Merges
from wireproof_simulator.worlds.prophet.store.replica import Ground, Replica
from wireproof_simulator.worlds.prophet.store.sleep import may_sleep
from wireproof_simulator.worlds.prophet.store.splits import Splits
from wireproof_simulator.worlds.prophet.store.store import Store
from wireproof_simulator.worlds.prophet.store.witness import Meter, Witness


class Cluster:
    def __init__(self, simulation: Simulation, section: Section, prophet: Prophet) -> None:
        self.section = section
        self.simulation = simulation
        self.prophet = prophet
        self._adopt_rules()
        splits = simulation.part(Splits)(self.group, section.shard_capacity, bool(section.writes.hot_keys))
        self._chores = splits, Merges(self.group)
        self.commands = simulation.part(Commands)(*self._chores, self.knows)
        self.stores: dict[int, Store] = {}
        self.by_machine: dict[Machine, Store] = {}
        """Also those that have no id yet."""
        self.dormant: dict[int, Beat] = {}
        self.groups: dict[int, Group] = {}
        self.running_shards = section.shards
        self.stirred_at = 0.0
        """When something other than a write last happened that Prophet may answer with a move."""
        self.disturbed_at = 0.0
        """When a fault or an operation last changed something, or a store joined."""
        self.drained: set[Machine] = set()
        self.lost: list[Store] = []
        """Those that Prophet knows, and whose disk is lost."""

    def disturb(self) -> None:
        self.stirred_at = self.disturbed_at = self.simulation.now

    def name_of(self, store: int) -> str:
        return self.stores[store].name if store in self.stores else f"the unknown store {store}"

    def reconfigure(self, section: Section) -> None:
        """The stores' own limit on silence changes along with Prophet's."""
        old, wanted, ground = self.section, self.wanted_voters, self._ground
        self.section = section
        self._adopt_rules()
        self.disturb()
        if section.max_down_time != old.max_down_time:
            sleeps = ground.may_sleep and may_sleep(self.simulation, section.max_down_time)
            for id_ in sorted(self.groups if sleeps else [*self.groups, *self.dormant]):
                self.group(id_).wake()
            ground.max_down_time, ground.may_sleep = section.max_down_time, sleeps
        if self.wanted_voters != wanted:
            for id_ in sorted([*self.groups, *self.dormant]):
                ground.meter.assess(self.group(id_).id)

    def _adopt_rules(self) -> None:
        self.rules = rules_in_force(self.section)
        self.wanted_voters = sum(rule.count for rule in self.rules if rule.role != "learner")

    def add_store(self, machine: Machine) -> Store:
        if machine not in self.by_machine:
            machine.on_disk_loss.append(partial(self._lose_disk, machine))
        store = self.by_machine[machine] = Store(self.simulation, machine, self.prophet, self)
        machine.on_crash.append(partial(self._crashed, store))
        machine.on_restart.append(partial(self._restarted, store))
        return store

    def knows(self, shard_id: int) -> bool:
        return shard_id in self.groups or shard_id in self.dormant

    def group(self, shard_id: int) -> Group:
        return self.groups.get(shard_id) or self._build_group(self.dormant.pop(shard_id))

    def groups_hit_by(self, change: Change) -> list[Group]:
        """Those that a fault can make any difference to while they sleep."""
        if "processor" not in change.resources and "network" not in change.resources:
            return []
        stores = [self.by_machine[machine] for machine in change.machines if machine in self.by_machine]
        return [self.group(id_) for id_ in sorted({id_ for store in stores for id_ in store.held | store.expected})]

    # For the stores

    def enrol(self, store: Store, id_: int) -> None:
        self._ground.witness.joined(id_, store.machine.site.name)
        store.id, self.stores[id_] = id_, store
        self.disturb()
        self.simulation.record("store-joined", store.name, id_)

    def beat(self, store: Store, shard_id: int) -> Beat:
        return self.dormant.get(shard_id) or self.groups[shard_id].replicas[store.id].beat()

    def obey(self, store: Store, command: rpcpb.ResourceHeartbeatRsp) -> None:
        self.simulation.counters["commands"] += 1
        if command.resourceID in store.held:
            replica = self._awake(store, command.resourceID)
            group = self.groups[command.resourceID]
            group.reason = self.prophet.reason(group.id)
            self.simulation.trace.messages.append((self.simulation.now, group.subject, "Prophet", store, command))
            self.commands.obey(replica, command)

    def discard(self, store: Store, shard_id: int) -> None:
        self._awake(store, shard_id).delete()

    def _awake(self, store: Store, shard_id: int) -> Replica:
        group = self.group(shard_id)
        group.wake()
        return group.replicas[store.id]

    def _crashed(self, store: Store) -> None:
        for id_ in store.held:
            replica = self._awake(store, id_)
            replica.follow(replica.term)

    def _restarted(self, store: Store) -> None:
        for id_ in store.held:
            self._awake(store, id_).heard_at = self.simulation.now

    def _lose_disk(self, machine: Machine) -> None:
        """The machine comes back with a new store, since the old one's id was on the disk."""
        if (store := self.by_machine[machine]).is_lost:
            return
        replicas = [self._awake(store, id_) for id_ in store.held]
        store.lose_disk()
        self.lost += [store] if store.id else []
        for replica in replicas:
            replica.group.record("replica-lost", machine.site.name, replica.me.id)
            replica.vanish()
            replica.machine = store.machine
        for id_ in store.expected:
            self._ground.witness.wiped(id_, machine.site.name)
            self._ground.meter.assess(id_)
        if machine not in self.drained:
            self.add_store(machine)

    # Groups

    def _add_group(self, shard: Shard) -> Group:
        group = self.groups[shard.id] = Group(self._ground, shard, self._changed)
        for member in shard.members:
            self.stores[member.store].expected.add(shard.id)
        return group

    def _build_group(self, beat: Beat) -> Group:
        group = self._add_group(beat.shard)
        for member in beat.shard.members:
            replica = group.create(member)
            assert replica
            replica.resume(beat)
        leader = group.replicas[beat.leader.store]
        group.rest_under(leader)
        self._ground.witness.inherit(group.id, leader)
        return group

    def _changed(self, group: Group, old: Shard, entry: Entry) -> None:
        new, counters = group.latest, self.simulation.counters
        self.stirred_at = self.simulation.now
        if entry.children:
            group.record("split", *(child.id for child in entry.children))
            counters["splits"] += 1
            for shard in entry.children:
                child = self._add_group(shard)
                child.places = {key: rate for key, rate in group.places.items() if keys.contains(shard.span, key)}
                child.written_at = group.written_at
                child.wake()
            group.places = {}
            self.running_shards += len(entry.children) - 1
        elif entry.absorbs:
            group.record("merged", entry.absorbs[0], new.version)
            counters["merges"] += 1
            source = self.group(entry.absorbs[0])
            group.written_at = group.written_at if group.places else source.written_at
            group.places, source.places, source.merged = group.places | source.places, {}, True
            self._ground.meter.assess(source.id)
            self.running_shards -= 1
        elif new.version != old.version:
            group.record("merge-prepared" if new.merging_into else "merge-abandoned", new.version)
        else:
            group.record("changed", new.describe(self.name_of))
            for member in old.members:
                self.stores[member.store].expected.discard(group.id)
            for member in new.members:
                self.stores[member.store].expected.add(group.id)
            counters["replicas_added"] += max(0, len(new.members) - len(old.members))
            counters["replicas_removed"] += max(0, len(old.members) - len(new.members))
            if new.is_joint != old.is_joint:
                counters["joint_entered" if new.is_joint else "joint_left"] += 1

    # The start

    def populate(self, setup: Setup, witness: Witness, meter: Meter) -> None:
        section, simulation = self.section, self.simulation
        sleeps = may_sleep(simulation, section.max_down_time)
        self._ground = Ground(simulation, self.stores, section.max_down_time, sleeps, self._chores, witness, meter)
        seats = list(lay_out(setup, section, self.rules, simulation.seed)) if section.snapshot else []
        replicas = sum(len(each.voters) for each in seats) or section.shards * sum(rule.count for rule in self.rules)
        ids = iter(self.prophet.reserve_ids(section.stores + section.shards + replicas))
        for machine in simulation.machines[: section.stores]:
            self.enrol(self.add_store(machine), next(ids))
        stores = list(self.stores.values())
        self._seat_shards(seats or lay_out(setup, section, self.rules, simulation.seed), stores, ids)
        for store in stores:
            store.used = max(store.used, store.machine.site.used or 0)
        witness.begin()
        rules = [rule_message(rule) for rule in self.rules] if section.rules else []
        self.prophet.begin([store.metadata() for store in stores], self.dormant, rules, witness.recorded)

        in_key_order = list(self.dormant)
        busy = [id_ for id_, beat in self.dormant.items() if beat.size >= section.shard_capacity]
        busy += [id_ for id_, beat in self.dormant.items() if len(beat.shard.members) < self.wanted_voters]
        for position, rate in written_places(section, simulation.seed):
            group = self.group(in_key_order[int(position * section.shards)])
            group.places[keys.at_share(position)] = rate
            busy.append(group.id)
        for id_ in busy:
            self.group(id_).wake()
            meter.assess(id_)
        for id_ in () if sleeps else in_key_order:
            self.group(id_).wake()

    def _seat_shards(self, seats: Iterable[Seats], stores: list[Store], ids: Iterator[int]) -> None:
        count, start, store_ids = self.section.shards, b"", [store.id for store in stores]
        held: list[list[int]] = [[] for _ in stores]
        led: list[list[int]] = [[] for _ in stores]
        used = [0] * len(stores)
        for position, (size, voters, learners) in enumerate(seats, 1):
            id_, end, members = next(ids), keys.boundary(position, count), []
            for role, machines in ((VOTER, voters), (LEARNER, learners)):
                for machine in machines:
                    members.append(member_from((next(ids), store_ids[machine], role)))
                    held[machine].append(id_)
                    used[machine] += size
            self.dormant[id_] = Beat(Shard(id_, start, end, tuple(members)), FIRST_TERM, members[0], size)
            led[voters[0]].append(id_)
            start = end
        for store, its_shards, its_leaders, size in zip(stores, held, led, used, strict=True):
            store.held.update(its_shards)
            store.leading.update(its_leaders)
            store.used += size
