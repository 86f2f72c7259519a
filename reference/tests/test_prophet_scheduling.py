import itertools
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.tests.prophet_world import MIB, TIB, World, stores_of, voters
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_reference.prophet.scheduling.checker import Checker
from wireproof_reference.prophet.scheduling.loads import GroupLoads
from wireproof_reference.prophet.scheduling.spread import best_spread, spread_from, tree_of


def rule(id_="default", count=3, zone=None, **fields):
    constraints = [{"key": "Zone", "values": [zone]}] if zone else []
    return rpcpb.PlacementRule(groupID="prophet", id=id_, count=count, labelConstraints=constraints, **fields)


def reasons(world, report):
    return [wait.reason for wait in world.core.cluster.scheduler.agenda.obstacles.get(report.shard.id, ())]


def test_a_voter_is_added_as_a_learner_and_promoted_once_it_has_caught_up():
    world = World()
    world.add_stores(3)
    report = world.add_shard([1, 2])

    world.run(1)
    report.pending = [report.shard.replicas[2]]
    world.run(20)
    before, report.pending = world.actions(report), []
    world.run(3)

    assert before == ["learner 3"]
    assert world.actions(report) == ["learner 3", "voter 3"]


@pytest.mark.parametrize(
    ("joint", "leader", "expected"),
    [
        (False, 2, ["learner 4", "voter 4", "remove 1"]),
        (False, 1, ["learner 4", "voter 4", "lead 2", "remove 1"]),
        (True, 2, ["learner 4", "enter", "leave", "remove 1"]),
        (True, 1, ["learner 4", "lead 2", "enter", "leave", "remove 1"]),
    ],
)
def test_a_replica_leaves_an_offline_store_which_is_then_buried(joint, leader, expected):
    world = World(joint_consensus=joint)
    world.add_store(state=metapb.Offline)
    world.add_stores(3)
    report = world.add_shard([leader, 3 - leader, 3])

    world.run(9)
    world.wait(2)

    assert world.actions(report) == expected
    assert world.get_store(1)[0].state == metapb.Tombstone


def test_the_only_replica_hands_over_inside_the_joint_state():
    world = World(joint_consensus=True, replicas=1)
    world.add_store(state=metapb.Offline)
    world.add_store()
    report = world.add_shard([1])

    world.run(8)

    assert world.actions(report) == ["learner 2", "enter", "lead 2", "leave", "remove 1"]


def test_a_joint_state_that_a_restart_left_behind_is_finished():
    world = World(joint_consensus=True)
    world.add_store(state=metapb.Offline)
    world.add_stores(3)
    report = world.add_shard([2, 1, 3])
    world.run(2)

    world.restart()
    world.run(6)

    assert world.actions(report) == ["learner 4", "enter", "leave", "remove 1"]


def test_a_down_replica_is_replaced_only_after_the_limit_even_across_a_restart():
    world = World(max_down_time=60)
    world.add_stores(4)
    report = world.add_shard([1, 2, 3])
    world.kill(2)

    world.run(60)
    assert world.actions(report) == []
    world.run(1)
    world.restart()
    world.run(6)

    assert world.actions(report) == ["learner 4", "voter 4", "remove 2"]


def test_a_reported_replica_stays_while_its_store_is_heard_from():
    world = World(max_down_time=60)
    world.add_stores(4)
    report = world.add_shard([1, 2, 3])
    report.down = [metapb.ReplicaStats(replica=report.shard.replicas[1], downSeconds=9999)]
    world.shard_heartbeat(report)

    world.wait(59)
    assert world.inboxes["stores"] == []
    world.store_heartbeat(world.stats[4])
    world.wait(2)

    assert world.inboxes["stores"][0].resourceHeartbeat.configChange.replica.containerID == 4


def test_a_destroying_shard_only_loses_its_down_replica():
    world = World()
    world.add_stores(4)
    report = world.add_shard([1, 2], state=metapb.Destroying)
    world.kill(2)

    world.run(5)

    assert world.actions(report) == ["remove 2"]


