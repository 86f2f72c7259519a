"""What a server's answers to harmless requests show of its protocol version and its adapter."""

from wireproof_protos.pb import prophet_metapb as metapb

UNUSED_JOB = metapb.Job(type=metapb.JobType.ValueType(7_777_777))


def words_like_a_later_version(answer: bytes) -> bool:
    """From the answer to ExecuteJob for UNUSED_JOB."""
    return b"missing job processor: job type" in answer


def adapter_named_by(answer: bytes) -> str | None:
    """From the answer to PutContainer or AskBatchSplit with no metadata at all, which is safe under either adapter."""
    if b"json" in answer.lower():
        return "json"
    return "protobuf" if b"invalid put container" in answer or b"resource not found" in answer else None
