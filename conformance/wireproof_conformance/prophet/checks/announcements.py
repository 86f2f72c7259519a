"""The repeats of a `create` event. They are scenes so that their waits overlap with those for the scheduler."""

import time
from collections.abc import Generator

from wireproof_conformance.engine import MUST, SHOULD, Impact, Inconclusive, NotRun, expect, requirement
from wireproof_conformance.prophet.checks.foundations import CREATION, EVENTS
from wireproof_conformance.prophet.scheduling.stage import Script, Stage, Wait
from wireproof_conformance.prophet.scheduling.theatre import scene
from wireproof_conformance.prophet.values import changed, expect_alike, revised, shard_facts
from wireproof_conformance.prophet.watch import ShardEvent, Watch
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.events import EventType


def _await_repeat(stage: Stage, watch: Watch, unique: str) -> Generator[Wait, None, list[ShardEvent]]:
    """Returns the repeats that no CreateResources explains: the real server also announces all again after each."""
    interval = stage.settings.announce_interval
    if interval > 120:
        raise NotRun(f"This check would have to wait for an announce_interval of {interval:g} s.", option="--settings")
    last_creation = stage.link.last_creation

    def announced() -> list[ShardEvent]:
        watch.wait(lambda: False, 0)
        return watch.creations(unique)

    def disturbed() -> bool:
        return stage.link.last_creation != last_creation

    # By count and not by time, since an event may be read long after it came.
    yield Wait(min(1.0, interval / 2))
    explained = len(announced())
    yield Wait(2 * interval + 4, lambda: disturbed() or announced()[explained:])
    if disturbed():
        return (yield from _await_repeat(stage, watch, unique))
    return announced()[explained:]


@requirement(
    "PRO-RES-004",
    MUST,
    "The create event is repeated unchanged (every 10 s) until the shard's first heartbeat.",
    impact=Impact.STATEFUL,
    needs=CREATION,
    slow=True,
    consequence="A store that was away for the first event never starts the shard.",
)
@scene
def test_create_is_repeated(stage: Stage) -> Script:
    watch, wanted = stage.watch(EventType.RESOURCE), stage.wanted_shard()
    first = stage.create(watch, wanted)
    repeats = yield from _await_repeat(stage, watch, wanted.unique)
    interval = stage.settings.announce_interval
    expect(len(repeats), "The number of repeats of a create event").to(repeats, f"one every {interval:g} s")
    for event in watch.creations(wanted.unique):
        found, expected = ({"id": each.shard.id} | shard_facts(each.shard) for each in (event, first))
        expect_alike(found, expected, "The shard in a repeated create event")


@requirement(
    "PRO-RES-005",
    SHOULD,
    "The first heartbeat of a created shard is announced as Running and ends the repeats.",
    impact=Impact.STATEFUL,
    needs=("PRO-RES-004", *EVENTS),
    slow=True,
    consequence="Stores keep being told to create a shard that already runs.",
)
@scene
def test_first_heartbeat_ends_the_wait(stage: Stage) -> Script:
    watch = stage.watch(EventType.RESOURCE)
    started, waiting = stage.wanted_shard("a", "f"), stage.wanted_shard("m", "z")
    # A real store still says Creating.
    report = stage.report_of(changed(stage.create(watch, started).shard, state=metapb.Creating))
    stage.create(watch, waiting)
    stage.peer.shard_heartbeat(report)
    stage.await_announcement(watch, revised(report, state=metapb.Running))
    yield Wait(0.5)
    stage.drain(watch)
    before, drained = len(watch.creations(started.unique)), time.monotonic()

    def others_repeated() -> bool:
        watch.wait(lambda: False, 0)
        return watch.creations(waiting.unique)[-1].at > drained

    if not (yield from _await_repeat(stage, watch, waiting.unique)):
        raise Inconclusive("No create event was repeated, not even that of a shard that is still waiting.")
    yield Wait(2 * stage.settings.announce_interval + 4, others_repeated)
    yield Wait(0.5)
    watch.wait(lambda: False, 0)
    expect(
        len(watch.creations(started.unique)) - before, "The number of create events after the first heartbeat"
    ).to_be(0)
