"""Rules that are put and replaced over overlapping ranges, and what then applies to a few shards."""

from collections.abc import Iterable

from hypothesis import strategies as st
from hypothesis.stateful import rule

from wireproof_conformance.engine import Failed, expect
from wireproof_conformance.prophet.machines.base import Finding, Machine, explore
from wireproof_conformance.prophet.session import ProphetSession
from wireproof_conformance.prophet.values import expect_alike, rule_facts, rule_names
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpc

_SPANS = st.sampled_from(["ag", "ag", "ac", "ae", "cg", "ce", "eg"])
_ROLES = st.sampled_from([rpc.Voter, rpc.Leader, rpc.Follower, rpc.Learner])


def _covering(rules: Iterable[rpc.PlacementRule], key: bytes) -> list[rpc.PlacementRule]:
    found = (each for each in rules if each.startKey <= key < each.endKey)
    return sorted(found, key=lambda each: (each.groupID, each.index, each.id))


def _unhidden(ordered: list[rpc.PlacementRule]) -> list[rpc.PlacementRule]:
    return [
        each
        for place, each in enumerate(ordered)
        if not any(later.override and later.groupID == each.groupID for later in ordered[place + 1 :])
    ]


class Rules(Machine):
    def __init__(self, session: ProphetSession, breaches: dict[Failed, str]) -> None:
        super().__init__(session, breaches)
        box = self.box
        self.groups = [f"{box.tag}-x", f"{box.tag}-y"]
        self.stored: dict[tuple[str, str], rpc.PlacementRule] = {}
        self.shards = [
            box.running_shard("a", "c").shard,
            box.running_shard("c", "e", ruleGroups=self.groups[1:]).shard,
            box.running_shard("c", "g", group=box.new_group()).shard,
        ]

    @rule(
        group=st.integers(0, 1),
        name=st.sampled_from(["B", "a", "b"]),
        index=st.sampled_from([0, 2, 10]),
        override=st.booleans(),
        span=_SPANS,
        role=_ROLES,
    )
    def put(self, group: int, name: str, index: int, override: bool, span: str, role: int) -> None:
        keys = {"startKey": self.box.key(span[0]), "endKey": self.box.key(span[1])}
        new = self.box.new_rule(groupID=self.groups[group], id=name, index=index, override=override, role=role, **keys)
        after = self.stored | {(new.groupID, new.id): new}
        segments = (_unhidden(_covering(after.values(), self.box.key(start))) for start in "ace")
        if any(sum(each.role == rpc.Leader for each in applied) > 1 for applied in segments):
            with self.under("PRO-RUL-005"):
                with self.box.peer.refusing("a rule that gives a range two leaders"):
                    self.box.peer.put_rule(new)
                self.compare()
            return
        with self.under("PRO-RUL-002"):
            self.box.peer.put_rule(new)
            self.stored = after
            self.compare()

    def compare(self) -> None:
        for shard in self.shards:
            applied = self.box.peer.applied_rules(shard.id)
            bounds = (key for each in self.stored.values() for key in (each.startKey, each.endKey))
            if any(shard.start < key < shard.end for key in bounds):
                with self.under("PRO-RUL-009"):
                    expect(rule_names(applied), f"The rules of shard {shard.id}, which straddles a boundary").to_be([])
            else:
                self.compare_within_one_segment(shard, [each for each in applied if each.groupID in self.groups])

    def compare_within_one_segment(self, shard: meta.Shard, applied: list[rpc.PlacementRule]) -> None:
        covering = _covering(self.stored.values(), shard.start)
        wanted = [each for each in covering if not shard.ruleGroups or each.groupID in shard.ruleGroups]
        expected = _unhidden(wanted)
        names, came = rule_names(expected), rule_names(applied)
        if set(came) - set(rule_names(covering)):
            governing = "PRO-RUL-009"
        elif set(came) - set(rule_names(wanted)):
            governing = "PRO-RUL-008"
        elif sorted(came) == sorted(names):
            governing = "PRO-RUL-006"
        else:
            governing = "PRO-RUL-007" if any(each.override for each in covering) else "PRO-RUL-002"
        with self.under(governing):
            expect(came, f"The suite's rules that apply to shard {shard.id}").to_be(names)
        for found, stored in zip(applied, expected, strict=True):
            expect_alike(rule_facts(found), rule_facts(stored), f"Rule {stored.id}")


def rule_sequences(session: ProphetSession) -> Finding:
    return explore(session, Rules)
