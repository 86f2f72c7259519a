"""What the conformance suite does not ask of every server: no crash, and the points where ours does better."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.tests.prophet_world import World
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpcpb
from wireproof_protos.prophet import NOT_LEADER
from wireproof_protos.prophet.adapters import JSON, PROTOBUF
from wireproof_protos.prophet.calls import ShardReport, request
from wireproof_protos.prophet.client import Refused
from wireproof_protos.prophet.events import EventType
from wireproof_reference.core import Received, Started
from wireproof_reference.prophet.core import Elected, Following, ProphetCore

GARBAGE = b'{"id": 1}'
SHARD = meta.Shard(id=7, start=bytes(4), epoch={"version": 1, "confVer": 1}, replicas=[{"id": 8, "containerID": 1}])


def pool_job(*groups, capacity=2):
    pools = [{"group": group, "capacity": capacity, "rangePrefix": b"p"} for group in groups]
    return metapb.Job(type=metapb.CreateResourcePool, content=metapb.ResourcePoolJob(pools=pools).SerializeToString())


def allocation(group, purpose=b""):
    return meta.ShardsPoolCmd(type=meta.AllocShard, alloc={"group": group, "purpose": purpose}).SerializeToString()


def allocate(world, group, purpose):
    return meta.AllocatedShard.FromString(world.execute_job(pool_job(), allocation(group, purpose)))


@pytest.fixture
def world():
    world = World()
    world.add_stores(3)
    return world


FATAL_UPSTREAM = {
    "bad shard": request("ResourceHeartbeat", resource=GARBAGE, leader={"id": 1, "containerID": 1}),
    "bad store": request("PutContainer", container=GARBAGE),
    "bad shard to split": request("AskBatchSplit", data=GARBAGE, count=2),
    "bad shard to create": request("CreateResources", resources=[GARBAGE]),
    "bad pool command": request("ExecuteJob", job=pool_job(), data=GARBAGE),
    "report without a record": request("ReportDestroyed", id=99, replicaID=1),
    "huge split": request("AskBatchSplit", data=SHARD.SerializeToString(), count=2**32 - 1),
    "bad bitmap": request("CheckResourceState", ids=b"\xff" * 16),
    "short group key": ShardReport(SHARD, SHARD.replicas[0], group_key=b"abc").heartbeat(PROTOBUF),
    "short leastReplicas": request("CreateResources", resources=[b"", b""], leastReplicas=[1]),
    "no alloc": request("ExecuteJob", job=pool_job(), data=meta.ShardsPoolCmd(type=1).SerializeToString()),
    "no such pool": request("ExecuteJob", job=pool_job(), data=allocation(99)),
}


@pytest.mark.parametrize("sent", FATAL_UPSTREAM.values(), ids=FATAL_UPSTREAM)
def test_what_crashes_the_real_server_gets_an_error_and_changes_nothing(world, sent):
    world.add_shard([1, 2, 3])
    world.create_job(pool_job(5))

    (effect,) = world.deliver(Received("client", sent))

    assert effect.message.error
    assert effect.message.type == sent.type + 1


@pytest.mark.parametrize("content", [GARBAGE, pool_job(1, capacity=2**60).content])
def test_a_bad_pool_job_is_not_kept(world, content):
    with pytest.raises(Refused):
        world.create_job(metapb.Job(type=metapb.CreateResourcePool, content=content))

    world.restart()

    with pytest.raises(Refused, match="missing job for type 1"):
        allocate(world, 1, b"")


def test_a_higher_term_alone_shuts_out_the_deposed_leader(world):
    report = world.add_shard([1, 2, 3])
    events = world.watch()

    world.shard_heartbeat(ShardReport(report.shard, report.leader, term=5, stats=report.stats))

    with pytest.raises(Refused, match="resource is stale"):
        world.shard_heartbeat(ShardReport(report.shard, report.shard.replicas[1], term=4))
    assert events == []


def test_a_created_shard_that_keeps_saying_creating_is_running(world):
    events = world.watch(EventType.RESOURCE)
    world.create_shards([meta.Shard(unique="u"), meta.Shard(unique="u")])
    (created,) = [PROTOBUF.decode_shard(each.event.resourceEvent.data) for each in events]

    for _ in range(3):
        world.shard_heartbeat(ShardReport(created, created.replicas[0]))
    world.wait(30)

    assert len(events) == 2
    assert world.snapshot().shards[created.id].state == metapb.Running


@pytest.mark.parametrize(("remove_data", "actions"), [(False, []), (True, ["destroy"])])
def test_a_late_heartbeat_of_a_split_parent_does_not_erase_its_childrens_data(world, remove_data, actions):
    report = world.add_shard([1], state=metapb.Destroying)
    world.create_destroying(report.shard.id, 9, [report.leader.id], remove_data)
    world.report_destroyed(report.shard.id, report.leader.id)

    world.run(1)

    assert world.actions(report) == actions


def test_many_pools_fill_and_never_hand_out_a_shard_twice(world):
    world.create_job(pool_job(1, 2, 3, 4, 5, 6))
    world.wait(1)
    first = allocate(world, 6, b"a")

    world.restart()
    again, second = allocate(world, 6, b"a"), allocate(world, 6, b"b")
    world.remove_job(pool_job())
    world.create_job(pool_job(6))
    world.run(2)

    assert again == first
    assert [each.allocatedAt for each in (first, second, allocate(world, 6, b"c"))] == [1, 2, 3]


def test_a_purpose_is_forgotten_once_its_shard_is_written_to(world):
    world.create_job(pool_job(1))
    world.wait(1)
    first = allocate(world, 1, b"a")
    shard = PROTOBUF.decode_shard(world.core.cluster.creation.waiting[first.shardID].encoded)

    world.shard_heartbeat(ShardReport(shard, shard.replicas[0], stats=metapb.ResourceStats(writtenKeys=1)))
    world.wait(61)

    assert allocate(world, 1, b"a").allocatedAt == 2


def test_a_node_that_steps_down_and_is_elected_again_keeps_its_channels_and_what_is_durable(world):
    report, before = world.add_shard([1, 2]), world.alloc_id()
    world.watch()

    world.deliver(Received("election", Following("elsewhere:1")))
    world.wait(60)
    (refusal,) = world.deliver(Received("client", rpcpb.Request(id=4, type=77)))
    assert refusal.message == rpcpb.Response(id=4, error=NOT_LEADER, leader="elsewhere:1")
    assert (world.closed, world.inboxes["stores"]) == (["watcher"], [])
    world.deliver(Received("election", Elected(world.state.load())))

    assert world.alloc_id() > before
    assert world.snapshot().leaders == {report.shard.id: 0}
    world.run(1)
    assert world.actions(report) == ["learner 3"]


def test_state_of_the_other_adapter_is_refused(world):
    with pytest.raises(InputError, match="--adapter protobuf"):
        ProphetCore(world.settings, JSON).handle(Started(world.state.load()), 0)


small = st.integers(0, 5)
keys = st.sampled_from([b"", b"a", b"b", b"c", b"d"])
replicas = st.builds(metapb.Replica, id=small, containerID=small, role=st.sampled_from([0, 0, 0, 1, 2, 3, 9]))
shards = st.builds(
    meta.Shard,
    id=small,
    group=st.integers(0, 1),
    start=keys,
    end=keys,
    epoch=st.builds(metapb.ResourceEpoch, version=st.integers(0, 2), confVer=st.integers(0, 2)),
    state=st.sampled_from([0, 0, 0, 1, 2, 3, 9]),
    replicas=st.lists(replicas, max_size=5),
)
down = st.lists(st.builds(metapb.ReplicaStats, replica=replicas, downSeconds=small), max_size=2)
reports = st.builds(ShardReport, shards, replicas, small, pending=st.lists(replicas, max_size=1), down=down)
rules = st.builds(
    rpcpb.PlacementRule,
    groupID=st.just("prophet"),
    id=st.sampled_from(["default", "x"]),
    startKey=keys,
    endKey=keys,
    role=small,
    count=small,
    locationLabels=st.sampled_from([[], ["zone"], ["zone", "rack"]]),
)
requests = st.one_of(
    *[reports.map(lambda report: report.heartbeat(PROTOBUF)) for _ in range(4)],
    rules.map(lambda rule: request("PutPlacementRule", rule=rule)),
    small.map(lambda id_: request("RemoveResources", ids=[id_])),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(requests, min_size=10, max_size=25))
def test_nonsense_never_crashes_it_nor_gives_a_key_two_owners(sequence):
    world = World(merge_time=1, max_down_time=2, joint_consensus=True)
    for zone in "aabc":
        world.add_store(zone=zone)

    for sent in sequence:
        with contextlib.suppress(Refused):
            world.call(sent)
        world.wait(0.7)

    known = world.snapshot().shards
    owners = [each for each in known.values() if each.state not in (metapb.Destroying, metapb.Destroyed)]
    for group in (0, 1):
        for key in (b"", b"a", b"b", b"c", b"d"):
            assert sum(s.group == group and s.start <= key and (not s.end or key < s.end) for s in owners) <= 1
    world.restart()
    assert world.snapshot().shards == known
