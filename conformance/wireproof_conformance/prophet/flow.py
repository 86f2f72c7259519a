"""The destroying flow, for checks that need a shard in it or through it."""

from collections.abc import Sequence

from wireproof_conformance.engine import Failed
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_protos.pb import prophet_metapb as metapb

SPLIT_INDEX = 41


def begin_destroying(box: Sandbox, shard_id: int, replicas: Sequence[int]) -> metapb.DestroyingStatus:
    """Returns the record. Only once it has been seen is a report safe: without one the real server exits."""
    box.peer.create_destroying(shard_id, SPLIT_INDEX, replicas)
    if (record := box.peer.get_destroying(shard_id)) is None:
        failure = Failed("The record after CreateDestroying", expected="a destroying record", received="none")
        raise box.link.run.blame("PRO-DES-002", failure)
    return record


def destroy(box: Sandbox, shard_id: int, replicas: Sequence[int] = ()) -> int:
    """Returns the state in the reply to the last report."""
    replicas = replicas or box.new_ids(3)
    begin_destroying(box, shard_id, replicas)
    return [box.peer.report_destroyed(shard_id, replica) for replica in replicas][-1]
