"""What a server's answers to harmless requests show of its protocol version and its adapter."""

from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import request

UNUSED_JOB = metapb.Job(type=metapb.JobType.ValueType(7_777_777))
_UNUSED_ID = 0x77 << 56


def words_like_a_later_version(answer: bytes) -> bool:
    """From the answer to ExecuteJob for UNUSED_JOB."""
    return b"missing job processor: job type" in answer


def hopeless_split() -> rpc.Request:
    """As a real store writes it, for a shard of a group that no cluster has."""
    replica = metapb.Replica(id=_UNUSED_ID + 1, containerID=_UNUSED_ID + 2)
    epoch = metapb.ResourceEpoch(confVer=1, version=1)
    shard = meta.Shard(id=_UNUSED_ID, group=_UNUSED_ID, epoch=epoch, replicas=[replica])
    return request("AskBatchSplit", data=shard.SerializeToString(), count=1)


def adapter_named_by(answer: bytes) -> str | None:
    """From the answer to `hopeless_split`, or to a request with no metadata. Both are safe under either adapter."""
    if b"json" in answer.lower() or b"looking for beginning of value" in answer:
        return "json"
    return "protobuf" if b"invalid put container" in answer or b"resource not found" in answer else None
