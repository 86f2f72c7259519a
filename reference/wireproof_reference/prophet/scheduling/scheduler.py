"""Hears of every change in the cluster, and sets the checkers and balancers to work on what it touches."""

from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.settings import Settings
from wireproof_reference.prophet.channels import Channels
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.ids import Ids
from wireproof_reference.prophet.rules import Rule, Rules
from wireproof_reference.prophet.scheduling.balance import LONGEST_PAUSE_SECONDS, Balancer
from wireproof_reference.prophet.scheduling.checker import Checker
from wireproof_reference.prophet.scheduling.fit import Fitter
from wireproof_reference.prophet.scheduling.health import Condition, Health
from wireproof_reference.prophet.scheduling.loads import Loads
from wireproof_reference.prophet.scheduling.merges import Merges, size_class
from wireproof_reference.prophet.scheduling.operators import Operator, Operators
from wireproof_reference.prophet.scheduling.plans import Planner
from wireproof_reference.prophet.scheduling.selection import Selection
from wireproof_reference.prophet.scheduling.waiting import NO_BETTER_STORE, NO_STORE, Agenda, Wait
from wireproof_reference.prophet.shards import NO_LEADER, Shard, Shards, Usage
from wireproof_reference.prophet.stores import Store, Stores

SWEEP_SECONDS = 10.0
WARM_UP_SECONDS = 300.0
UNHEARD_SHARE = 0.2
"""A new leader balances once no more than this share of its shards have yet to report, or after the warm-up."""

_UNREACHABLE = "the leader's store has not registered"

_placement = attrgetter("encoded", "replicas", "state", "group_key", "pending", "size")
"""What the stores' loads depend on, apart from who leads."""


