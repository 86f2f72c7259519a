"""What an operator does to the stores and to Prophet, and looks at before the next step."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyroaring import BitMap64

from wireproof_reports.summary import counted
from wireproof_simulator.kernel.machines import Machine
from wireproof_simulator.worlds.prophet.audit.availability import Availability, sample_of
from wireproof_simulator.worlds.prophet.audit.holdups import Causes, Holdups
from wireproof_simulator.worlds.prophet.audit.outcome import obstacles
from wireproof_simulator.worlds.prophet.changing import changed, settings_of
from wireproof_simulator.worlds.prophet.driver.hosted import HostedProphet
from wireproof_simulator.worlds.prophet.rules import rule_message, rules_in_force
from wireproof_simulator.worlds.prophet.store.cluster import Cluster
from wireproof_simulator.worlds.prophet.store.store import Store

NO_PROPHET = "no node of Prophet leads"


class Operating:
    def __init__(self, cluster: Cluster, availability: Availability, prophet: HostedProphet, causes: Causes) -> None:
        self._cluster = cluster
        self._availability = availability
        self._prophet = prophet
        self._draining: dict[Store, None] = {}
        """Offline, and not yet both buried and empty."""
        self.holdups = Holdups(cluster, causes, lambda: sample_of([*self._shards_on([*self._draining])]))

    def drain(self, machines: Sequence[Machine]) -> int:
        """What is left are the replicas, and the stores that are not yet tombstones."""
        cluster, left = self._cluster, 0
        cluster.drained.update(machines)
        for store in self._stores_on(machines):
            if not store.leaving and self._prophet.take_offline(store.id):
                store.leaving, self._draining[store] = True, None
                cluster.simulation.record("store-offline", store.name)
                cluster.disturb()
                self.holdups.begin()
            replicas = len(self._shards_on([store]))
            if replicas or not (store.leaving and self._prophet.has_buried(store.id)):
                left += replicas + 1
            elif self._draining.pop(store, True) is None and not self._draining:
                self.holdups.end()
        return left

    def drain_obstacle(self, machines: Sequence[Machine]) -> str:
        stores = self._stores_on(machines)
        if stores and not self._prophet.is_serving:
            return NO_PROPHET
        if shards := self._shards_on(stores):
            reasons = "; ".join(obstacles(self._cluster, self._availability, shards))
            return f"replicas of {counted(len(shards), 'shard')} are left ({reasons})"
        unburied = (each for each in stores if not (each.leaving and self._prophet.has_buried(each.id)))
        return next((f"Prophet has not made {store} a tombstone" for store in unburied), "")

    def ailment(self, restarted: Sequence[Machine]) -> str:
        availability = self._availability
        if not self._prophet.is_serving:
            return NO_PROPHET
        for ailment, words in ((availability.leaderless, "no leader"), (availability.short, "too few replicas")):
            if count := len(ailment.since):
                return f"{counted(count, 'shard')} {'has' if count == 1 else 'have'} {words} in reach"
        for store in self._stores_on(restarted):
            if not (store.uplink.rounds or store.leaving or store.is_lost):
                return f"{store} has not registered with Prophet"
            self._cluster.dormancy.build_those_behind(store)
            if behind := next((id_ for id_ in store.expected if self._is_behind(store, id_)), None):
                return f"{store} has not caught up with shard {behind}"
        return ""

    def change(self, values: Mapping[str, Any]) -> str:
        if not self._prophet.is_serving:
            return NO_PROPHET
        section = changed(self._cluster.section, values)
        rules = [rule_message(rule) for rule in rules_in_force(section) if rule not in self._cluster.rules]
        self._prophet.reconfigure(settings_of(section), rules)
        self._cluster.reconfigure(section)
        return ""

    def _is_behind(self, store: Store, shard_id: int) -> bool:
        """Writes that are on their way to it do not count."""
        group = self._cluster.groups[shard_id]
        leader = group.leader() if group.is_running and not store.is_lost else None
        members = leader.progress.values() if leader else ()
        return any(each.member.store == store.id and each.match < group.index for each in members)

    def _stores_on(self, machines: Sequence[Machine]) -> list[Store]:
        """Also the ones that a lost disk has ended, and those that have no id yet."""
        cluster = self._cluster
        present = [cluster.by_machine[machine] for machine in machines if machine in cluster.by_machine]
        return [store for store in cluster.lost if store.home in machines] + [
            each for each in present if not each.is_lost
        ]

    def _shards_on(self, stores: Sequence[Store]) -> BitMap64:
        """The running ones that count one of these as a member."""
        cluster, found = self._cluster, BitMap64()
        for store in stores:
            found |= cluster.dormancy.on([store])
            found.update([id_ for id_ in store.expected if cluster.groups[id_].is_running])
        return found
