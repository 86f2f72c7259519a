"""A life as the report page shows it: the main chapters, and any other in which a check saw a failure."""

from collections.abc import Sequence

from wireproof_conformance.composition.life.deletion import waves
from wireproof_conformance.composition.life.record import XR, Chapter, Reconcile, World
from wireproof_reference.crossplane.caller.statuses import Stage
from wireproof_reference.crossplane.objects import text
from wireproof_reports import timeline
from wireproof_reports.timeline import Moment, State, Timeline, Track

MOST_TRACKS = 200


def timeline_of(chapters: Sequence[Chapter], failed_in_deletion: Sequence[str]) -> Timeline:
    shown = [each for each in chapters if each.always_shown or any(record.failed for record in each)]
    shown.sort(key=lambda chapter: chapter.theme.value)
    kinds: dict[str, str] = {}
    for record in (record for chapter in shown for record in chapter):
        kinds |= {key: text(body, "kind") for key, body in record.desired.items() if key != XR and key not in kinds}
    keys, end = list(kinds)[:MOST_TRACKS], shown[0].last.after
    told = [
        timeline.Chapter(title=chapter.title, moments=[_moment(record, keys) for record in chapter])
        for chapter in shown
    ]
    name = text(end.composite, "metadata", "name")
    return Timeline(
        title=f"The life of {end.composite['kind']} {name}",
        tracks=[Track(name=name, detail="the XR"), *(Track(name=key, detail=kinds[key]) for key in keys)],
        chapters=[*told, _deletion(end, keys, failed_in_deletion)],
    )


def _moment(record: Reconcile, keys: Sequence[str]) -> Moment:
    refused, created = {key for key, _ in record.refusals}, record.created

    def state(key: str) -> State:
        if key in refused:
            return State.REFUSED
        if key not in record.after.resources:
            return State.DELETED if key in record.deleted else State.ABSENT
        if key in created:
            return State.CREATED
        ready = key not in record.unready if record.prepared else record.after.resources[key].stage is Stage.READY
        return State.READY if ready else State.WAITING

    own = State.REFUSED if record.failure or XR in refused else State.READY if record.after.ready else State.WAITING
    title = record.occasion + (f": {record.failure}" if record.failure else "")
    return Moment(title=title, states=[own, *map(state, keys)], failed=record.failed)


def _deletion(world: World, keys: Sequence[str], failed: Sequence[str]) -> timeline.Chapter:
    going, stuck = waves({key: each.applied for key, each in world.resources.items()})
    left, moments = set(world.resources), []
    for number, wave in enumerate(going or [set()], 1):
        states = (
            dict.fromkeys(left, State.WAITING)
            | dict.fromkeys(wave, State.DELETED)
            | dict.fromkeys(stuck, State.REFUSED)
        )
        left -= wave
        own = State.DELETED if number == 1 else State.ABSENT
        title = f"in wave {number} when the XR is deleted"
        moments.append(
            Moment(
                title=title,
                states=[own, *(states.get(key, State.ABSENT) for key in keys)],
                failed=list(failed) if number == 1 else [],
            )
        )
    return timeline.Chapter(title="the XR is deleted", moments=moments)
