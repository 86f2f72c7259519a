"""Schedule group rules, in shard groups that hold no shard."""

from wireproof_conformance.engine import SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import IDS
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import changed
from wireproof_protos.pb import prophet_metapb as metapb


def _listed(box: Sandbox, group: int) -> list[metapb.ScheduleGroupRule]:
    return [rule for rule in box.peer.group_rules() if rule.groupID == group]


@requirement(
    "PRO-GRP-001",
    SHOULD,
    "GetScheduleGroupRule succeeds, with an empty list if there are no rules.",
    needs=("PRO-FRM-001",),
    consequence="Every store fetches the list every 30 s.",
)
def test_list(box: Sandbox) -> None:
    rules = box.peer.group_rules()
    expect([rule for rule in rules if not rule.ListFields()], "Entries of the list that hold nothing").to_be([])


@requirement(
    "PRO-GRP-002",
    SHOULD,
    "An added group rule is listed with a fresh non-zero id chosen by the server.",
    impact=Impact.STATEFUL,
    needs=(*IDS, "PRO-GRP-001"),
    consequence="Stores build groupKey from the rules in the order of their ids.",
)
def test_add(box: Sandbox) -> None:
    given = box.new_id()
    for name in ("first", "second"):
        box.peer.add_group_rule(
            metapb.ScheduleGroupRule(id=given, groupID=box.group, name=name, groupByLabel=f"by-{name}")
        )
    rules = _listed(box, box.group)
    found = sorted([rule.name, rule.groupByLabel] for rule in rules)
    expect(found, "The group's rules, by name and label").to_be([["first", "by-first"], ["second", "by-second"]])
    ids = [rule.id for rule in rules]
    expect(ids, "Their ids").to(
        len({0, given, *ids}) == len(ids) + 2, f"two of the server's choice, neither 0 nor {given}"
    )


@requirement(
    "PRO-GRP-003",
    SHOULD,
    "Adding a group rule with an existing group and name updates its label, and keeps its id.",
    impact=Impact.STATEFUL,
    needs=("PRO-GRP-002",),
    consequence="Stores build groupKey from these rules, so a duplicate changes how shards are balanced.",
)
def test_update(box: Sandbox) -> None:
    rule = metapb.ScheduleGroupRule(groupID=box.group, name=box.tag, groupByLabel="old")
    box.peer.add_group_rule(rule)
    expected = [changed(each, groupByLabel="new") for each in _listed(box, box.group)]
    box.peer.add_group_rule(changed(rule, groupByLabel="new"))
    # The same name in another group is another rule.
    box.peer.add_group_rule(changed(rule, groupID=box.new_group()))
    expect(_listed(box, box.group), "The group's rules after the same name was added again").to_be(expected)
