"""Heartbeats in any order, old ones among them, and splits.

The model leaves out what is only a SHOULD or a quirk: no two running shards of one version ever overlap, a range
changes only with the version, and a term rises only with a new leader.
"""

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from wireproof_conformance.engine import Failed, expect
from wireproof_conformance.prophet.machines.base import Finding, Machine, explore
from wireproof_conformance.prophet.session import ProphetSession
from wireproof_conformance.prophet.splitting import expect_fresh_ids, pieces
from wireproof_conformance.prophet.values import elected, expect_alike, leader_of, report_facts, revised, shard_facts
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.calls import ShardReport

_SPANS = st.lists(st.sampled_from("acegik"), min_size=2, max_size=2, unique=True).map(sorted)
_CHOICE = st.integers(0, 7)


def _overlap(one: ShardReport, other: ShardReport) -> bool:
    a, b = one.shard, other.shard
    return a.id != b.id and a.group == b.group and a.start < b.end and b.start < a.end


def _is_running(report: ShardReport) -> bool:
    return report.shard.state == metapb.Running


class Heartbeats(Machine):
    def __init__(self, session: ProphetSession, breaches: dict[Failed, str]) -> None:
        super().__init__(session, breaches)
        self.groups = [self.box.group, self.box.new_group()]
        self.known: dict[int, ShardReport] = {}
        self.sent: list[ShardReport] = []
        self.in_flight: list[ShardReport] = []
        """The reports of a split that have not arrived yet."""

    def running(self) -> list[ShardReport]:
        return list(filter(_is_running, self.known.values()))

    def pick(self, choice: int) -> ShardReport:
        return self.running()[choice % len(self.running())]

    @rule(span=_SPANS, version=st.integers(3, 8), group=st.sampled_from([0, 0, 1]))
    def appear(self, span: list[str], version: int, group: int) -> None:
        self.deliver(self.box.new_report(*span, version=version, group=self.groups[group]))

    @precondition(lambda self: self.running())
    @rule(choice=_CHOICE, span=_SPANS)
    def change_range(self, choice: int, span: list[str]) -> None:
        self.deliver(revised(self.pick(choice), version=1, start=self.box.key(span[0]), end=self.box.key(span[1])))

    @precondition(lambda self: self.running())
    @rule(choice=_CHOICE, version=st.integers(-1, 1), conf_ver=st.integers(-1, 1), terms=st.integers(-1, 1))
    def report_another_view(self, choice: int, version: int, conf_ver: int, terms: int) -> None:
        report = self.pick(choice)
        place = [replica.id for replica in report.shard.replicas].index(leader_of(report).id)
        epoch = report.shard.epoch
        if min(epoch.version + version, epoch.confVer + conf_ver, report.term + terms) > 0:
            report = revised(report, version=version, conf_ver=conf_ver)
            self.deliver(elected(report, place - 1, terms) if terms else report)

    @precondition(lambda self: self.sent)
    @rule(choice=st.integers(0, 15))
    def repeat_an_old_report(self, choice: int) -> None:
        self.deliver(self.sent[choice % len(self.sent)])

    @precondition(lambda self: self.running() and self.box.has("AskBatchSplit"))
    @rule(choice=_CHOICE, count=st.integers(2, 3))
    def split(self, choice: int, count: int) -> None:
        parent = self.pick(choice)
        # Keys that sort just after its start. A range too narrow to hold them stays whole.
        keys = [parent.shard.start + b"%d" % place for place in range(1, count)]
        if keys[-1] >= parent.shard.end:
            return
        with self.under("PRO-SPL-001"):
            entries = self.box.peer.ask_split(parent.shard, count)
            expect(len(entries), "The number of entries").to_be(count)
        with self.under("PRO-SPL-002"):
            expect_fresh_ids(self.box, entries, parent, [report.shard.id for report in self.sent + self.in_flight])
        self.in_flight += pieces(parent, keys, entries)

    @precondition(lambda self: self.in_flight)
    @rule(choices=st.lists(_CHOICE, min_size=1, max_size=3))
    def hear_of_a_split(self, choices: list[int]) -> None:
        for choice in choices[: len(self.in_flight)]:
            self.deliver(self.in_flight.pop(choice % len(self.in_flight)))

    def deliver(self, report: ShardReport) -> None:
        old = self.known.get(report.shard.id)
        rivals = [other for other in self.running() if _overlap(report, other)]
        stale = self.why_stale(report, old, rivals)
        if not stale and not self.is_settled(report, old, rivals):
            return
        self.sent.append(report)
        evicted = [] if stale or not _is_running(report) else [other.shard.id for other in rivals]
        if not stale:
            self.known = {id_: each for id_, each in self.known.items() if id_ not in evicted}
            self.known[report.shard.id] = report
        own = stale or self.why_accepted(report, old)
        with self.under(own):
            self.box.peer.offer(report)
            seen = self.box.snapshot()
        others = stale or ("PRO-HB-014" if _is_running(report) else "PRO-SPL-006")
        for id_ in dict.fromkeys([report.shard.id, *(each.shard.id for each in self.sent)]):
            found = shard_facts(seen.shards[id_], seen.leaders[id_]) if id_ in seen.shards else None
            expected = report_facts(self.known[id_]) if id_ in self.known else None
            with self.under(own if id_ == report.shard.id else "PRO-HB-012" if id_ in evicted else others):
                expect_alike(found, expected, f"Shard {id_} in an init event after the last heartbeat")

    @staticmethod
    def why_stale(report: ShardReport, old: ShardReport | None, rivals: list[ShardReport]) -> str | None:
        epoch = report.shard.epoch
        if old is None:
            outdone = _is_running(report) and any(other.shard.epoch.version > epoch.version for other in rivals)
            return "PRO-HB-011" if outdone else None
        if epoch.version < old.shard.epoch.version:
            return "PRO-HB-005"
        if epoch.confVer < old.shard.epoch.confVer:
            return "PRO-HB-006"
        same_epoch = epoch == old.shard.epoch
        return "PRO-HB-007" if report.term < old.term and same_epoch else None

    def is_settled(self, report: ShardReport, old: ShardReport | None, rivals: list[ShardReport]) -> bool:
        """Whether the requirements say what becomes of a report that is not stale."""
        version = report.shard.epoch.version
        # A destroying parent stands beside its children, and may stand beside nothing newer.
        newest_rival = version - 1 if _is_running(report) else version
        if any(other.shard.epoch.version > newest_rival for other in rivals):
            return False
        if old is None:
            return not _is_running(report) or all(each.shard.id != report.shard.id for each in self.sent)
        if report.term < old.term or not _is_running(old):
            return False
        if report.shard.epoch == old.shard.epoch:
            return report.shard == old.shard and (report.term > old.term) == (report.leader != old.leader)
        return version > old.shard.epoch.version or (report.shard.start, report.shard.end) == (
            old.shard.start,
            old.shard.end,
        )

    @staticmethod
    def why_accepted(report: ShardReport, old: ShardReport | None) -> str:
        if not _is_running(report):
            return "PRO-SPL-006"
        if old is None:
            # PRO-HB-001 has shown that a shard on its own is recorded.
            return "PRO-HB-014"
        return "PRO-HB-009" if report.shard.epoch == old.shard.epoch else "PRO-HB-010"


def heartbeat_sequences(session: ProphetSession) -> Finding:
    return explore(session, Heartbeats)