class Scheduler:
    def __init__(
        self,
        context: Context,
        ids: Ids,
        stores: Stores,
        shards: Shards,
        rules: Rules,
        channels: Channels,
        is_spent: Callable[[Shard], bool],
    ) -> None:
        """`is_spent` says whether a retired shard has no more need of its stores."""
        part = context.part
        self._context = context
        self._stores = stores
        self._shards = shards
        self._channels = channels
        self._is_spent = is_spent
        self.health = health = part(Health)(context)
        self.loads = loads = Loads(context, health)
        self.fitter = fitter = part(Fitter)(stores, rules, health)
        self.selection = selection = part(Selection)(context, stores, health, loads)
        self.operators = operators = part(Operators)(context, stores, shards, health, loads, channels)
        self.planner = planner = part(Planner)(context, ids, fitter, loads)
        self._checker = part(Checker)(context, stores, rules, fitter, selection, planner, operators)
        self.merges = part(Merges)(context, shards, rules, health, fitter, planner, operators, channels)
        self.balancer = part(Balancer)(context, shards, loads, fitter, selection, planner, operators, channels)
        self.agenda = Agenda(context, self._check)

        health.conditions.update(dict.fromkeys(stores.by_id, Condition()))
        loads.add_all(shards.by_id.values())
        self._unheard = len(shards.by_id)
        self._silent: set[int] = set()
        """The shards that had a silent replica when `max_down_time` changed."""
        shards.observers.append(self._shard_changed)
        stores.observers.append(self._store_changed)
        rules.observers.append(self._rule_changed)
        operators.observers.append(self._operator_ended)
        context.after("warm up", WARM_UP_SECONDS if self._unheard else 0, self._start_balancing)
        self._sweep_later()

    def needs_heartbeat(self, id_: int) -> bool:
        shard = self._shards.by_id.get(id_)
        if not shard or shard.leader is NO_LEADER or shard.state == metapb.Destroyed or id_ in self.operators.running:
            return True
        return id_ in self._silent and any(seconds < self._context.settings.max_down_time for _, seconds in shard.down)

    def take_offline(self, id_: int) -> None:
        """Its replicas move to other stores, and it becomes a tombstone once it has none."""
        store = self._stores.by_id[id_]
        if store.up:
            store.metadata.state = metapb.Offline
            store.refresh()
            self._stores.put(store.metadata)
            self.agenda.add_all(self.loads.shards_on(id_))

    def reconfigure(self, settings: Settings) -> None:
        """`replicas` and `location_labels` only make the first default rule. To change that, put a rule."""
        old, self._context.settings = self._context.settings, settings
        if settings.max_down_time != old.max_down_time:
            # A silence was followed only up to the old limit. The next heartbeat says how long it is.
            for shard in (shard for shard in self._shards.by_id.values() if shard.down):
                shard.down = tuple([(id_, 0) for id_, _ in shard.down])
                self._silent.add(shard.id)
                self.operators.woken.add(shard.id)
        for limit in (self.health.additions, self.health.removals):
            limit.rescale(old.store_limit / settings.store_limit)
        self.agenda.add_all(self._shards.by_id if settings.merge > old.merge else list(self.agenda.obstacles))
        if settings.balance != old.balance:
            self._start_balancing()

    def update_usage(self, shard: Shard, usage: Usage) -> None:
        if usage[:2] == shard.usage[:2]:
            shard.usage = usage
            return
        was, growth = size_class(shard), usage[0] - shard.size
        shard.usage = usage
        if growth:
            self.loads.grow(shard, growth)
            self.balancer.wake(shard.group_key, LONGEST_PAUSE_SECONDS)
        if size_class(shard) != was:
            self.agenda.add(shard.id)

    def store_registered(self, store: int) -> None:
        self.agenda.release(Wait(_UNREACHABLE, store))

    def _check(self, id_: int) -> Sequence[Wait]:
        shard = self._shards.by_id.get(id_)
        if not shard or shard.leader is NO_LEADER or shard.state == metapb.Destroyed or self.operators.is_engaged(id_):
            return ()
        if not self._context.settings.merge and self._checker.is_content(shard):
            return ()
        if not self._channels.reaches_leader(shard):
            return (Wait(_UNREACHABLE, shard.leader.store),)
        waits, fit = [], self.fitter.fit(shard)
        for proposal in chain(self._checker.proposals(shard, fit), self.merges.proposals(shard, fit)):
            if isinstance(proposal, Operator):
                self.operators.start(proposal)
                return ()
            waits.append(proposal)
        return waits

    def _shard_changed(self, old: Shard | None, new: Shard | None) -> None:
        is_in_place = bool(old and new and _placement(old) == _placement(new))
        if old and new and is_in_place and self._concerns(old) == self._concerns(new):
            return
        if old:
            if new and is_in_place:
                self.loads.change_leader(old, new)
            else:
                self.loads.remove(old)
            if merge := self.operators.by_partner.get(old.id):
                self.operators.end(merge, "finished" if new and new.version > old.version else "cancelled")
            if old.leader is NO_LEADER:
                self._unheard -= 1
                if not self.balancer.enabled and self._unheard <= UNHEARD_SHARE * len(self._shards.by_id):
                    self._start_balancing()
        if new:
            if not is_in_place:
                self.loads.add(new)
            self.agenda.add(new.id)
            self.balancer.wake(new.group_key)
        elif old:
            self._shard_gone(old)

    def _shard_gone(self, shard: Shard) -> None:
        self.operators.woken.add(shard.id)
        self.merges.forget(shard.id)
        self.agenda.add(shard.id)  # That takes it out of its queues.
        self.balancer.wake(shard.group_key)
        if operator := self.operators.running.get(shard.id):
            self.operators.end(operator, "finished" if operator.partner else "cancelled")

    def _concerns(self, shard: Shard) -> tuple[object, ...]:
        """The rest of what scheduling reads. Of a replica's silence, that is only whether it is over the limit."""
        down = shard.down and [(id_, seconds >= self._context.settings.max_down_time) for id_, seconds in shard.down]
        return shard.leader, down, size_class(shard)

    def _store_changed(self, store: Store, relabelled: bool) -> None:
        old = self.health.conditions.get(store.id) or Condition()
        new = self.health.conditions[store.id] = self.health.assess(store, self.loads.replica_count)
        if new is old and not relabelled:
            return
        if relabelled:
            self.agenda.add_all(self.loads.shards_on(store.id))
        if relabelled or new[:2] != old[:2]:
            self.selection.forget_topology()
        if new.has_room and (relabelled or not old.has_room):
            self.agenda.release(NO_STORE)
            self.agenda.release(NO_BETTER_STORE)
        if new != old:
            self.loads.rescore(store.id)
            self.balancer.wake_all()

    def _rule_changed(self, rule: Rule) -> None:
        self.selection.forget_topology()
        self.agenda.add_all([shard.id for shard in self._shards.within(rule.start, rule.end)])

    def _operator_ended(self, operator: Operator) -> None:
        self.agenda.add(operator.shard.id)
        if operator.partner:
            self.agenda.add(operator.partner)
        self.agenda.resume(operator.kind.full)
        self.balancer.wake(operator.shard.group_key)

    def _start_balancing(self) -> None:
        self._context.cancel("warm up")
        self.balancer.enabled = self._context.settings.balance
        self.balancer.wake_all()

    def _sweep(self) -> None:
        """Silence is the one change in a store that no message announces."""
        for store in self._stores.by_id.values():
            if self.health.conditions[store.id].alive and not self.health.is_alive(store):
                self._store_changed(store, False)
            if not store.up and store.metadata.state == metapb.Offline and self._is_empty(store.id):
                self._stores.bury(store)
        self._sweep_later()

    def _is_empty(self, store: int) -> bool:
        """A split shard's pieces, which may not have reported yet, lie where it does."""
        retiring = (self._shards.by_id[id_] for id_ in self._shards.destroying)
        needing = (shard for shard in retiring if shard.replica_on(store) and not self._is_spent(shard))
        return not self.loads.replica_count(store) and not any(needing)

    def _sweep_later(self) -> None:
        self._context.after("sweep stores", SWEEP_SECONDS, self._sweep)
