"""Mistakes about placement rules and schedule group rules."""

from copy import copy
from dataclasses import replace

from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.pb.prophet_rpcpb import Request, Response
from wireproof_reference.core import Peer, Tables
from wireproof_reference.prophet.context import Context, Refused
from wireproof_reference.prophet.defects.registry import defect
from wireproof_reference.prophet.group_rules import GroupRules
from wireproof_reference.prophet.requests import Requests
from wireproof_reference.prophet.rules import Rule, Rules
from wireproof_reference.prophet.shards import Shard
from wireproof_reference.prophet.stores import Stores


@defect("override-crosses-groups", "PRO-RUL-007")
class OverrideCrossesGroups(Rules):
    """Lets an overriding rule hide the earlier rules of every group."""

    def in_force(self, ordered: list[Rule]) -> list[Rule]:
        return ordered[max((at for at, rule in enumerate(ordered) if rule.message.override), default=0) :]


@defect("default-rule-of-pd", "PRO-RUL-001")
class DefaultRuleOfPd(Rules):
    """Keeps the name that TiKV's PD has for the default rule."""

    def __init__(self, context: Context, durable: Tables, stores: Stores) -> None:
        super().__init__(context, durable, stores)
        message = self._by_name.pop(("prophet", "default")).message
        message.groupID = "pd"
        self._by_name.setdefault(("pd", "default"), Rule(message))
        self._starts, self._segments = self._cut(self._by_name.values())


@defect("drops-isolation-level", "PRO-RUL-002")
class DropsIsolationLevel(Rules):
    """Copies a rule field by field, and misses isolationLevel."""

    def put(self, message: rpcpb.PlacementRule) -> None:
        message.ClearField("isolationLevel")
        super().put(message)


@defect("count-zero-is-default", "PRO-RUL-003")
class CountZeroIsDefault(Rules):
    """Reads a count of 0 as unset."""

    def put(self, message: rpcpb.PlacementRule) -> None:
        message.count = message.count or self._context.settings.replicas
        super().put(message)


@defect("unchecked-constraints", "PRO-RUL-004")
class UncheckedConstraints(Rules):
    """Validates a rule's own fields, and does not try its constraints on the stores."""

    def validate(self, rule: Rule) -> None:
        unconstrained = copy(rule)
        unconstrained.constraints = ()
        super().validate(unconstrained)


@defect("validates-rules-alone", "PRO-RUL-005")
class ValidatesRulesAlone(Rules):
    """Validates each rule on its own, and not together with those of the same keys."""

    def problem_with(self, rules: list[Rule]) -> str | None:
        return None


@defect("orders-index-as-text", "PRO-RUL-006")
class OrdersIndexAsText(Rules):
    """Lists rules in the order of its storage keys, in which index 10 comes before 2."""

    def applied_to(self, shard: Shard) -> list[Rule]:
        return sorted(super().applied_to(shard), key=lambda rule: (rule.group, str(rule.message.index), rule.name))


@defect("ignores-rule-groups", "PRO-RUL-008")
class IgnoresRuleGroups(Rules):
    """Picks a shard's rules by its keys alone."""

    def applied_to(self, shard: Shard) -> list[Rule]:
        return super().applied_to(replace(shard, rule_groups=()))


@defect("rules-by-start-key", "PRO-RUL-009")
class RulesByStartKey(Rules):
    """Gives a shard the rules of its first key, wherever it ends."""

    def applied_to(self, shard: Shard) -> list[Rule]:
        return super().applied_to(replace(shard, end=shard.start + b"\0"))


@defect("unknown-shard-has-no-rules", "PRO-RUL-010")
class UnknownShardHasNoRules(Requests):
    """Answers with an empty list of rules for a shard that it does not know."""

    def get_applied_rules(self, peer: Peer, request: Request, response: Response) -> None:
        if request.getAppliedRules.resourceID in self._cluster.shards.by_id:
            super().get_applied_rules(peer, request, response)


@defect("no-group-rules-is-an-error", "PRO-GRP-001")
class NoGroupRulesIsAnError(Requests):
    """Passes on its storage's error when no schedule group rule was ever saved."""

    def get_schedule_group_rule(self, peer: Peer, request: Request, response: Response) -> None:
        if not self._cluster.group_rules.by_name:
            raise Refused("key not found")
        super().get_schedule_group_rule(peer, request, response)


@defect("group-rule-keeps-given-id", "PRO-GRP-002")
class GroupRuleKeepsGivenId(GroupRules):
    """Saves a schedule group rule as it came, with the caller's id."""

    def add(self, given: metapb.ScheduleGroupRule) -> None:
        self.by_name.setdefault((given.groupID, given.name), given)
        super().add(given)


@defect("group-rule-renumbered", "PRO-GRP-003")
class GroupRuleRenumbered(GroupRules):
    """Gives a schedule group rule a new id each time that it is added."""

    def add(self, given: metapb.ScheduleGroupRule) -> None:
        self.by_name.pop((given.groupID, given.name), None)
        super().add(given)
