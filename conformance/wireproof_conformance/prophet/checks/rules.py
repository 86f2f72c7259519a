"""Placement rules. Each is confined to its check's key range, since nothing deletes a rule."""

from wireproof_conformance.engine import MUST, SHOULD, Impact, NotRun, expect, requirement
from wireproof_conformance.prophet.checks.foundations import REFUSALS, RULES, SHARDS
from wireproof_conformance.prophet.link import NeedsAnEmptyServer
from wireproof_conformance.prophet.machines.base import consult
from wireproof_conformance.prophet.machines.rules import rule_sequences
from wireproof_conformance.prophet.sandbox import FENCE, Sandbox
from wireproof_conformance.prophet.values import expect_alike, rule_facts, rule_names
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import ShardReport

_REFUSING = (*RULES, *REFUSALS)


def _own(box: Sandbox, report: ShardReport) -> list[rpc.PlacementRule]:
    return [rule for rule in box.peer.applied_rules(report.shard.id) if rule.groupID.startswith(box.tag)]


def _expect_refused(box: Sandbox, report: ShardReport, what: str, rule: rpc.PlacementRule) -> None:
    before = rule_names(box.peer.applied_rules(report.shard.id))
    with box.peer.refusing(f"a rule {what}"):
        box.peer.put_rule(rule)
    expect(rule_names(box.peer.applied_rules(report.shard.id)), "The applied rules after the refusal").to_be(before)


@requirement(
    "PRO-RUL-002",
    MUST,
    "A stored rule comes back from GetAppliedRules with every field intact, and a second put with its group and id "
    "replaces it.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="An acknowledged rule is lost or altered, so replicas are removed or put in the wrong place.",
)
def test_put_and_replace(box: Sandbox) -> None:
    box.fenced_store()
    report = box.running_shard()
    constraints = [
        rpc.LabelConstraint(key=FENCE, op=rpc.In, values=[box.tag, "other"]),
        rpc.LabelConstraint(key="disk", op=rpc.NotIn, values=["hdd"]),
        rpc.LabelConstraint(key=FENCE, op=rpc.Exists),
        rpc.LabelConstraint(key="retired", op=rpc.NotExists),
    ]
    full = box.new_rule(
        index=7,
        override=True,
        role=rpc.Learner,
        count=2,
        labelConstraints=constraints,
        locationLabels=["zone", "rack"],
        isolationLevel="zone",
    )
    for rule in (full, box.new_rule(role=rpc.Follower)):
        box.peer.put_rule(rule)
        applied = _own(box, report)
        expect(rule_names(applied), "The suite's rules that apply to the shard").to_be(rule_names([rule]))
        expect_alike(rule_facts(applied[0]), rule_facts(rule), "The rule from GetAppliedRules")
    consult(box, rule_sequences)


@requirement(
    "PRO-RUL-001",
    SHOULD,
    "On a new cluster a shard's only applied rule is prophet/default, Voter, with the configured replica count.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="Shards get another number or kind of replicas than the server is configured for.",
)
def test_default_rule(box: Sandbox) -> None:
    rules = box.peer.applied_rules(box.running_shard().shard.id)
    if box.session.used and rule_names(rules) != ["prophet/default"]:
        raise NeedsAnEmptyServer("The server has rules of its own.")
    expect(rule_names(rules), "The rules that apply to a shard").to_be(["prophet/default"])
    expect(rules[0].role, "The role of the default rule, where Voter is 0").to_be(rpc.Voter)
    if rules[0].count not in (0, box.settings.replicas) and "replicas" not in box.settings.model_fields_set:
        raise NotRun(
            f"The default rule's count is {rules[0].count}, which may be how the server is configured.",
            option="--settings",
        )
    expect(rules[0].count, "The count of the default rule").to_be(box.settings.replicas)


@requirement(
    "PRO-RUL-003",
    SHOULD,
    "A rule with an empty id or group, count 0, a Leader count above 1, or an end key not above its start key is "
    "refused.",
    impact=Impact.STATEFUL,
    needs=_REFUSING,
    consequence="A rule that makes no sense is stored, and no request can delete a rule.",
)
def test_invalid_rules(box: Sandbox) -> None:
    report = box.running_shard()
    cases = {
        "without an id": box.new_rule(id=""),
        "without a group": box.new_rule(groupID=""),
        "with count 0": box.new_rule(count=0),
        "with two leaders": box.new_rule(role=rpc.Leader, count=2),
        "that ends where it starts": box.new_rule(startKey=box.key("x"), endKey=box.key("x")),
        "that ends before it starts": box.new_rule(startKey=box.key("y"), endKey=box.key("x")),
    }
    for what, rule in cases.items():
        _expect_refused(box, report, what, rule)


