"""What MatrixCube v0.3.0 gets wrong, shown with a plain client, so that its baseline does not rest on the suite alone.

Each case names the upstream line at fault. Those in components/prophet are given without that folder.
"""

import contextlib
import sys

import pytest

from conformance.tests.prophet_servers import PATIENCE
from interop.prophet.installs import MATRIXCUBE
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.calls import ShardReport, request
from wireproof_protos.prophet.client import Client, Refused
from wireproof_protos.prophet.connection import Disconnected
from wireproof_protos.prophet.events import EventType
from wireproof_protos.prophet.framing import MAX_BODY_BYTES

STORES = (101, 102, 103)
POOL = metapb.CreateResourcePool


def argv(server, address, folder):
    if server == "real":
        return [str(MATRIXCUBE.folder / "server"), "-address", str(address), "-dir", str(folder)]
    return [sys.executable, "-m", "wireproof", "serve", "prophet", "--address", str(address)]


@contextlib.contextmanager
def cluster(server, folder):
    process = Process(argv(server, address := free_address(), folder))
    try:
        process.first_line(PATIENCE)
        with Client(address, timeout=PATIENCE) as client:
            for id_ in STORES:
                client.put_store(meta.Store(id=id_, clientAddr=f"store-{id_}.invalid:1"))
            yield process, client
    finally:
        process.stop(grace=0)


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    with cluster("real", tmp_path_factory.mktemp("real")) as real, cluster("reference", None) as ours:
        yield real[1], ours[1]


def keep_alive(client):
    for id_ in STORES:
        client.store_heartbeat(metapb.ContainerStats(containerID=id_, capacity=1 << 40, available=1 << 40))


def shard(id_, **fields):
    replicas = [{"id": 10 * id_ + place, "containerID": store} for place, store in enumerate(STORES)]
    return meta.Shard(id=id_, group=id_, epoch={"version": 1}, replicas=replicas, **{"unique": str(id_)} | fields)


def outcome(client, sent):
    try:
        client.call(sent)
    except Refused:
        return "error"
    except Disconnected:
        return "closed"
    return "success"


def created(client, *wanted):
    """The shards that come of one CreateResources. A second creation marks the end of their events."""
    marker = meta.Shard(group=1, unique=f"marker {client.alloc_id()}")
    found = {}
    with client.watch(EventType.RESOURCE) as watcher:
        client.create_shards(wanted)
        client.create_shards([marker])
        # All waiting shards are announced each time, in any order.
        while event := watcher.next_event(1 if marker.unique in found.values() else PATIENCE):
            made = client.adapter.decode_shard(event.resourceEvent.data)
            found[made.id] = made.unique
    return [id_ for id_, unique in found.items() if unique in {each.unique for each in wanted}]


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param(request("ResourceHeartbeat", resource=b"{}"), id="raftstore/prophet_adapter.go:203"),
        pytest.param(request("PutContainer", container=b"{}"), id="raftstore/prophet_adapter.go:369"),
        pytest.param(request("ReportDestroyed", id=5, replicaID=6), id="cluster/cluster_worker.go:97"),
        pytest.param(
            request("CreateJob", job={"type": POOL, "content": b"{}"}), id="raftstore/store_shards_pool.go:152"
        ),
    ],
)
def test_one_request_ends_the_process(sent, clients, tmp_path):
    with cluster("real", tmp_path) as (process, client):
        outcome(client, sent)
        process.wait(PATIENCE)

        assert process.exit_status == 1, process.last_words()
    assert outcome(clients[1], sent) == "error"


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param(request("CheckResourceState", ids=b"\x01"), id="util/bm.go:46"),
        pytest.param(
            request("CreateResources", resources=[b"\x52\x01a", b"\x52\x01b"], leastReplicas=[0]),
            id="cluster/cluster_worker.go:266",
        ),
    ],
)
def test_a_panic_closes_the_connection_without_a_reply(sent, clients):
    assert [outcome(client, sent) for client in clients] == ["closed", "error"]
    assert all(client.alloc_id() for client in clients)


