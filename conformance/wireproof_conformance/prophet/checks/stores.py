"""PutContainer and GetContainer."""

from wireproof_conformance.engine import MUST, SHOULD, Failed, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import IDS, REFUSALS, STORES
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import changed, expect_alike, fields_of, pairs
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.calls import request
from wireproof_protos.prophet.dialects import UNUSED_JOB

_PLAIN = ("id", "clientAddr", "raftAddr", "version", "gitHash", "startTime", "deployPath")
_REFUSING = (*STORES, *REFUSALS)


def _labels(store: meta.Store) -> dict[str, str]:
    return {label.key: label.value for label in store.labels}


def _described(box: Sandbox, generation: int) -> meta.Store:
    return box.new_store(
        version=f"v0.3.{generation}",
        gitHash=f"335c583{generation}",
        startTime=1_700_000_000 + generation,
        deployPath=f"/srv/cube/{generation}",
    )


@requirement(
    "PRO-STO-001",
    MUST,
    "After PutContainer, GetContainer returns the same id, addresses, labels, version, hash, start time and path.",
    impact=Impact.STATEFUL,
    needs=IDS,
    consequence="Clients are routed to a store by what Prophet has recorded of it.",
)
def test_put_and_get(box: Sandbox) -> None:
    store = changed(_described(box, 1), labels=pairs(**{f"{box.tag}-zone": "zürich", f"{box.tag}-rack": "R7"}))
    box.peer.put_store(store)
    found, _ = box.peer.get_store(store.id)
    expect_alike(fields_of(found, _PLAIN), fields_of(store, _PLAIN), "The store from GetContainer")
    expect(_labels(found), "The labels of the store from GetContainer").to_be(_labels(store))


@requirement(
    "PRO-CON-007",
    MUST,
    "A refused request gets a reply with the `error` field set, and the connection stays usable.",
    needs=("PRO-FRM-001",),
    consequence="Every other call in flight on a store's one connection times out.",
)
def test_refusal_keeps_the_connection(box: Sandbox) -> None:
    hopeless = {
        "GetContainer": request("GetContainer", id=box.unknown_id()),
        "GetAppliedRules": request("GetAppliedRules", resourceID=box.unknown_id()),
        "ExecuteJob": request("ExecuteJob", job=UNUSED_JOB),
    }
    usable = [name for name in hopeless if box.has(name)] or list(hopeless)
    if not any(box.peer.exchange(hopeless[name]).error for name in usable):
        raise Failed(
            f"The replies to {', '.join(usable)} for what does not exist", expected="an error", received="none"
        )
    # A server that closes after the reply may take a moment to do it.
    box.peer.listen(0.1)
    box.peer.exchange(request(box.link.control))


@requirement(
    "PRO-STO-002",
    MUST,
    "PutContainer for a known id succeeds and updates addresses, version, hash, start time and path.",
    impact=Impact.STATEFUL,
    needs=STORES,
    consequence="A store sends PutContainer at every start, and does not start until that succeeds.",
)
def test_update(box: Sandbox) -> None:
    store = _described(box, 1)
    box.peer.put_store(store)
    box.peer.put_store(store)
    moved = changed(_described(box, 2), id=store.id)
    box.peer.put_store(moved)
    found, _ = box.peer.get_store(store.id)
    expect_alike(fields_of(found, _PLAIN), fields_of(moved, _PLAIN), "The store after a second PutContainer")


@requirement(
    "PRO-STO-003",
    SHOULD,
    "A repeated PutContainer merges labels by case-insensitive key, and an empty value deletes one.",
    impact=Impact.STATEFUL,
    needs=("PRO-STO-002",),
    consequence="Placement rules match on labels, so a lost or doubled label misplaces replicas.",
)
def test_labels_merge(box: Sandbox) -> None:
    store = box.put_store(labels=pairs(Kept="1", Changed="2", Deleted="3"))
    box.peer.put_store(changed(store, labels=pairs(CHANGED="two", deleted="", Added="4")))
    found, _ = box.peer.get_store(store.id)
    labels = sorted([label.key.lower(), label.value] for label in found.labels)
    expect(labels, "The labels, with their keys in lower case").to_be(
        [["added", "4"], ["changed", "two"], ["kept", "1"]]
    )


@requirement(
    "PRO-STO-004",
    SHOULD,
    "A repeated PutContainer does not change the store's state.",
    impact=Impact.STATEFUL,
    needs=("PRO-STO-002",),
    consequence="A store that is being drained comes back into service by restarting.",
)
def test_state_stays(box: Sandbox) -> None:
    serving = box.put_store()
    box.peer.put_store(changed(serving, state=metapb.Offline))
    expect(box.peer.get_store(serving.id)[0].state, "The state of an UP store (0) put again as Offline").to_be(
        metapb.UP
    )
    draining = box.put_store(state=metapb.Offline)
    # A sweep may bury an empty offline store at any moment.
    with box.peer.tolerating_refusal():
        box.peer.put_store(changed(draining, state=metapb.UP))
    state = box.peer.get_store(draining.id)[0].state
    expect(state, "The state of an Offline store (1) put again as UP").to_differ_from(metapb.UP)


@requirement(
    "PRO-STO-005",
    SHOULD,
    "PutContainer with id 0 is refused.",
    impact=Impact.STATEFUL,
    needs=_REFUSING,
    consequence="Everywhere in the protocol, 0 means that there is no id, so nothing can refer to this store.",
)
def test_id_zero(box: Sandbox) -> None:
    store = box.new_store(id=0)
    with box.peer.refusing("PutContainer with id 0"):
        box.peer.put_store(store)


@requirement(
    "PRO-STO-006",
    SHOULD,
    "A second id with a live store's clientAddr is refused and not stored.",
    impact=Impact.STATEFUL,
    needs=_REFUSING,
    consequence="Requests for two stores go to one process.",
)
def test_duplicate_address(box: Sandbox) -> None:
    second = box.new_store(clientAddr=box.put_store().clientAddr)
    with box.peer.refusing("PutContainer with the address of a live store"):
        box.peer.put_store(second)
    with box.peer.tolerating_refusal():
        found, _ = box.peer.get_store(second.id)
        expect(found.id, "The refused store in GetContainer").to(found.id != second.id, "no such store")


@requirement(
    "PRO-STO-007",
    SHOULD,
    "The address of a Tombstone or physically destroyed store can be taken by a new id.",
    impact=Impact.STATEFUL,
    needs=STORES,
    consequence="A machine that was wiped cannot join again.",
)
def test_address_of_a_dead_store(box: Sandbox) -> None:
    for dead in (box.put_store(state=metapb.Tombstone), box.put_store(physicallyDestroyed=True)):
        heir = box.put_store(clientAddr=dead.clientAddr)
        expect(box.peer.get_store(heir.id)[0].clientAddr, "The address of the new store").to_be(dead.clientAddr)


@requirement(
    "PRO-STO-009",
    SHOULD,
    "GetContainer for an unknown id is an error.",
    needs=REFUSALS,
    consequence="The caller takes an empty reply for a real store.",
)
def test_unknown_store(box: Sandbox) -> None:
    with box.peer.refusing("GetContainer for an unknown id"):
        box.peer.call(request("GetContainer", id=box.unknown_id()))
