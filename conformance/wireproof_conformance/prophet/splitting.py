"""A split as the stores of v0.3.0 carry it out: every piece is a new shard, and the parent is destroyed."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from wireproof_conformance.engine import expect
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import changed, revised
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import ShardReport


def pieces(parent: ShardReport, keys: Sequence[bytes], entries: Sequence[rpc.SplitID]) -> list[ShardReport]:
    """The reports of the children in key order, and last that of the parent."""
    after = revised(parent, version=len(entries))
    children = []
    for (start, end), entry in zip(
        itertools.pairwise([parent.shard.start, *keys, parent.shard.end]), entries, strict=True
    ):
        replicas = [changed(old, id=id_) for old, id_ in zip(parent.shard.replicas, entry.newReplicaIDs, strict=True)]
        child = revised(after, id=entry.newID, start=start, end=end, replicas=replicas)
        children.append(dataclasses.replace(child, leader=replicas[0]))
    return [*children, revised(after, state=metapb.Destroying)]


def ids_in(entries: Iterable[rpc.SplitID]) -> list[int]:
    return [id_ for entry in entries for id_ in (entry.newID, *entry.newReplicaIDs)]


def expect_unused(box: Sandbox, ids: Sequence[int], subject: str, taken: Iterable[int] = ()) -> None:
    """None is 0, repeated, `taken`, or one that AllocID has handed out."""
    used = {0, *taken, *box.link.issued}
    clashes = [id_ for id_, count in Counter(ids).items() if count > 1 or id_ in used]
    expect(clashes, f"{subject} that are 0, repeated or already in use").to_be([])


def expect_fresh_ids(
    box: Sandbox, entries: Sequence[rpc.SplitID], parent: ShardReport, taken: Iterable[int] = ()
) -> None:
    for entry in entries:
        expect(len(entry.newReplicaIDs), f"The number of replica ids for shard {entry.newID}").to_be(
            len(parent.shard.replicas)
        )
    expect_unused(box, ids_in(entries), "Ids of the split", taken)
