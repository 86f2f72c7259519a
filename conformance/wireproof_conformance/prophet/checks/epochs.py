"""Which of two reports wins: epochs, terms and overlaps. Generated sequences follow each MUST's own example."""

from wireproof_conformance.engine import MUST, SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import EVENTS, REFUSALS, SHARDS, STATES
from wireproof_conformance.prophet.describe import title
from wireproof_conformance.prophet.machines.base import consult
from wireproof_conformance.prophet.machines.heartbeats import heartbeat_sequences
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import changed, elected, revised
from wireproof_protos.prophet.calls import ShardReport

_DEPOSED = "Clients are sent to a deposed leader, even a dead one, until the true leader's next heartbeat."
_ROUTING = "Clients are routed by an out-of-date range or list of replicas."


def _expect_ignored(box: Sandbox, report: ShardReport, stale: ShardReport, what: str) -> None:
    box.peer.offer(stale)
    box.expect_known(report, after=f"a heartbeat with {what}")


@requirement(
    "PRO-HB-005",
    MUST,
    "A heartbeat with a lower epoch version does not change the stored shard, even if its confVer is higher.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence=_ROUTING,
)
def test_lower_version(box: Sandbox) -> None:
    report = box.running_shard()
    older = elected(revised(report, version=-1, end=box.key("z")), 1)
    _expect_ignored(box, report, older, "a lower version")
    _expect_ignored(box, report, revised(older, conf_ver=1), "a lower version and a higher confVer")
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-HB-006",
    MUST,
    "A heartbeat with a lower confVer does not change the stored shard, even if its epoch version is higher.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="Replicas that are gone are counted, and commands are planned for them.",
)
def test_lower_conf_ver(box: Sandbox) -> None:
    report = box.running_shard()
    older = revised(report, conf_ver=-1, replicas=report.shard.replicas[:-1])
    _expect_ignored(box, report, older, "a lower confVer")
    _expect_ignored(box, report, revised(older, version=1), "a lower confVer and a higher version")
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-HB-007",
    MUST,
    "A heartbeat with a term below that of the stored heartbeat does not change the leader.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence=_DEPOSED,
)
def test_lower_term(box: Sandbox) -> None:
    report = box.running_shard()
    _expect_ignored(box, report, elected(report, 1, terms=-1), "a lower term")
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-HB-008",
    SHOULD,
    "A stale heartbeat is answered with an error and causes no event.",
    impact=Impact.STATEFUL,
    needs=(*EVENTS, *REFUSALS),
    consequence="Watchers get out-of-date routes, or the sender is not told that its heartbeat was ignored.",
)
def test_stale_heartbeat_is_refused(box: Sandbox) -> None:
    watch = box.watch()
    report = box.running_shard()
    box.drain(watch)
    before = len(watch.about(report.shard.id))
    older = {
        "version": revised(report, version=-1),
        "confVer": revised(report, conf_ver=-1),
        "term": elected(report, 1, -1),
    }
    for what, stale in older.items():
        answer = box.peer.offer(stale)
        subject = f"The reply to a heartbeat with a lower {what}"
        expect(title(answer) if answer else "no reply", subject).to(answer and answer.error, "an error")
    box.drain(watch)
    expect(len(watch.about(report.shard.id)) - before, "The number of events for stale heartbeats").to_be(0)


