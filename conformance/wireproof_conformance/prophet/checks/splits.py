"""AskBatchSplit, and the heartbeats that follow a split."""

from wireproof_conformance.engine import MUST, SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import EVENTS, IDS, REFUSALS, SHARDS
from wireproof_conformance.prophet.machines.base import consult
from wireproof_conformance.prophet.machines.heartbeats import heartbeat_sequences
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.splitting import expect_fresh_ids, ids_in, pieces
from wireproof_conformance.prophet.values import revised
from wireproof_protos.pb import prophet_rpcpb as rpc

_PANIC = "The store panics."


@requirement(
    "PRO-SPL-001",
    MUST,
    "AskBatchSplit returns exactly count entries.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence=_PANIC,
)
def test_count(box: Sandbox) -> None:
    parent = box.running_shard()
    for count in (2, 1, 7, 0):
        expect(len(box.peer.ask_split(parent.shard, count)), f"The number of entries for count {count}").to_be(count)
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-SPL-002",
    MUST,
    "Each entry has a fresh shard id and one fresh replica id per replica in the request.",
    impact=Impact.STATEFUL,
    needs=("PRO-SPL-001",),
    consequence="With too few ids the store panics. With ids that are in use, two raft groups mix their messages.",
)
def test_fresh_ids(box: Sandbox) -> None:
    parent = box.running_shard()
    entries = box.peer.ask_split(parent.shard, 3)
    expect_fresh_ids(box, entries, parent)
    # The store's view of the shard can be ahead of its last heartbeat.
    ahead = revised(parent, conf_ver=1, replicas=parent.shard.replicas[:-1])
    expect_fresh_ids(box, box.peer.ask_split(ahead.shard, 2), ahead, ids_in(entries))
    consult(box, heartbeat_sequences)


@requirement(
    "PRO-SPL-003",
    SHOULD,
    "AskBatchSplit with a lower version or confVer than recorded is refused; an equal or higher one is served.",
    impact=Impact.STATEFUL,
    needs=("PRO-SPL-001", *REFUSALS),
    consequence="A leader with an out-of-date view is allowed to split, or a current one is not.",
)
def test_epoch(box: Sandbox) -> None:
    parent = box.running_shard()
    for version, conf_ver in ((0, 0), (1, 0), (0, 1)):
        box.peer.ask_split(revised(parent, version=version, conf_ver=conf_ver).shard, 2)
    for what, version, conf_ver in (("version", -1, 1), ("confVer", 1, -1)):
        with box.peer.refusing(f"AskBatchSplit with a lower {what}"):
            box.peer.ask_split(revised(parent, version=version, conf_ver=conf_ver).shard, 2)


@requirement(
    "PRO-SPL-004",
    SHOULD,
    "AskBatchSplit for a start key that no shard of the group covers is refused.",
    needs=(*IDS, *REFUSALS),
    consequence="Ids are handed out to split a shard that Prophet does not know.",
)
def test_uncovered_key(box: Sandbox) -> None:
    # In a group that has no shard, so this is safe on any cluster.
    stranger = box.new_report(stores=[box.unknown_id()])
    with box.peer.refusing("AskBatchSplit for a key that no shard covers"):
        box.peer.ask_split(stranger.shard, 1)


@requirement(
    "PRO-SPL-005",
    SHOULD,
    "AskBatchSplit alone changes no shard and causes no event.",
    impact=Impact.STATEFUL,
    needs=("PRO-SPL-001", *EVENTS),
    consequence="The store may never carry the split out.",
)
def test_asking_changes_nothing(box: Sandbox) -> None:
    watch = box.watch()
    parent = box.running_shard()
    box.drain(watch)
    before = len(watch.shard_events())
    entries = box.peer.ask_split(parent.shard, 2)
    box.drain(watch)
    concerned = {parent.shard.id, *ids_in(entries)}
    announced = [event.shard.id for event in watch.shard_events()[before:] if event.shard.id in concerned]
    expect(announced, "The shards announced after AskBatchSplit").to_be([])
    box.expect_known(parent, gone=[revised(parent, id=entry.newID) for entry in entries], after="AskBatchSplit")


@requirement(
    "PRO-SPL-006",
    MUST,
    "After a split, the parent's Destroying heartbeat is accepted before or after those of the new shards, and "
    "evicts none of them.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="The new shards drop out of Prophet's records until their next heartbeats.",
)
def test_parent_beside_its_children(box: Sandbox) -> None:
    for order in ((2, 0, 1), (0, 2, 1), (0, 1, 2)):
        parent = box.running_shard("a", "z", group=box.new_group())
        entries = [rpc.SplitID(newID=box.new_id(), newReplicaIDs=box.new_ids(len(parent.shard.replicas))) for _ in "ab"]
        reports = pieces(parent, [box.key("m")], entries)
        for place in order:
            box.peer.offer(reports[place])
        box.expect_known(*reports, after="the heartbeats of two children and their Destroying parent")
    consult(box, heartbeat_sequences)
