"""Placement rules: how many replicas of which role each key range has, and on what kind of store."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import groupby, pairwise
from typing import NamedTuple

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.core import Tables
from wireproof_reference.prophet.context import Context, Refused
from wireproof_reference.prophet.shards import Shard
from wireproof_reference.prophet.stores import Store, Stores

TABLE = "rules"


class Constraint(NamedTuple):
    key: str
    op: int
    values: frozenset[str]

    def met_by(self, store: Store) -> bool:
        value = store.labels.get(self.key, "")
        if self.op in (rpcpb.Exists, rpcpb.NotExists):
            return bool(value) == (self.op == rpcpb.Exists)
        return (bool(value) and value in self.values) == (self.op == rpcpb.In)


class Rule:
    def __init__(self, given: rpcpb.PlacementRule) -> None:
        self.message = message = rpcpb.PlacementRule()
        message.CopyFrom(given)
        message.DiscardUnknownFields()
        if message.role not in rpcpb.ReplicaRoleType.values():
            message.role = rpcpb.Voter
        for constraint in message.labelConstraints:
            if constraint.op not in rpcpb.LabelConstraintOp.values():
                constraint.op = rpcpb.In
        self.name = (message.groupID, message.id)
        self.group, self.role, self.count = message.groupID, message.role, message.count
        self.start, self.end = message.startKey, message.endKey
        self.constraints = tuple(Constraint(c.key.lower(), c.op, frozenset(c.values)) for c in message.labelConstraints)
        self.location_labels = labels = tuple(label.lower() for label in message.locationLabels)
        level = message.isolationLevel.lower()
        self.isolation_depth = labels.index(level) + 1 if level and level in labels else 0
        """No two of its replicas may share this many leading location labels."""

    def allows(self, store: Store) -> bool:
        if store.exclusive_keys and not store.exclusive_keys <= {each.key for each in self.constraints}:
            return False
        return not self.constraints or all(constraint.met_by(store) for constraint in self.constraints)


class Rules:
    def __init__(self, context: Context, durable: Tables, stores: Stores) -> None:
        self._context = context
        self._stores = stores
        self.observers: list[Callable[[Rule], None]] = []
        """Each is told of a rule that has come or gone."""
        default = rpcpb.PlacementRule(
            groupID="prophet",
            id="default",
            count=context.settings.replicas,
            locationLabels=context.settings.location_labels,
        )
        saved = [rpcpb.PlacementRule.FromString(data) for data in durable.get(TABLE, {}).values()]
        self._by_name = {rule.name: rule for rule in map(Rule, (default, *saved))}
        self._starts, self._segments = self._cut(self._by_name.values())

    def put(self, message: rpcpb.PlacementRule) -> None:
        rule = Rule(message)
        self.validate(rule)
        by_name = {**self._by_name, rule.name: rule}
        starts, segments = self._cut(by_name.values())
        for (start, end), rules in zip(pairwise([*starts, b""]), segments, strict=True):
            if problem := self.problem_with(rules):
                raise Refused(f"{problem} for range {{{start.hex().upper():.200}, {end.hex().upper():.200}}}")
        old = self._by_name.get(rule.name)
        self._by_name, self._starts, self._segments = by_name, starts, segments
        key = rpcpb.PlacementRule(groupID=message.groupID, id=message.id).SerializeToString()
        self._context.persist(TABLE, key, rule.message.SerializeToString())
        for observer in self.observers:
            for changed in filter(None, (old, rule)):
                observer(changed)

    def validate(self, rule: Rule) -> None:
        group, id_ = rule.name
        if rule.end and rule.end <= rule.start:
            raise Refused(f"endKey {rule.end.hex():.200} should be greater than startKey {rule.start.hex():.200}")
        if not group:
            raise Refused("group ID should not be empty")
        if not id_:
            raise Refused("ID should not be empty")
        if not rule.count:
            raise Refused("invalid count 0")
        if rule.role == rpcpb.Leader and rule.count > 1:
            raise Refused(f"define multiple leaders by count {rule.count}")
        if self._stores.by_id and not any(rule.allows(store) for store in self._stores.by_id.values()):
            raise Refused(f"rule '{id_:.200}' from rule group '{group:.200}' can not match any container")

    def problem_with(self, rules: list[Rule]) -> str | None:
        if not rules:
            return "no rule"
        if sum(rule.role == rpcpb.Leader for rule in rules) > 1:
            return "multiple leader replicas"
        if not any(rule.role in (rpcpb.Leader, rpcpb.Voter) for rule in rules):
            return "needs at least one leader or voter"
        return None

    def applied_to(self, shard: Shard) -> list[Rule]:
        """None apply to a shard with a boundary inside it."""
        after = bisect_right(self._starts, shard.start)
        if not after or (after < len(self._starts) and (not shard.end or self._starts[after] < shard.end)):
            return []
        rules = self._segments[after - 1]
        return [rule for rule in rules if rule.group in shard.rule_groups] if shard.rule_groups else rules

    def boundaries_inside(self, shard: Shard) -> list[bytes]:
        last = bisect_left(self._starts, shard.end) if shard.end else None
        return self._starts[bisect_right(self._starts, shard.start) : last]

    def is_boundary(self, key: bytes) -> bool:
        return bisect_left(self._starts, key) < bisect_right(self._starts, key)

    def in_force(self, ordered: list[Rule]) -> list[Rule]:
        """Without those that a later rule of their own group overrides."""
        kept: list[Rule] = []
        for _, members in groupby(ordered, key=lambda rule: rule.group):
            rules = list(members)
            kept += rules[max((at for at, rule in enumerate(rules) if rule.message.override), default=0) :]
        return kept

    def _cut(self, rules: Iterable[Rule]) -> tuple[list[bytes], list[list[Rule]]]:
        """The keys at which the set of rules changes, and the rules in force from each."""
        ordered = sorted(rules, key=lambda rule: (rule.group, rule.message.index, rule.message.id))
        starts = sorted({rule.start for rule in ordered} | {rule.end for rule in ordered if rule.end})
        covering: list[list[Rule]] = [[] for _ in starts]
        for rule in ordered:
            for segment in covering[bisect_left(starts, rule.start) : bisect_left(starts, rule.end) or None]:
                segment.append(rule)
        return starts, [self.in_force(segment) for segment in covering]
