"""What a watcher is told."""

import dataclasses

from wireproof_conformance.engine import MUST, SHOULD, Impact, Inconclusive, NotRun, expect, requirement
from wireproof_conformance.prophet.checks.foundations import EVENTS, IDS, SHARDS
from wireproof_conformance.prophet.sandbox import TOO_MANY_TO_MERGE, Sandbox
from wireproof_conformance.prophet.values import MIB, changed, elected, leader_of, revised, roomy
from wireproof_conformance.prophet.watch import Watch
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.calls import ShardReport
from wireproof_protos.prophet.events import ALL_EVENTS, PAYLOAD_FIELDS, EventType

_RESUBSCRIBES = "The real client drops the connection and fetches the whole cluster again."


def _stir(box: Sandbox) -> ShardReport:
    """Causes events of every kind."""
    for _ in range(2):
        box.peer.store_heartbeat(roomy(box.put_store().id, isBusy=True))
        report = box.running_shard(group=box.new_group())
        box.peer.shard_heartbeat(elected(report, 1))
    return report


@requirement(
    "PRO-WAT-002",
    MUST,
    "The init event holds every store and every shard that has sent a heartbeat and was not evicted or destroyed.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="A store that starts, or subscribes again, cannot route to what is left out.",
)
def test_init_event_is_complete(box: Sandbox) -> None:
    stores = [box.put_store(), box.put_store(state=metapb.Offline), box.put_store(state=metapb.Tombstone)]
    reports = [
        box.running_shard("a", "f"),
        box.running_shard("f", "m"),
        box.running_shard("a", "z", group=box.new_group()),
        box.running_shard("m", "z", state=metapb.Destroying),
    ]
    known = box.snapshot()
    for store in stores:
        found = known.stores.get(store.id)
        expect(found and found.clientAddr, f"The address of store {store.id} in an init event").to_be(store.clientAddr)
    box.expect_known(*reports, after="its heartbeat")


@requirement(
    "PRO-WAT-003",
    MUST,
    "In an init event, `leaders` is as long as `resources` and gives each shard's leader replica id, or 0.",
    impact=Impact.STATEFUL,
    needs=(*IDS, "PRO-WAT-001"),
    consequence="A store panics on a short list, and routes to the wrong replica on a shuffled one.",
)
def test_leaders_are_parallel(box: Sandbox) -> None:
    reports = [elected(box.new_report(start, f"{start}z"), place % 3) for place, start in enumerate("dbeac")]
    for report in reports:
        box.peer.shard_heartbeat(report)
    known = box.snapshot()
    ours = [report for report in reports if report.shard.id in known.leaders]
    if not ours:
        raise NotRun("It builds on PRO-HB-001: no shard became known.", blocked_by="PRO-HB-001")
    for report in ours:
        expect(known.leaders[report.shard.id], f"The leader of shard {report.shard.id}").to_be(leader_of(report).id)


@requirement(
    "PRO-WAT-008",
    MUST,
    "A new shard, or a change of epoch, leader or state, reaches every watcher as a resource event with the leader "
    "replica id.",
    impact=Impact.STATEFUL,
    needs=SHARDS,
    consequence="Stores keep routing by what they knew when they subscribed.",
)
def test_changes_are_announced(box: Sandbox) -> None:
    watches = [box.watch(), box.watch()]
    new = box.new_report()
    resized = revised(new, version=1, end=box.key("k"))
    shrunk = revised(resized, conf_ver=1, replicas=new.shard.replicas[:-1])
    handed_over = elected(shrunk, 1)
    for report in (new, resized, shrunk, handed_over, revised(handed_over, state=metapb.Destroying)):
        box.peer.shard_heartbeat(report)
        for watch in watches:
            box.await_announcement(watch, report)


@requirement(
    "PRO-WAT-005",
    MUST,
    "On each watcher connection seq rises by exactly 1 per event, whatever the mask.",
    impact=Impact.STATEFUL,
    needs=EVENTS,
    consequence=_RESUBSCRIBES,
)
def test_sequence_numbers(box: Sandbox) -> None:
    watches = {mask: box.watch(mask) for mask in (ALL_EVENTS, EventType.RESOURCE.value)}
    _stir(box)
    late = EventType.INIT | EventType.RESOURCE | EventType.CONTAINER
    watches[late.value] = box.watch(late)
    _stir(box)
    for mask, watch in watches.items():
        box.drain(watch)
        numbers = [response.event.seq for response in (watch.first, *watch.responses())]
        expect(numbers, f"The seq of each event under the mask {mask:#x}").to_be(list(range(len(numbers))))