@pytest.mark.parametrize("spoil", [{"available": TIB // 1000}, {"isBusy": True}, {"receivingSnapCount": 4}], ids=str)
def test_a_repair_waits_for_an_unfit_store_and_goes_on_when_it_recovers(spoil):
    world = World()
    world.add_stores(3)
    healthy, world.stats[3] = (
        world.stats[3],
        metapb.ContainerStats(**{"containerID": 3, "capacity": TIB, "available": TIB, **spoil}),
    )
    report = world.add_shard([1, 2])

    world.run(30)
    assert (world.actions(report), len(reasons(world, report))) == ([], 1)
    world.stats[3] = healthy
    world.run(4)

    assert (stores_of(report), reasons(world, report)) == ([1, 2, 3], [])


def test_the_store_limit_paces_repairs():
    world = World(store_limit=6, balance=False)
    world.add_stores(3)
    for _ in range(20):
        world.add_shard([1, 2])

    world.run(55)

    assert world.replica_counts()[3] == 6


def test_more_repairs_than_may_run_at_once_all_finish():
    world = World(balance=False)
    world.add_stores(3)
    for _ in range(150):
        world.add_shard([1, 2], mib=1)

    world.run(1)
    assert world.replica_counts()[3] == 64
    world.run(10)

    assert world.replica_counts()[3] == 150


def test_an_ignored_command_is_repeated_until_its_operator_expires():
    world = World()
    world.add_stores(3)
    world.add_shard([1, 2])

    for _ in range(61):
        world.store_heartbeat(world.stats[3])
        world.wait(10)

    ids = Counter(push.resourceHeartbeat.configChange.replica.id for push in world.inboxes["stores"])
    assert list(ids.values()) == [120, 2]


def test_an_operator_is_cancelled_when_someone_else_changes_the_membership():
    world = World()
    world.add_stores(4)
    world.obeys, report = False, world.add_shard([1, 2])
    world.run(1)

    report.shard.epoch.confVer += 2
    world.run(1)

    assert world.core.cluster.scheduler.operators.outcomes == {("add missing replica", "cancelled"): 1}


def test_a_repair_turns_to_another_store_when_its_target_dies():
    world = World()
    world.add_stores(4)
    world.obeys, report = False, world.add_shard([1, 2])
    world.run(1)
    first = int(world.actions(report)[0][-1])

    world.kill(first)
    world.run(30)

    assert world.actions(report) == [f"learner {first}", f"learner {7 - first}"]


def test_replicas_spread_out_when_a_new_zone_appears():
    world = World(location_labels=["zone", "rack"])
    for zone, rack in ("a1", "a2", "b1"):
        world.add_store(zone=zone, rack=rack)
    report = world.add_shard([1, 2, 3])
    world.run(5)

    world.add_store(zone="b", rack="2")
    world.run(5)
    assert world.actions(report) == []
    world.add_store(zone="c", rack="1")
    world.run(5)

    assert stores_of(report) == [1, 3, 5]


def test_an_isolation_level_is_never_broken():
    world = World()
    for zone in "aab":
        world.add_store(zone=zone)
    world.put_rule(rule(locationLabels=["zone"], isolationLevel="zone"))
    report = world.add_shard([1, 3])

    world.run(5)

    assert (stores_of(report), reasons(world, report)) == ([1, 3], ["no store can take a replica"])


def test_new_rules_reshape_a_settled_shard():
    world = World()
    for zone in "aaabc":
        world.add_store(zone=zone)
    report = world.add_shard([1, 2, 3])
    world.run(2)

    world.put_rule(rule("leader", 1, "b", role=rpcpb.Leader))
    world.put_rule(rule("reader", 1, "c", role=rpcpb.Learner))
    world.put_rule(rule(count=2, zone="a", role=rpcpb.Follower))
    world.run(20)

    assert (stores_of(report), len(voters(report)), report.leader.containerID) == ([1, 2, 4, 5], 3, 4)


def test_a_store_with_an_exclusive_label_gets_only_what_asks_for_it():
    world = World()
    world.add_stores(2)
    world.add_store(engine="column")
    report = world.add_shard([1, 2])

    world.run(3)

    assert world.actions(report) == []


def test_a_shard_with_a_rule_boundary_inside_it_follows_the_rules_of_its_first_key():
    world = World()
    world.add_stores(3)
    report = world.add_shard([1, 2], start=b"a", end=b"z")

    world.put_rule(rule("part", 1, startKey=b"f", endKey=b"z"))
    world.run(5)

    assert world.actions(report) == ["learner 3", "voter 3"]


@pytest.mark.parametrize("joint", [False, True])
def test_a_small_shard_joins_its_neighbours_stores_and_merges_after_the_exemption(joint):
    world = World(merge_time=60, balance=False, joint_consensus=joint)
    world.add_stores(5)
    small, large = world.add_shard([1, 2, 3], mib=5), world.add_shard([3, 4, 5])

    world.run(59)
    assert world.log == []
    world.run(20)

    assert world.actions(small)[-1] == "merge"
    assert list(world.snapshot().shards.values()) == [large.shard]
    assert world.core.cluster.scheduler.operators.outcomes == {("merge", "finished"): 1}


def test_shards_do_not_merge_across_a_rule_boundary():
    world = World(merge_time=1, balance=False)
    world.add_stores(3)
    _, right = world.add_shard([1, 2, 3], mib=5), world.add_shard([1, 2, 3], mib=5)
    world.put_rule(rule("same", startKey=right.shard.start, override=True))

    world.run(5)

    assert world.log == []


@pytest.mark.parametrize("joint", [False, True])
def test_new_stores_get_their_share_and_then_nothing_moves(joint):
    world = World(joint_consensus=joint, store_limit=120, location_labels=["zone"])
    for zone in "abcabc":
        world.add_store(zone=zone)
    for _ in range(36):
        world.add_shard([1, 2, 3])

    world.run(90)
    world.log.clear()
    world.run(30)

    leaders = Counter(report.leader.containerID for report in world.reports.values())
    assert set(world.replica_counts().values()) == {18}
    assert max(leaders.values()) - min(leaders[store] for store in world.stats) <= 2
    assert all(sorted(store % 3 for store in stores_of(report)) == [0, 1, 2] for report in world.reports.values())
    assert world.log == []


def outage(seed, exact):
    world = World(seed, exact=exact, max_down_time=30, joint_consensus=True, store_limit=120, location_labels=["zone"])
    for zone in "abcabcabc":
        world.add_store(zone=zone)
    for number in range(30):
        world.add_shard([(number + k) % 9 + 1 for k in range(3)])
    world.run(5)
    world.kill(4)
    world.run(38)
    world.restart()
    world.run(60)
    return world


def test_leaving_out_needless_heartbeats_changes_no_decision():
    exact, elided, reseeded = outage(1, exact=True), outage(1, exact=False), outage(2, exact=True)

    assert exact.replica_counts()[4] == 0
    assert elided.log == exact.log != reseeded.log
    assert elided.delivered < exact.delivered / 10


def test_a_shard_is_woken_when_it_gets_an_operator_or_is_evicted():
    world = World()
    world.add_stores(3)
    short, evicted, idle = world.add_shard([1, 2]), world.add_shard([2, 3, 1]), world.add_shard([3, 1, 2])
    assert not any(map(world.core.needs_heartbeat, world.reports))

    world.add_shard([2, 3, 1], start=evicted.shard.start, end=evicted.shard.end)
    world.wait(1)

    needed = [id_ for id_ in world.reports if world.core.needs_heartbeat(id_)]
    assert list(world.core.take_woken()) == needed == [short.shard.id, evicted.shard.id]
    assert idle.shard.id not in needed


def calls_to(monkeypatch, kind, name):
    calls, original = [], getattr(kind, name)
    monkeypatch.setattr(kind, name, lambda *arguments: calls.append(name) or original(*arguments))
    return calls


def test_idle_shards_are_not_checked_again(monkeypatch):
    world = World()
    world.add_stores(3)
    for number in range(90):
        world.add_shard([(number + k) % 3 + 1 for k in range(3)])
    world.run(1)
    checks = calls_to(monkeypatch, Checker, "proposals")

    for report in world.reports.values():
        report.stats.approximateSize += MIB
    world.run(20)

    assert checks == []


def test_choosing_a_store_scores_only_those_that_changed(monkeypatch):
    scores = calls_to(monkeypatch, GroupLoads, "size_score")
    world = World(balance=False)
    world.add_stores(200)
    world.add_shard([1, 2])
    world.run(4)
    scores.clear()

    report = world.add_shard([3, 4])
    world.run(4)

    assert len(voters(report)) == 3
    assert 0 < len(scores) < 10


locations = st.lists(st.tuples(*[st.sampled_from("abc")] * 3), min_size=1, max_size=12)


@settings(derandomize=True, deadline=None, database=None)
@given(locations, locations)
def test_the_best_spread_is_that_of_the_best_location(usable, others):
    others = list(itertools.islice(others, 4))

    assert best_spread(tree_of(usable), others) == max(spread_from(each, others) for each in usable)
