"""Compares one shard with its rules, and proposes what would bring it closer."""

from collections.abc import Iterator

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.prophet.context import Context
from wireproof_reference.prophet.rules import Rule, Rules
from wireproof_reference.prophet.scheduling.fit import Fit, Fitter, RuleFit, has_role
from wireproof_reference.prophet.scheduling.health import BUSY_SECONDS
from wireproof_reference.prophet.scheduling.operators import Kind, Operator, Operators
from wireproof_reference.prophet.scheduling.plans import Change, Planner
from wireproof_reference.prophet.scheduling.selection import Selection
from wireproof_reference.prophet.scheduling.spread import spread_from
from wireproof_reference.prophet.scheduling.steps import (
    JOINT_ROLES,
    LeaveJoint,
    Step,
    Transfer,
    is_joint,
    leader_is_demoting,
)
from wireproof_reference.prophet.scheduling.waiting import NO_BETTER_STORE, NO_STORE, Wait
from wireproof_reference.prophet.shards import Replica, Shard
from wireproof_reference.prophet.stores import Stores

Proposal = Operator | Wait


class Checker:
    def __init__(
        self,
        context: Context,
        stores: Stores,
        rules: Rules,
        fitter: Fitter,
        selection: Selection,
        planner: Planner,
        operators: Operators,
    ) -> None:
        self._context = context
        self._stores = stores.by_id
        self._rules = rules
        self._fitter = fitter
        self._selection = selection
        self._planner = planner
        self._operators = operators

    def is_content(self, shard: Shard) -> bool:
        """A quick answer for nearly every shard: it has one rule, and its voters lie as far apart as can be."""
        rules = self._rules.applied_to(shard)
        if len(rules) != 1 or shard.down or (rule := rules[0]).role != rpcpb.Voter or len(shard.replicas) != rule.count:
            return False
        places: set[str | int] = set()
        labels = rule.location_labels
        for _, id_, role, _ in shard.replicas:
            store = self._stores.get(id_)
            if not (store and store.up and role == metapb.Voter and rule.allows(store)):
                return False
            places.add(store.location(labels)[0] if labels else id_)
        return len(places) == rule.count and "" not in places

    def proposals(self, shard: Shard, fit: Fit) -> Iterator[Proposal]:
        """The most urgent first. Making an operator uses up ids, so the caller takes the first and stops."""
        if is_joint(shard):
            yield self._leave_joint(shard, fit)
        elif not shard.owns_range:
            # It will never need more replicas, and a dead one would keep it from being destroyed.
            for replica in shard.replicas:
                if shard.down_seconds(replica) is not None and replica.id != shard.leader.id:
                    yield self._change("remove down replica", shard, fit, Change(remove=[replica]))
        elif fit.rules:
            if fit.orphans and fit.is_satisfied(shard):
                yield self._change("remove surplus replica", shard, fit, Change(remove=fit.orphans[-1:]))
            for rule_fit in fit.rules:
                yield from self._fix_rule(shard, fit, rule_fit)

    def down_at(self, shard: Shard, replica: Replica) -> float | None:
        """When the replica counts as down, if its store stays silent. None unless the leader says so too."""
        limit, seconds = self._context.settings.max_down_time, shard.down_seconds(replica)
        return None if seconds is None or seconds < limit else self._stores[replica.store].heard_at + limit

    def _fix_rule(self, shard: Shard, fit: Fit, rule_fit: RuleFit) -> Iterator[Proposal]:
        rule, replicas = rule_fit
        if len(replicas) < rule.count:
            yield self._place("add missing replica", shard, fit, rule_fit)
        for replica in replicas:
            down_at = self.down_at(shard, replica) if shard.down else None
            if down_at is not None and down_at <= self._context.now:
                yield self._place("replace down replica", shard, fit, rule_fit, replica)
            elif not self._stores[replica.store].up:
                yield self._place("replace offline replica", shard, fit, rule_fit, replica)
            elif down_at is not None:
                yield Wait("the store has not been silent for long enough", replica.store, down_at, "max_down_time")
        for replica in replicas:
            if not has_role(shard, replica, rule):
                yield self._fix_role(shard, fit, rule, replica)
        if rule.location_labels and len(replicas) == rule.count > 1:
            yield from self._spread_out(shard, fit, rule_fit)

    def _fix_role(self, shard: Shard, fit: Fit, rule: Rule, replica: Replica) -> Proposal:
        if replica.role != metapb.Voter:
            if not (shard.keeps_up(replica) and self._fitter.is_well(shard, replica)):
                return Wait("the learner has not caught up", replica.store, self._context.now + BUSY_SECONDS)
            return self._change("promote learner", shard, fit, Change(promote=[replica]))
        followers = [each for other in fit.rules if other.rule.role == rpcpb.Follower for each in other.replicas]
        wanted = [replica] if rule.role == rpcpb.Leader else [each for each in shard.replicas if each not in followers]
        heir = self._planner.heir(shard, fit, wanted)
        return self._operator("fix leader role", shard, [Transfer(heir)]) if heir else self._planner.no_heir(shard)

    def _spread_out(self, shard: Shard, fit: Fit, rule_fit: RuleFit) -> Iterator[Proposal]:
        rule, replicas = rule_fit
        locations = [self._stores[replica.store].location(rule.location_labels) for replica in replicas]
        if len({location[0] for location in locations} - {""}) == len(replicas):
            return
        # A location is at no distance from itself, so each spread is that from the others.
        spread, _, worst = min(
            (spread_from(location, locations), replica.id == shard.leader.id, replica)
            for location, replica in zip(locations, replicas, strict=True)
        )
        others = [location for location, replica in zip(locations, replicas, strict=True) if replica is not worst]
        proposal: Proposal = NO_STORE
        if self._selection.spread_limit(rule, others) > spread:
            proposal = self._place("improve spread", shard, fit, rule_fit, worst, above=spread)
        yield NO_BETTER_STORE if proposal is NO_STORE else proposal

    def _leave_joint(self, shard: Shard, fit: Fit) -> Proposal:
        steps: list[Step] = [LeaveJoint(sum(replica.role in JOINT_ROLES for replica in shard.replicas))]
        if leader_is_demoting(shard):
            if not (heir := self._planner.heir(shard, fit, shard.replicas)):
                return self._planner.no_heir(shard)
            steps.insert(0, Transfer(heir))
        return self._operator("leave joint state", shard, steps)

    def _place(
        self, purpose: str, shard: Shard, fit: Fit, rule_fit: RuleFit, old: Replica | None = None, *, above: int = -1
    ) -> Proposal:
        if obstacle := self._operators.obstacle(Kind.REPAIR, [old.store] if old else []):
            return obstacle
        rule, others = rule_fit.rule, self._fitter.stores_of(rule_fit.replicas, without=old)
        store = self._selection.best_store(shard.group_key, rule, others, self.taken(shard), above=above)
        if isinstance(store, Wait):
            return store
        new = Replica(0, store.id, metapb.Learner if rule.role == rpcpb.Learner else metapb.Voter)
        return self._change(purpose, shard, fit, Change(add=[new], remove=[old] if old else []))

    def taken(self, shard: Shard) -> set[int]:
        return {replica.store for replica in shard.replicas}

    def _change(self, purpose: str, shard: Shard, fit: Fit, change: Change) -> Proposal:
        obstacle = self._operators.obstacle(Kind.REPAIR, [replica.store for replica in change.remove])
        steps = obstacle or self._planner.plan(shard, fit, change)
        return steps if isinstance(steps, Wait) else Operator(Kind.REPAIR, purpose, shard, steps)

    def _operator(self, purpose: str, shard: Shard, steps: list[Step]) -> Proposal:
        return self._operators.obstacle(Kind.REPAIR) or Operator(Kind.REPAIR, purpose, shard, steps)
