"""What survives a SIGKILL. Each check writes, yields for the restart that all of them share, and reads."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

from wireproof_conformance.engine import MUST, SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import CREATION, IDS, RULES, STORES
from wireproof_conformance.prophet.flow import begin_destroying, destroy
from wireproof_conformance.prophet.pool import running_pool
from wireproof_conformance.prophet.restart import across_a_restart
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import (
    changed,
    expect_alike,
    fields_of,
    leader_of,
    record_facts,
    revised,
    rule_facts,
    shard_facts,
)
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.events import EventType


@requirement(
    "PRO-PER-001",
    MUST,
    "No id handed out before a restart or leader change is handed out after it.",
    impact=Impact.STATEFUL,
    needs=IDS,
    launches=True,
    consequence="New shards and replicas get the ids of live ones.",
)
@across_a_restart
def test_ids(box: Sandbox) -> Iterator[None]:
    box.transcript.note(f"AllocID returned {box.new_ids(20)}")
    yield
    box.transcript.note(f"AllocID returned {box.new_ids(20)}")
    repeated = [id_ for id_, count in Counter(box.link.issued).items() if count > 1]
    expect(repeated[:10], "Ids that were handed out both before and after the restart").to_be([])


@requirement(
    "PRO-PER-002",
    MUST,
    "After a restart the server still knows each store, and each shard with its last epoch, range and replicas.",
    impact=Impact.STATEFUL,
    needs=(*STORES, "PRO-HB-010"),
    launches=True,
    consequence="A forgotten store's heartbeats are refused. A shard's record is stale until its next one.",
)
@across_a_restart
def test_stores_and_shards(box: Sandbox) -> Iterator[None]:
    store = box.put_store(version="v1")
    box.peer.put_store(store := changed(store, version="v2"))
    untouched = box.running_shard("a", "c")
    resized = revised(box.running_shard("d", "f"), version=1, end=box.key("e"))
    shrunk = box.running_shard("g", "i")
    shrunk = revised(shrunk, conf_ver=1, replicas=shrunk.shard.replicas[:-1])
    for report in (resized, shrunk):
        box.peer.shard_heartbeat(report)
    yield
    known, names = box.snapshot(), ("clientAddr", "raftAddr", "version")
    found = known.stores.get(store.id)
    expect_alike(found and fields_of(found, names), fields_of(store, names), f"Store {store.id} after the restart")
    for shard in (untouched.shard, resized.shard, shrunk.shard):
        kept = known.shards.get(shard.id)
        expect_alike(kept and shard_facts(kept), shard_facts(shard), f"Shard {shard.id} after the restart")


@requirement(
    "PRO-PER-003",
    MUST,
    "After a restart, destroyed shards stay destroyed, and created shards that have sent no heartbeat yet are "
    "announced again with the same ids.",
    impact=Impact.STATEFUL,
    needs=("PRO-RES-011", "PRO-DES-005", *CREATION),
    launches=True,
    slow=True,
    consequence="A destroyed shard comes back, or a created one is never started.",
)
@across_a_restart
def test_destroyed_and_waiting_shards(box: Sandbox) -> Iterator[None]:
    removed, finished = (box.running_shard(*span).shard.id for span in ("no", "pq"))
    box.peer.remove_shards([removed])
    destroy(box, finished)
    waiting = box.create(box.watch(), box.wanted_shard()).shard
    yield
    destroyed, _ = box.peer.check_states([removed, finished])
    listed = [id_ for id_ in (removed, finished) if id_ in destroyed]
    expect(listed, "The shards listed as destroyed after the restart").to_be([removed, finished])
    watch = box.watch(EventType.RESOURCE)
    watch.patience = min(2 * box.settings.announce_interval, 120) + 4
    again = watch.first_of(
        partial(watch.creations, waiting.unique), f"the create event of shard {waiting.id} again"
    ).shard
    expect_alike({"id": again.id} | shard_facts(again), {"id": waiting.id} | shard_facts(waiting), "The waiting shard")


@requirement(
    "PRO-PER-004",
    MUST,
    "After a restart, destroying records still have their index and the reports already made.",
    impact=Impact.STATEFUL,
    needs=("PRO-DES-002",),
    launches=True,
    consequence="If the record is lost, a replica's ReportDestroyed is refused for ever. "
    "If reports are lost, the record never finishes.",
)
@across_a_restart
def test_destroying_records(box: Sandbox) -> Iterator[None]:
    shard_id, *replicas = box.new_ids(4)
    begin_destroying(box, shard_id, replicas)
    box.peer.report_destroyed(shard_id, replicas[0])
    before = box.peer.get_destroying(shard_id)
    yield
    expect_alike(record_facts(box.peer.get_destroying(shard_id)), record_facts(before), "The record after the restart")


@requirement(
    "PRO-PER-005",
    MUST,
    "Placement rules are still in force after a restart.",
    impact=Impact.STATEFUL,
    needs=RULES,
    launches=True,
    consequence="Replicas that a rule asked for are removed, or moved to stores that it forbade.",
)
@across_a_restart
def test_rules(box: Sandbox) -> Iterator[None]:
    box.put_rule(count=1)
    rule = box.put_rule(count=2, index=3, role=rpc.Follower)
    report, store = box.new_report(stores=[box.new_id()]), box.new_store()
    yield
    # Put anew, so that this does not depend on stores and shards having survived.
    box.peer.put_store(changed(store, id=leader_of(report).containerID))
    box.peer.shard_heartbeat(report)
    applied = [each for each in box.peer.applied_rules(report.shard.id) if each.groupID == rule.groupID]
    expect_alike(rule_facts(applied[0]) if applied else None, rule_facts(rule), "The placement rule after the restart")


@requirement(
    "PRO-PER-006",
    MUST,
    "After a restart, a running job resumes with its saved progress.",
    impact=Impact.STATEFUL,
    needs=("PRO-JOB-005",),
    launches=True,
    consequence="A shard that is in use is handed out again.",
)
@across_a_restart
def test_jobs(box: Sandbox) -> Iterator[None]:
    pool = running_pool(box)
    purposes = [f"{box.tag}-{number}" for number in range(3)]
    shards = [pool.allocate(box, purpose) for purpose in purposes[:2]]
    yield
    # The real server resumes its jobs a moment after it starts to answer.
    deadline = time.monotonic() + box.session.event_patience
    while time.monotonic() < deadline:
        with box.peer.tolerating_refusal():
            pool.ask(box, purposes[1])
            break
        box.peer.listen(0.5)
    expect(pool.allocate(box, purposes[1]), "The shard for a purpose from before the restart").to_be(shards[1])
    fresh = pool.allocate(box, purposes[2])
    expect(fresh, "The shard for a new purpose").to(fresh not in shards, f"another than {shards[0]} and {shards[1]}")


@requirement(
    "PRO-PER-007",
    SHOULD,
    "Schedule group rules are still listed after a restart.",
    impact=Impact.STATEFUL,
    needs=("PRO-GRP-003",),
    launches=True,
    consequence="Shards that the rules kept in separate groups for balancing are balanced as one group.",
)
@across_a_restart
def test_group_rules(box: Sandbox) -> Iterator[None]:
    for name, label in (("kept", "table"), ("updated", "old"), ("updated", "new")):
        box.peer.add_group_rule(metapb.ScheduleGroupRule(groupID=box.group, name=name, groupByLabel=label))
    before = [each for each in box.peer.group_rules() if each.groupID == box.group]
    yield
    found = [each for each in box.peer.group_rules() if each.groupID == box.group]
    expect(found, "The schedule group rules after the restart").to_be(before)
