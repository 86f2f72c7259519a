"""ContainerHeartbeat. These stores say that they are busy, so that the scheduler leaves them alone."""

import time
from collections.abc import Callable

from wireproof_conformance.engine import MUST, SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import IDS, REFUSALS, STORES
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import GIB, changed, expect_alike, fields_of, roomy
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.events import EventType

_STATS = ("containerID", "capacity", "available", "usedSize", "isBusy", "resourceCount", "writtenBytes", "readKeys")
_DAY_NANOSECONDS = 86_400 * 10**9


def _stats(store_id: int, turn: int = 1) -> metapb.ContainerStats:
    return roomy(store_id, isBusy=True, usedSize=turn * GIB, resourceCount=turn, writtenBytes=11 * turn, readKeys=turn)


@requirement(
    "PRO-WAT-011",
    MUST,
    "A new store is announced by a container event no later than its first heartbeat.",
    impact=Impact.STATEFUL,
    needs=(*IDS, "PRO-WAT-001"),
    consequence="Running stores never learn the new store's address, and cannot route to it.",
)
def test_new_store_is_announced(box: Sandbox) -> None:
    watch = box.watch()
    store = box.put_store()
    box.peer.store_heartbeat(_stats(store.id))

    def announced() -> list[meta.Store]:
        stores = (
            box.link.adapter.decode_store(event.containerEvent.data) for event in watch.events(EventType.CONTAINER)
        )
        return [each for each in stores if each.id == store.id]

    found = watch.first_of(announced, f"a container event for store {store.id}")
    expect(found.clientAddr, "The address in the container event").to_be(store.clientAddr)


@requirement(
    "PRO-STO-011",
    SHOULD,
    "After a store heartbeat, GetContainer returns those stats and a fresh lastHeartbeatTime in nanoseconds.",
    impact=Impact.STATEFUL,
    needs=STORES,
    consequence="A client cannot tell from GetContainer whether the store is alive or how full it is.",
)
def test_stats_are_kept(box: Sandbox) -> None:
    store, before = box.put_store(), 0
    for turn in (1, 2):
        box.peer.store_heartbeat(_stats(store.id, turn))
        found, stats = box.peer.get_store(store.id)
        expect_alike(fields_of(stats, _STATS), fields_of(_stats(store.id, turn), _STATS), "The stats from GetContainer")
        # The server's clock is not ours, so only the unit and the rise are judged.
        at = expect(found.lastHeartbeatTime, "lastHeartbeatTime")
        at.to(abs(found.lastHeartbeatTime - time.time_ns()) < _DAY_NANOSECONDS, "the present, in Unix nanoseconds")
        at.to(found.lastHeartbeatTime > before, f"a time after that of the heartbeat before, {before}")
        before = found.lastHeartbeatTime
        box.peer.listen(1.05 if turn == 1 and before % 10**9 == 0 else 0.02)


@requirement(
    "PRO-STO-010",
    SHOULD,
    "ContainerHeartbeat for an unknown stats.containerID is an error and creates no store.",
    impact=Impact.STATEFUL,
    needs=(*STORES, *REFUSALS),
    consequence="Prophet records a store whose address it does not know.",
)
def test_heartbeat_of_an_unknown_store(box: Sandbox) -> None:
    stranger = box.new_id()
    with box.peer.refusing("the heartbeat of an unknown store"):
        box.peer.store_heartbeat(_stats(stranger))
    with box.peer.tolerating_refusal():
        found, _ = box.peer.get_store(stranger)
        expect(found.id, "The reply to GetContainer for that unknown store").to(found.id != stranger, "no such store")


@requirement(
    "PRO-STO-008",
    SHOULD,
    "PutContainer and ContainerHeartbeat for a Tombstone store fail with the error `container is tombstone`.",
    impact=Impact.STATEFUL,
    needs=(*STORES, *REFUSALS),
    consequence="A store that was retired is not told so when it comes back.",
)
def test_tombstone(box: Sandbox) -> None:
    store = box.put_store(state=metapb.Tombstone)
    calls: dict[str, Callable[[], object]] = {
        "PutContainer": lambda: box.peer.put_store(changed(store, state=metapb.UP)),
        "ContainerHeartbeat": lambda: box.peer.store_heartbeat(_stats(store.id)),
    }
    for name, call in calls.items():
        with box.peer.tolerating_refusal() as errors:
            call()
        expect(errors, f"The errors for {name} of a Tombstone store").to_be(["container is tombstone"])


@requirement(
    "PRO-WAT-012",
    SHOULD,
    "Every store heartbeat yields a container-stats event with its stats.",
    impact=Impact.STATEFUL,
    needs=(*IDS, "PRO-WAT-001"),
    consequence="Watchers see out-of-date figures for the store.",
)
def test_store_stats_events(box: Sandbox) -> None:
    watch = box.watch()
    store = box.put_store()
    sent = [_stats(store.id, turn) for turn in (1, 2, 2)]
    for stats in sent:
        box.peer.store_heartbeat(stats)

    def announced() -> list[dict[str, object]]:
        events = (event.containerStatsEvent for event in watch.events(EventType.CONTAINER_STATS))
        return [fields_of(stats, _STATS) for stats in events if stats.containerID == store.id]

    watch.wait(lambda: len(announced()) >= len(sent))
    expect(len(announced()), "The number of container-stats events for three heartbeats").to_be(len(sent))
    for found, stats in zip(announced(), sent, strict=True):
        expect_alike(found, fields_of(stats, _STATS), "The stats in the event")
