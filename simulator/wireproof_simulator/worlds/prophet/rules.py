"""A scenario's placement rules: as Prophet is told them, and which stores they admit."""

from collections.abc import Mapping

from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_simulator.worlds.prophet.section import Constraint, Prophet, Rule

DEFAULT = "default"

_ROLES = {"voter": rpcpb.Voter, "leader": rpcpb.Leader, "follower": rpcpb.Follower, "learner": rpcpb.Learner}
_OPERATORS = {"in": rpcpb.In, "not-in": rpcpb.NotIn, "exists": rpcpb.Exists, "not-exists": rpcpb.NotExists}


def rules_in_force(section: Prophet) -> list[Rule]:
    """The default rule comes last, so that Prophet never sees a set without a voter on the way."""
    default = Rule(id=DEFAULT, count=section.replicas, location_labels=section.location_labels)
    by_id = {rule.id: rule for rule in (default, *section.rules)}
    return sorted(by_id.values(), key=lambda rule: rule.id == DEFAULT)


def rule_message(rule: Rule) -> rpcpb.PlacementRule:
    return rpcpb.PlacementRule(
        groupID="prophet",
        id=rule.id,
        role=_ROLES[rule.role],
        count=rule.count,
        labelConstraints=[
            rpcpb.LabelConstraint(key=each.key, op=_OPERATORS[each.op], values=map(str, each.values))
            for each in rule.constraints
        ],
        locationLabels=rule.location_labels,
        isolationLevel=rule.isolation_level or "",
    )


def admits(rule: Rule, labels: Mapping[str, str]) -> bool:
    return all(_holds(each, labels.get(each.key, "")) for each in rule.constraints)


def _holds(constraint: Constraint, value: str) -> bool:
    found = value in constraint.values if constraint.values else bool(value)
    return found == (constraint.op in ("in", "exists"))
