"""The stores and their shards. A shard is dormant until something needs its raft group."""

from collections.abc import Sequence
from functools import partial

from pyroaring import BitMap64

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.kernel.simulation import Simulation
from wireproof_simulator.kernel.world import Change
from wireproof_simulator.worlds.prophet.driver.service import Prophet
from wireproof_simulator.worlds.prophet.raft import keys
from wireproof_simulator.worlds.prophet.raft.shard import Beat, Entry, Shard, subject
from wireproof_simulator.worlds.prophet.rules import rules_in_force
from wireproof_simulator.worlds.prophet.seating import Seating
from wireproof_simulator.worlds.prophet.section import Prophet as Section
from wireproof_simulator.worlds.prophet.store.commands import Commands, heir_named_by
from wireproof_simulator.worlds.prophet.store.dormancy import Dormancy
from wireproof_simulator.worlds.prophet.store.group import Group
from wireproof_simulator.worlds.prophet.store.merges import Merges
from wireproof_simulator.worlds.prophet.store.past import relive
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
        old, wanted, ground = self.section, self.wanted_voters, self.ground
        self.section = section
        self._adopt_rules()
        self.disturb()
        if section.max_down_time != old.max_down_time:
            sleeps = ground.may_sleep and may_sleep(self.simulation, section.max_down_time)
            self.dormancy.build_those_with_a_past()
            for id_ in sorted(self.groups if sleeps else [*self.groups, *self.dormancy.ids]):
                self.group(id_).wake()
            ground.max_down_time, ground.may_sleep = section.max_down_time, sleeps
        if self.wanted_voters != wanted:
            for id_ in sorted([*self.groups, *self.dormancy.ids]):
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
        return shard_id in self.groups or shard_id in self.dormancy.ids

    def group(self, shard_id: int) -> Group:
        return self.groups.get(shard_id) or self._build_group(shard_id)

    def group_unless_calm(self, shard_id: int) -> Group | None:
        """None for a dormant shard with which all is well, and for one that does not exist."""
        if shard_id in self.dormancy.ids and not self.dormancy.is_calm(shard_id):
            return self.group(shard_id)
        return self.groups.get(shard_id)

    def leading_store(self, shard_id: int) -> Store | None:
        """The one that clients would find."""
        if shard_id in self.dormancy.ids:
            return self.dormancy.leading_store(shard_id)
        leader = self.groups[shard_id].leader() if shard_id in self.groups else None
        return leader.store if leader else None

    def before_fault(self, change: Change) -> None:
        stores = self._stores_hit_by(change)
        if change.merely == "crash":
            self.dormancy.before_crash([store for store in stores if store.machine.up])
        elif change.merely == "restart":
            self.dormancy.before_restart(stores)
        else:
            self.wake_all_on(stores)
        for id_ in self._shards_on(stores) - self.dormancy.ids:
            self.group(id_).wake()

    def after_fault(self, change: Change) -> None:
        for id_ in self._shards_on(self._stores_hit_by(change)):
            (self.ground.meter if id_ in self.groups else self.dormancy).assess(id_)

    def _stores_hit_by(self, change: Change) -> list[Store]:
        """Stores do not read the time of day."""
        machines = change.machines if set(change.resources) != {"clock"} else ()
        return [self.by_machine[machine] for machine in machines if machine in self.by_machine]

    def _shards_on(self, stores: Sequence[Store]) -> BitMap64:
        return BitMap64.union(BitMap64(), BitMap64(), *(store.held | store.expected for store in stores))

    # For the stores

    def enrol(self, store: Store, id_: int) -> None:
        self.ground.witness.joined(id_, store.machine.site.name)
        store.id, self.stores[id_] = id_, store
        self.disturb()
        self.simulation.record("store-joined", store.name, id_)

    def beat(self, store: Store, shard_id: int) -> Beat:
        group = self.groups.get(shard_id)
        return group.replicas[store.id].beat() if group else self.dormancy.beat_of(store, shard_id)

    def as_seated(self, ids: BitMap64) -> BitMap64:
        return ids & self.dormancy.as_seated

    def obey(self, store: Store, command: rpcpb.ResourceHeartbeatRsp) -> None:
        simulation, id_ = self.simulation, command.resourceID
        simulation.counters["commands"] += 1
        if id_ not in store.held:
            return
        reason, beat = self.prophet.reason(id_), None if id_ in self.groups else self.dormancy.beat(id_)
        heir = beat.shard.member(heir_named_by(command)) if beat else None
        if beat and heir and self.dormancy.hands_over(store, beat, heir, reason):
            self.commands.note_hand_over(self.ground, id_, heir, reason)
            return
        replica = self._awake(store, id_)
        replica.group.reason = reason
        simulation.trace.messages.append((simulation.now, subject(id_), "Prophet", store, command))
        self.commands.obey(replica, command)

    def wake_all_on(self, stores: Sequence[Store]) -> None:
        for id_ in self._shards_on(stores):
            self.group(id_).wake()

    def written_to(self, store: Store) -> None:
        self.dormancy.written_to(store)

    def discard(self, store: Store, shard_id: int) -> None:
        self._awake(store, shard_id).delete()

    def _awake(self, store: Store, shard_id: int) -> Replica:
        group = self.group(shard_id)
        group.wake()
        return group.replicas[store.id]

    def _crashed(self, store: Store) -> None:
        self.dormancy.crashed(store)
        for id_ in (store.held - self.dormancy.ids) | store.leading:
            if id_ in self.groups:
                self._awake(store, id_).crash()
            else:
                self.dormancy.depose(store, id_)

    def _restarted(self, store: Store) -> None:
        self.dormancy.restarted(store)
        for id_ in store.held - self.dormancy.ids:
            self._awake(store, id_).restart()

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
            self.ground.witness.wiped(id_, machine.site.name)
            self.ground.meter.assess(id_)
        if machine not in self.drained:
            self.add_store(machine)

    # Groups

    def _add_group(self, shard: Shard) -> Group:
        group = self.groups[shard.id] = Group(self.ground, shard, self._changed)
        for member in shard.members:
            self.stores[member.store].expected.add(shard.id)
        return group

    def _build_group(self, shard_id: int) -> Group:
        beat, past = self.dormancy.take(shard_id)
        if not (past.outages or past.hand_overs):
            return self._found_group(beat)
        machines = [self.stores[member.store].machine for member in beat.shard.members]
        group = relive(self.ground, past, machines, partial(self._found_group, beat))
        foreseen = [shard_id in replica.store.leading for replica in group.replicas.values()]
        assert foreseen == [replica.leads for replica in group.replicas.values()], "raft differs from its closed form"
        return group

    def _found_group(self, beat: Beat) -> Group:
        group = self._add_group(beat.shard)
        for member in beat.shard.members:
            replica = group.create(member)
            assert replica
            replica.resume(beat)
        leader = group.replicas[beat.leader.store]
        group.rest_under(leader)
        self.ground.witness.inherit(group.id, leader)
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
            self.ground.meter.assess(source.id)
            self.running_shards -= 1
        elif new.version != old.version:
            group.record("merge-prepared" if new.merging_into else "merge-abandoned", new.version)
        else:
            group.record("changed", new.describe(self.name_of))
            before, after = {store for _, store, _ in old.members}, {store for _, store, _ in new.members}
            for store in before - after:
                self.stores[store].expected.discard(group.id)
            for store in after - before:
                self.stores[store].expected.add(group.id)
            counters["replicas_added"] += max(0, len(new.members) - len(old.members))
            counters["replicas_removed"] += max(0, len(old.members) - len(new.members))
            if new.is_joint != old.is_joint:
                counters["joint_entered" if new.is_joint else "joint_left"] += 1

    # The start

    def watch(self, witness: Witness, meter: Meter) -> None:
        limit = self.section.max_down_time
        sleeps = may_sleep(self.simulation, limit)
        self.ground = Ground(self.simulation, self.stores, limit, sleeps, self._chores, witness, meter)

    def seat(self, seating: Seating) -> None:
        self.seating = seating
        self.dormancy = Dormancy(self.ground, seating, self.group, has_writes=bool(self.section.writes.rate))
        for id_, sizes in seating.by_store(seating.sizes).items():
            store = self.stores[id_]
            store.held, store.leading = seating.held[id_].copy(), seating.led[id_].copy()
            store.used = max(sum(sizes), store.machine.site.used or 0)

    def plainly_placed(self) -> BitMap64:
        """The shards that meet the rules with their first replicas."""
        labels = {id_: store.labels for id_, store in self.stores.items() if not store.leaving}
        return self.seating.plainly_placed(self.rules, labels)
