"""What a user's scheduler sees of the cluster, and can do to it. It is what Prophet knows, which may be out of date."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Self

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.scheduling.fit import Fit
from wireproof_reference.prophet.scheduling.operators import Kind, Operator
from wireproof_reference.prophet.scheduling.plans import Change
from wireproof_reference.prophet.scheduling.scheduler import Scheduler
from wireproof_reference.prophet.scheduling.steps import Transfer
from wireproof_reference.prophet.scheduling.waiting import Wait
from wireproof_reference.prophet.shards import Replica, Shard
from wireproof_reference.prophet.stores import Store
from wireproof_simulator.kernel.machines import EPOCH
from wireproof_simulator.worlds.prophet.driver.wire import GROUP_KEY


class StoreView:
    """`replicas`, `leaders` and `size` count the moves that are under way as done."""

    def __init__(self, cluster: "ClusterView", store: Store) -> None:
        self.id = store.id
        self.name, self.zone, self.rack = (store.labels.get(key, "") for key in ("host", "zone", "rack"))
        self.capacity, self.free = (store.stats.capacity, store.stats.available) if store.stats else (0, 0)
        self._cluster = cluster
        self._load = cluster.loads.of(store.id)

    def __repr__(self) -> str:
        return self.name

    @property
    def replicas(self) -> int:
        return len(self._load.shards) + self._cluster.replicas_to_come[self.id]

    @property
    def leaders(self) -> int:
        return self._load.leader_count

    @property
    def size(self) -> int:
        return self._load.size << 20

    @property
    def can_give(self) -> bool:
        """The store limit lets a replica leave it now."""
        return self._cluster.can_give(self)

    @property
    def can_take(self) -> bool:
        """It has room, and is neither busy nor at its store limit."""
        return self._cluster.can_take(self)

    @property
    def shards(self) -> Iterator["ShardView"]:
        return map(self._cluster.shard, self._load.shards.copy())


class ShardView:
    def __init__(self, cluster: "ClusterView", shard: Shard) -> None:
        self.id, self.size = shard.id, shard.size << 20
        self.stores = tuple([cluster.store(replica.store) for replica in shard.replicas])
        self.leader = cluster.store(shard.leader.store) if shard.leader.store else None

    def __repr__(self) -> str:
        return f"shard {self.id}"


class ClusterView:
    def __init__(
        self, context: Context, stores: Mapping[int, Store], shards: Mapping[int, Shard], scheduler: Scheduler
    ) -> None:
        self.now = context.now - EPOCH
        self.random: random.Random = context.random
        self.loads = scheduler.loads.of(GROUP_KEY)
        self._context = context
        self._stores = stores
        self._shards = shards
        self._scheduler = scheduler
        self._views: dict[int, StoreView] = {}
        self._is_its_turn = False

    def __enter__(self) -> Self:
        self._is_its_turn = True
        return self

    def __exit__(self, *_: object) -> None:
        self._is_its_turn = False

    @cached_property
    def stores(self) -> list[StoreView]:
        """Those that are in service."""
        return [self.store(id_) for id_, store in self._stores.items() if self._scheduler.health.is_alive(store)]

    @cached_property
    def replicas_to_come(self) -> Counter[int]:
        change: Counter[int] = Counter()
        for operator in self._scheduler.operators.running.values():
            for store, size, _ in operator.influence:
                change[store] += (size > 0) - (size < 0)
        return change

    def store(self, id_: int) -> StoreView:
        if id_ not in self._views:
            self._views[id_] = StoreView(self, self._stores[id_])
        return self._views[id_]

    def shard(self, id_: int) -> ShardView:
        return ShardView(self, self._shards[id_])

    def can_give(self, store: StoreView) -> bool:
        return not self._scheduler.operators.obstacle(Kind.MOVE, [store.id])

    def can_take(self, store: StoreView) -> bool:
        health = self._scheduler.health
        return (
            health.conditions[store.id].has_room and health.can_receive_at(self._stores[store.id]) <= self._context.now
        )

    def targets(self, shard: ShardView, source: StoreView) -> list[StoreView]:
        """The stores to which that replica could move now without harm to the rules, the emptiest first."""
        record, old = self._replica(shard, source)
        scheduler, fitter = self._scheduler, self._scheduler.fitter
        if not (fit := self._movable(record, old)):
            return []
        rule, replicas = next(each for each in fit.rules if old in each.replicas)
        others, taken = fitter.stores_of(replicas, without=old), {replica.store for replica in record.replicas}
        found = scheduler.selection.lighter_stores(GROUP_KEY, rule, others, taken, self._stores[old.store], math.inf)
        return [self.store(store.id) for store in found]

    def move(self, shard: ShardView, source: StoreView, target: StoreView) -> bool:
        """False if the shard or one of the stores is busy. The rules are not asked."""
        record, old = self._replica(shard, source)
        scheduler = self._scheduler
        if record.replica_on(self._id_of(target)):
            raise ValueError(f"{target} already holds a replica of {shard}")
        if not (target.can_take and (fit := self._movable(record, old))):
            return False
        steps = scheduler.planner.plan(record, fit, Change(add=[Replica(0, target.id, old.role)], remove=[old]))
        if isinstance(steps, Wait):
            return False
        self.replicas_to_come.update({source.id: -1, target.id: 1})
        scheduler.operators.start(Operator(Kind.MOVE, "balance replicas", record, steps))
        return True

    def transfer(self, shard: ShardView, target: StoreView) -> bool:
        """Has that store's replica lead. False if it does already, or cannot now."""
        record, heir = self._replica(shard, target)
        scheduler = self._scheduler
        fit = None if scheduler.operators.obstacle(Kind.LEADER) else scheduler.balancer.sound_fit(record)
        if not (fit and heir.role == metapb.Voter and scheduler.planner.heir(record, fit, [heir])):
            return False
        scheduler.operators.start(Operator(Kind.LEADER, "balance leaders", record, [Transfer(heir)]))
        return True

    def _movable(self, record: Shard, replica: Replica) -> Fit | None:
        return self._scheduler.balancer.sound_fit(record) if self.store(replica.store).can_give else None

    def _replica(self, shard: ShardView, store: StoreView) -> tuple[Shard, Replica]:
        if not self._is_its_turn:
            raise ValueError("this `cluster` is from an earlier call. Use the one that schedule is given")
        if not isinstance(shard, ShardView) or shard.id not in self._shards:
            raise ValueError(f"{shard!r:.60} is no shard. Take one from the `shards` of a store")
        record = self._shards[shard.id]
        if not (replica := record.replica_on(self._id_of(store))):
            raise ValueError(f"{store} holds no replica of {shard}")
        return record, replica

    def _id_of(self, store: StoreView) -> int:
        if not isinstance(store, StoreView):
            raise ValueError(f"{store!r:.60} is no store. Take one from cluster.stores")
        return store.id
