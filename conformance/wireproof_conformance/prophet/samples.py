"""One request of each type, for the checks that are about all of them."""

from collections.abc import Iterator

from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.bitmaps import encode_ids
from wireproof_protos.prophet.calls import name_of, request
from wireproof_protos.prophet.dialects import UNUSED_JOB


def samples(box: Sandbox) -> Iterator[rpc.Request]:
    """Of the types that the server has, without Register and ResourceHeartbeat. Several are meant to be refused."""

    yield from (sent for sent in _reading(box) if box.has(name_of(sent)))
    if box.run.disposable and box.has("AllocID"):
        yield from (sent for sent in _writing(box) if box.has(name_of(sent)))


def _reading(box: Sandbox) -> Iterator[rpc.Request]:
    unknown = box.unknown_id()
    yield request("AllocID")
    yield request("GetContainer", id=unknown)
    yield request("GetDestroying", id=unknown)
    yield request("CheckResourceState", ids=encode_ids([unknown]))
    yield request("GetAppliedRules", resourceID=unknown)
    yield request("ExecuteJob", job=UNUSED_JOB)
    yield request("GetScheduleGroupRule")
    yield request("CreateWatcher", flag=0)


def _writing(box: Sandbox) -> Iterator[rpc.Request]:
    adapter, store = box.link.adapter, box.new_store()
    yield request("PutContainer", container=adapter.encode_store(store))
    yield request("ContainerHeartbeat", stats=metapb.ContainerStats(containerID=store.id, isBusy=True))
    yield request("AskBatchSplit", data=adapter.encode_shard(box.new_report(stores=[store.id]).shard), count=1)
    yield request("CreateResources")
    yield request("RemoveResources", ids=[box.unknown_id()])
    yield request(
        "PutPlacementRule", rule=rpc.PlacementRule(groupID=box.tag, startKey=box.key("z"), endKey=box.key("a"))
    )
    yield request("CreateJob", job=UNUSED_JOB)
    yield request("RemoveJob", job=UNUSED_JOB)
    yield request("AddScheduleGroupRule", rule=metapb.ScheduleGroupRule(groupID=box.group, name=box.tag))
    shard_id, replica = box.new_ids(2)
    yield request("CreateDestroying", id=shard_id, index=1, replicas=[replica])
    if box.has("CreateDestroying") and box.has("GetDestroying") and box.peer.get_destroying(shard_id):
        yield request("ReportDestroyed", id=shard_id, replicaID=replica)