@requirement(
    "PRO-WAT-006",
    MUST,
    "A watcher connection carries only type-20 responses, each with the payload its event type names.",
    impact=Impact.STATEFUL,
    needs=(*IDS, "PRO-WAT-001"),
    consequence="The real client subscribes again on another type, and a store panics on a missing payload.",
)
def test_payloads(box: Sandbox) -> None:
    watch = box.watch()
    _stir(box)

    def arrived() -> list[rpc.Response]:
        return [arrival.response for arrival in watch.peer.arrivals[1:]]

    if not watch.wait(arrived):
        raise Inconclusive("No event came after the init event.")
    watch.wait(lambda: False, 0.5)
    for response in arrived():
        watch.peer.record(response)
        expect(response.type, "The type of a response on a watcher's connection").to_be(rpc.TypeEventNotify)
        expect(response.error, "The error in a response on a watcher's connection").to_be(b"")
        expect(response.event.type, "The event type of a response on a watcher's connection").to_be_one_of(
            [int(kind) for kind in PAYLOAD_FIELDS]
        )
        payload, present = PAYLOAD_FIELDS[response.event.type], [field.name for field, _ in response.event.ListFields()]
        expect(present, f"The fields of an event of type {response.event.type}").to(payload in present, payload)


@requirement(
    "PRO-WAT-007",
    SHOULD,
    "Events whose type is not in the watcher's flag mask are not delivered.",
    impact=Impact.STATEFUL,
    needs=EVENTS,
    consequence="A watcher gets traffic that it did not ask for, and may not be able to handle.",
)
def test_mask(box: Sandbox) -> None:
    watches = {kind: box.watch(kind) for kind in EventType}
    _stir(box)
    box.drain(watches[EventType.RESOURCE])
    for kind, watch in watches.items():
        watch.wait(lambda: False, 0.05)
        others = {response.event.type for response in watch.responses()} - {kind.value}
        expect(others, f"Other types of event under the mask {kind.value}").to_be(set())


@requirement(
    "PRO-WAT-009",
    MUST,
    "Events for one shard arrive in the order in which its heartbeats were acknowledged.",
    impact=Impact.STATEFUL,
    needs=EVENTS,
    consequence="Stores end up routing by an older state of the shard.",
)
def test_order_of_events(box: Sandbox) -> None:
    watch = box.watch()
    report = box.running_shard()
    with box.peer.off_the_record():
        box.transcript.note("30 heartbeats, each with the next version, each sent when the one before was dealt with")
        for _ in range(30):
            box.peer.shard_heartbeat(report := revised(report, version=1))
    box.await_announcement(watch, report)
    box.drain(watch)
    versions = [event.shard.epoch.version for event in watch.about(report.shard.id)]
    expect(versions, "The versions in the shard's events").to(versions == sorted(versions), "rising versions")


def _stats_events(watch: Watch, shard_id: int) -> list[metapb.ResourceStats]:
    events = (event.resourceStatsEvent for event in watch.events(EventType.RESOURCE_STATS))
    return [stats for stats in events if stats.resourceID == shard_id]


def _with_stats(report: ShardReport, **stats: int) -> ShardReport:
    return dataclasses.replace(report, stats=changed(report.stats, resourceID=report.shard.id, **stats))


@requirement(
    "PRO-WAT-010",
    SHOULD,
    "Repeating an identical heartbeat of a Running shard causes no event.",
    impact=Impact.STATEFUL,
    needs=EVENTS,
    consequence="Every store is sent an event for every shard every two seconds.",
)
def test_repeats_are_silent(box: Sandbox) -> None:
    watch = box.watch()
    report = _with_stats(box.new_report())

    def events_after_a_heartbeat() -> int:
        box.peer.shard_heartbeat(report)
        box.drain(watch)
        return len(watch.about(report.shard.id)) + len(_stats_events(watch, report.shard.id))

    first = events_after_a_heartbeat()
    expect(events_after_a_heartbeat() - first, "The number of events for a repeated heartbeat").to_be(0)


@requirement(
    "PRO-WAT-013",
    SHOULD,
    "A heartbeat with changed stats yields a resource-stats event whose size is in MiB, at least 1.",
    impact=Impact.STATEFUL,
    needs=EVENTS,
    consequence="Watchers see wrong or out-of-date sizes for the shard.",
)
def test_shard_stats_events(box: Sandbox) -> None:
    watch = box.watch()
    report = box.new_report()
    for turn, (size, mebibytes) in enumerate(((100, 1), (7 * MIB, 7), (0, 1)), start=1):
        keys = TOO_MANY_TO_MERGE + turn
        box.peer.shard_heartbeat(_with_stats(report, approximateSize=size, approximateKeys=keys))

        def announced(keys: int = keys) -> list[metapb.ResourceStats]:
            return [stats for stats in _stats_events(watch, report.shard.id) if stats.approximateKeys == keys]

        stats = watch.first_of(announced, f"a resource-stats event with {keys} keys")
        expect(stats.approximateSize, f"The approximateSize in the event for {size:,} bytes").to_be(mebibytes)