@requirement(
    "PRO-HB-009",
    MUST,
    "A heartbeat with the same epoch, a new leader and no lower term updates the leader.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="After an election, requests and commands keep going to the old leader.",
)
def test_new_leader(box: Sandbox) -> None:
    report = box.running_shard()
    for place, terms in ((1, 1), (2, 0)):
        report = elected(report, place, terms)
        box.peer.offer(report)
        box.expect_known(report, after=f"a heartbeat from a new leader in term {report.term}")
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-HB-010",
    MUST,
    "A heartbeat with a higher version or confVer replaces range and replicas.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence=_ROUTING,
)
def test_higher_epoch(box: Sandbox) -> None:
    report = revised(box.running_shard(), version=1, start=box.key("c"), end=box.key("k"))
    box.peer.offer(report)
    box.expect_known(report, after="a heartbeat with a higher version")
    *kept, last = report.shard.replicas
    report = revised(report, conf_ver=2, replicas=[*kept, changed(last, id=box.new_id())])
    box.peer.offer(report)
    box.expect_known(report, after="a heartbeat with a higher confVer")
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-HB-011",
    MUST,
    "A new shard that overlaps a higher-version shard of its group is not recorded.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="A late heartbeat of a split's parent that Prophet no longer knows replaces the new shards' records.",
)
def test_overlap_with_a_higher_version(box: Sandbox) -> None:
    newer = box.running_shard("f", "m")
    for span in (("a", "g"), ("l", None), ("g", "h"), ("a", "z")):
        older = box.new_report(*span, version=4)
        box.peer.offer(older)
        box.expect_known(newer, gone=[older], after="the heartbeat of an overlapping shard with a lower version")
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-HB-012",
    MUST,
    "A running shard's heartbeat evicts (removes from Prophet's records) the lower-version shards of its group that "
    "it overlaps.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="Prophet lists a split's parent beside its children until the parent reports again.",
)
def test_eviction(box: Sandbox) -> None:
    older = [box.running_shard(*span) for span in (("a", "d"), ("d", "g"), ("g", None))]
    newer = box.new_report("c", "h", version=6)
    box.peer.offer(newer)
    box.expect_known(newer, gone=older, after="the heartbeat of an overlapping shard with a higher version")
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-HB-013",
    SHOULD,
    "A running shard's heartbeat also evicts an overlapped shard with the same version.",
    impact=Impact.STATEFUL,
    needs=("PRO-HB-012",),
    consequence="Prophet lists two shards for the same keys.",
)
def test_eviction_at_equal_version(box: Sandbox) -> None:
    first, second = box.running_shard("a", "m"), box.new_report("f", "z")
    box.peer.offer(second)
    box.expect_known(second, gone=[first], after="the heartbeat of an overlapping shard with the same version")


@requirement(
    "PRO-HB-014",
    MUST,
    "Shards that only touch, or that lie in different groups, do not displace each other.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="Healthy shards vanish from routing and from repair.",
)
def test_neighbours(box: Sandbox) -> None:
    reports = [
        box.new_report("f", "m"),
        box.new_report("a", "f", version=6),
        box.new_report("m", "s", version=4),
        box.new_report("s", "z", version=7),
        box.new_report("a", "z", version=9, group=box.new_group()),
        box.new_report("a", "z", version=1, group=box.new_group()),
    ]
    for report in reports:
        box.peer.offer(report)
    box.expect_known(*reports, after="heartbeats of shards that only touch, or lie in other groups")
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-HB-015",
    MUST,
    "An evicted shard is neither announced as removed nor listed as destroyed.",
    impact=Impact.STATEFUL,
    needs=(*EVENTS, *STATES, "PRO-HB-012"),
    consequence="After a split, stores erase the parent shard's keys, which by then belong to the new shards.",
)
def test_eviction_is_not_removal(box: Sandbox) -> None:
    watch = box.watch()
    parent = box.running_shard("a", "z").shard.id
    box.running_shard("a", "m", version=7)
    box.drain(watch)
    expect(
        any(event.removed for event in watch.about(parent)), "Whether the evicted shard was announced as removed"
    ).to_be(False)
    expect(
        parent in box.peer.check_states([parent])[0], "Whether CheckResourceState lists the evicted shard as destroyed"
    ).to_be(False)


@requirement(
    "PRO-HB-016",
    MUST,
    "A heartbeat that raises only the term is stored, so that a later heartbeat with a lower term is stale.",
    impact=Impact.STATEFUL,
    needs=("PRO-HB-007",),
    consequence=_DEPOSED,
)
def test_term_alone_is_remembered(box: Sandbox) -> None:
    # The leader loses an election and wins the next, and the heartbeat of the one in between comes late.
    first = box.running_shard()
    again = elected(first, 0, terms=2)
    box.peer.shard_heartbeat(again)
    _expect_ignored(box, again, elected(first, 1), f"term {first.term + 1}, after one with term {again.term}")