def deposed_leader_is_believed(client):
    """cluster/cluster.go:574 returns early when only the term has risen."""
    known = shard(1000)
    for term in (5, 7):
        client.shard_heartbeat(ShardReport(known, known.replicas[0], term))
    return outcome(client, ShardReport(known, known.replicas[1], 6).heartbeat(client.adapter)) == "success"


def data_of_a_split_is_ordered_erased(client):
    """cluster/cluster_worker.go:40 does not look at the record's removeData."""
    parent = shard(2000, state=metapb.Destroying)
    report = ShardReport(parent, parent.replicas[0])
    client.register(STORES[0])
    client.shard_heartbeat(report)
    client.create_destroying(parent.id, 7, [1], remove_data=False)
    client.report_destroyed(parent.id, 1)
    for _ in range(5):
        client.shard_heartbeat(report)
        if (command := client.next_command(0.3)) and command.resourceID == parent.id:
            return command.destroyDirectly
    return False


def running_shard_is_listed_as_creating(client):
    """cluster/cluster.go:597 stores the heartbeat before line 658 corrects its state."""
    (id_,) = created(client, meta.Shard(group=3, unique="stays creating"))
    running = shard(id_, state=metapb.Creating)
    for _ in range(2):
        client.shard_heartbeat(ShardReport(running, running.replicas[0]))
    return client.snapshot().shards[id_].state == metapb.Creating


def one_unique_makes_two_shards(client):
    """cluster/cluster_worker.go:241 does not compare the entries of a batch with each other."""
    return len(created(client, *[meta.Shard(group=4000, unique="twice")] * 2)) == 2


def remove_job_has_the_reply_type_of_create_job(client):
    """prophet_handler.go:175."""
    return client.pipeline([request("RemoveJob", job={"type": POOL})])[0].type == 32


def pool_job(pools):
    content = metapb.ResourcePoolJob(pools=[{"group": 50 + number, "capacity": 1} for number in range(pools)])
    return metapb.Job(type=POOL, content=content.SerializeToString())


def test_four_pools_fill_and_a_command_that_does_not_decode_ends_the_process(tmp_path):
    with cluster("real", tmp_path) as (process, client), client.watch(EventType.RESOURCE) as watcher:
        keep_alive(client)
        client.create_job(job := pool_job(4))
        groups = set()
        while len(groups) < 4 and (event := watcher.next_event(PATIENCE)):
            groups.add(client.adapter.decode_shard(event.resourceEvent.data).group)
        outcome(client, request("ExecuteJob", job=job, data=b"{}"))
        process.wait(PATIENCE)

        assert (groups, process.exit_status) == ({50, 51, 52, 53}, 1)


def five_pools_never_fill(client):
    """raftstore/store_shards_pool.go:328 puts the first shard of every pool into one batch, above the limit of 4."""
    with client.watch(EventType.RESOURCE) as watcher:
        client.create_job(job := pool_job(5))
        events = list(iter(lambda: watcher.next_event(3), None))
    client.remove_job(job)
    return not any(client.adapter.decode_shard(event.resourceEvent.data).group == 50 for event in events)


def init_event_breaks_the_frame_limit(client):
    """codec/codec.go:53 writes any size, and the real client then subscribes again for ever."""
    large = [shard(id_, data=bytes(MAX_BODY_BYTES // 2)) for id_ in (5000, 5001)]
    for each in large:
        with contextlib.suppress(Refused):
            client.shard_heartbeat(ShardReport(each, each.replicas[0]))
    try:
        client.snapshot()
    except (Refused, Disconnected) as error:
        return isinstance(error, Disconnected)
    return False


@pytest.mark.parametrize(
    "defect",
    [
        deposed_leader_is_believed,
        data_of_a_split_is_ordered_erased,
        running_shard_is_listed_as_creating,
        one_unique_makes_two_shards,
        remove_job_has_the_reply_type_of_create_job,
        five_pools_never_fill,
        init_event_breaks_the_frame_limit,
    ],
)
def test_only_the_real_server_has_the_defect(defect, clients):
    for client in clients:
        keep_alive(client)

    assert [defect(client) for client in clients] == [True, False]