@requirement(
    "PRO-RUL-004",
    SHOULD,
    "A rule whose constraints match no existing store is refused.",
    impact=Impact.STATEFUL,
    needs=_REFUSING,
    consequence="A mistyped label leaves shards short of replicas for ever.",
)
def test_rule_that_matches_no_store(box: Sandbox) -> None:
    nowhere = rpc.LabelConstraint(key=box.tag, op=rpc.In, values=["nowhere"])
    _expect_refused(box, box.running_shard(), "that matches no store", box.new_rule(labelConstraints=[nowhere]))


@requirement(
    "PRO-RUL-005",
    SHOULD,
    "A rule that would give a key range two leaders, or no voter or leader, is refused and changes nothing.",
    impact=Impact.STATEFUL,
    needs=(*_REFUSING, "PRO-RUL-001"),
    consequence="No placement can satisfy the rules for the shards in that range.",
)
def test_rules_must_leave_one_leader(box: Sandbox) -> None:
    report = box.running_shard()
    no_voters = box.new_rule(groupID="prophet", id=box.tag, index=1, override=True, role=rpc.Learner)
    _expect_refused(box, report, "that hides the only voters", no_voters)
    box.put_rule(id="first", role=rpc.Leader)
    _expect_refused(box, report, "that adds a second leader", box.new_rule(id="second", role=rpc.Leader))
    consult(box, rule_sequences)


@requirement(
    "PRO-RUL-006",
    SHOULD,
    "Applied rules are ordered by group, index and id.",
    impact=Impact.STATEFUL,
    needs=RULES,
    consequence="This order decides which rule a replica counts for, and which rules `override` hides.",
)
def test_order(box: Sandbox) -> None:
    report = box.running_shard()
    keys = [("-a", 2, "z"), ("-a", 10, "B"), ("-a", 10, "a"), ("-b", 0, "a")]
    rules = [box.new_rule(groupID=box.tag + group, index=index, id=id_) for group, index, id_ in keys]
    for place in (2, 3, 0, 1):
        box.peer.put_rule(rules[place])
    expect(rule_names(_own(box, report)), "The order of the applied rules").to_be(rule_names(rules))
    consult(box, rule_sequences)


@requirement(
    "PRO-RUL-007",
    SHOULD,
    "A rule with `override` hides the earlier rules of its own group, and no others.",
    impact=Impact.STATEFUL,
    needs=RULES,
    consequence="Shards get more or fewer replicas than the rules ask for.",
)
def test_override(box: Sandbox) -> None:
    report = box.running_shard()
    other, own = f"{box.tag}-a", f"{box.tag}-b"
    box.put_rule(groupID=own, id="earlier", index=1)
    kept = [
        box.put_rule(groupID=other, id="other-group"),
        box.put_rule(groupID=own, id="overriding", index=2, override=True),
        box.put_rule(groupID=own, id="later", index=3),
    ]
    expect(sorted(rule_names(_own(box, report))), "The applied rules, sorted").to_be(sorted(rule_names(kept)))
    consult(box, rule_sequences)


@requirement(
    "PRO-RUL-008",
    SHOULD,
    "A shard with ruleGroups gets only rules of those groups.",
    impact=Impact.STATEFUL,
    needs=RULES,
    consequence="The shard gets replicas from rules that were meant for other shards.",
)
def test_rule_groups(box: Sandbox) -> None:
    wanted = box.put_rule(groupID=f"{box.tag}-a")
    box.put_rule(groupID=f"{box.tag}-b")
    applied = box.peer.applied_rules(box.running_shard(ruleGroups=[wanted.groupID]).shard.id)
    expect(rule_names(applied), "The rules of a shard with ruleGroups").to_be(rule_names([wanted]))
    consult(box, rule_sequences)


@requirement(
    "PRO-RUL-009",
    SHOULD,
    "A ranged rule applies only to shards wholly inside it, and a shard that straddles a boundary gets no rules.",
    impact=Impact.STATEFUL,
    needs=RULES,
    consequence="A rule places the replicas of keys outside its range.",
)
def test_ranges(box: Sandbox) -> None:
    rule = box.put_rule(startKey=box.key("f"), endKey=box.key("m"))
    for span, inside in (("fm", True), ("gh", True), ("af", False), ("mz", False)):
        applied = _own(box, box.running_shard(*span, group=box.new_group()))
        subject = f"The suite's rules for a shard from {span[0]} to {span[1]}, with one rule from f to m"
        expect(rule_names(applied), subject).to_be(rule_names([rule] if inside else []))
    for span in ("ag", "gz"):
        applied = box.peer.applied_rules(box.running_shard(*span, group=box.new_group()).shard.id)
        expect(rule_names(applied), f"The rules of a shard from {span[0]} to {span[1]}, across a boundary").to_be([])
    consult(box, rule_sequences)


@requirement(
    "PRO-RUL-010",
    SHOULD,
    "GetAppliedRules for an unknown shard is an error.",
    needs=REFUSALS,
    consequence="The caller cannot tell an unknown shard from one that has no rules.",
)
def test_rules_of_an_unknown_shard(box: Sandbox) -> None:
    with box.peer.refusing("GetAppliedRules for an unknown shard"):
        box.peer.applied_rules(box.unknown_id())
