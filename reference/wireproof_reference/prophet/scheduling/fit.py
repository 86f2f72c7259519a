"""Which replica of a shard serves which of its rules."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.prophet.rules import Rule, Rules
from wireproof_reference.prophet.scheduling.health import Health
from wireproof_reference.prophet.scheduling.spread import total_spread
from wireproof_reference.prophet.shards import Replica, Shard
from wireproof_reference.prophet.stores import Store, Stores

# Seven replicas under one rule need 35 tries. These bound the search for shards that nobody should have.
MAX_TRIES = 256
MAX_TIES = 36


class RuleFit(NamedTuple):
    rule: Rule
    replicas: tuple[Replica, ...]


class Fit(NamedTuple):
    rules: tuple[RuleFit, ...]
    orphans: tuple[Replica, ...]

    def is_satisfied(self, shard: Shard) -> bool:
        for rule, replicas in self.rules:
            if len(replicas) != rule.count:
                return False
            for replica in replicas:
                if not has_role(shard, replica, rule):
                    return False
        return True

    def is_exact(self, shard: Shard) -> bool:
        """Every rule is met by replicas that keep up, and there are no others."""
        return bool(self.rules) and not (self.orphans or shard.down or shard.pending) and self.is_satisfied(shard)


def has_role(shard: Shard, replica: Replica, rule: Rule) -> bool:
    if rule.role == rpcpb.Learner:
        return replica.role == metapb.Learner
    leads = replica.id == shard.leader.id
    return replica.role == metapb.Voter and (rule.role == rpcpb.Voter or leads == (rule.role == rpcpb.Leader))


class Fitter:
    def __init__(self, stores: Stores, rules: Rules, health: Health) -> None:
        self._stores = stores.by_id
        self._rules = rules
        self._health = health

    def fit(self, shard: Shard) -> Fit:
        """Each rule in turn takes the best replicas left. Later rules decide between choices that are equally good."""
        rules, replicas = self._rules.applied_to(shard) or self._at_its_start(shard), tuple(sorted(shard.replicas))
        if len(rules) == 1 and len(replicas) <= rules[0].count and self._able(rules[0], replicas) == replicas:
            return Fit((RuleFit(rules[0], replicas),), ())  # Nearly every shard, and there is nothing to choose.
        ties = [Fit((), replicas)]
        for rule in rules:
            ties = [choice for fit in ties for choice in self._choices(rule, fit)]
            if len(ties) > 1:
                merits = [self._merit(shard, fit.rules[-1]) for fit in ties]
                best = max(merits)
                ties = [fit for fit, merit in zip(ties, merits, strict=True) if merit == best][:MAX_TIES]
        return ties[0]

    def stores_of(self, replicas: tuple[Replica, ...], *, without: Replica | None = None) -> list[Store]:
        return [self._stores[replica.store] for replica in replicas if replica is not without]

    def is_well(self, shard: Shard, replica: Replica) -> bool:
        """Its store is alive, and its leader does not report it as down."""
        store = self._stores.get(replica.store)
        return store is not None and self._health.is_alive(store) and shard.down_seconds(replica) is None

    def may_lead(self, shard: Shard, replica: Replica, fit: Fit) -> bool:
        store = self._stores.get(replica.store)
        if not store or replica.role not in (metapb.Voter, metapb.IncomingVoter):
            return False
        allowed = not fit.rules
        for rule, _ in fit.rules:
            allowed = allowed or (rule.role in (rpcpb.Leader, rpcpb.Voter) and rule.allows(store))
        return allowed and shard.keeps_up(replica) and self._health.can_lead(store)

    def _at_its_start(self, shard: Shard) -> list[Rule]:
        """For a shard with a boundary inside it. A real store exits if it is told to split there."""
        inside = self._rules.boundaries_inside(shard)
        return self._rules.applied_to(replace(shard, end=inside[0])) if inside else []

    def _able(self, rule: Rule, replicas: tuple[Replica, ...]) -> tuple[Replica, ...]:
        stores, any_role = self._stores, rule.role != rpcpb.Learner
        able = [
            replica
            for replica in replicas
            if replica.store in stores
            and (any_role or replica.role == metapb.Learner)
            and rule.allows(stores[replica.store])
        ]
        return tuple(able)

    def _choices(self, rule: Rule, fit: Fit) -> Iterator[Fit]:
        able = self._able(rule, fit.orphans)
        for chosen in islice(combinations(able, min(rule.count, len(able))), MAX_TRIES):
            left = tuple([replica for replica in fit.orphans if replica not in chosen])
            yield Fit((*fit.rules, RuleFit(rule, chosen)), left)

    def _merit(self, shard: Shard, fit: RuleFit) -> tuple[int, ...]:
        """Being well comes early, so that an interrupted repair keeps the new replica and not the dead one."""
        rule, replicas = fit
        return (
            len(replicas),
            sum(shard.down_seconds(replica) is None for replica in replicas),
            sum(self.is_well(shard, replica) for replica in replicas),
            sum(has_role(shard, replica, rule) for replica in replicas),
            total_spread(store.location(rule.location_labels) for store in self.stores_of(replicas)),
        )
