"""AllocID."""

from collections import Counter

from wireproof_conformance.engine import MUST, SHOULD, expect, requirement
from wireproof_conformance.prophet.checks.foundations import IDS
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_protos.prophet.calls import request


@requirement(
    "PRO-ID-001",
    MUST,
    "AllocID never returns 0.",
    needs=("PRO-CON-005",),
    consequence="Everywhere in the protocol, 0 means that there is no id. "
    "A store, shard or replica with id 0 is refused or ignored.",
)
def test_never_zero(box: Sandbox) -> None:
    for _ in range(3):
        box.peer.alloc_id()
    # The very first id of a cluster went to the greeting.
    expect(box.link.issued[:5], "The first ids from AllocID").to(0 not in box.link.issued, "none that is 0")


@requirement(
    "PRO-ID-002",
    MUST,
    "AllocID never repeats a value, across concurrent connections too.",
    needs=("PRO-ID-001",),
    consequence="Two stores, shards or replicas get the same id, and are mistaken for each other.",
)
def test_never_repeats(box: Sandbox) -> None:
    peers = [box.connect(f"client {number}") for number in range(4)]
    # More than one of the real server's blocks of 1000.
    batches = [[peer.connection.number(request("AllocID")) for _ in range(300)] for peer in peers]
    box.transcript.note("300 AllocID requests on each of 4 connections, interleaved")
    for peer in peers:
        peer.recording = False
    for start in range(0, 300, 20):
        for peer, batch in zip(peers, batches, strict=True):
            peer.post(*batch[start : start + 20])
        for peer, batch in zip(peers, batches, strict=True):
            for sent in batch[start : start + 20]:
                peer.require_success("AllocID", peer.reply_to(sent))
    repeated = [id_ for id_, count in Counter(box.link.issued).items() if count > 1]
    expect(repeated[:10], "Ids that AllocID returned more than once").to_be([])


@requirement(
    "PRO-ID-003",
    SHOULD,
    "Under one leadership successive ids increase.",
    needs=IDS,
    consequence="The real server's ids increase, so an application may take a higher id for a newer one.",
)
def test_increase(box: Sandbox) -> None:
    peers = [box.peer, box.connect("second client")]
    ids = [peers[turn // 2 % 2].alloc_id() for turn in range(12)]
    expect(ids, "Ids asked for one after the other").to(ids == sorted(ids), "rising ids")
