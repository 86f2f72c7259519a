"""RemoveResources, and what becomes of a destroyed shard."""

from wireproof_conformance.engine import MUST, SHOULD, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import EVENTS, REFUSALS, STATES
from wireproof_conformance.prophet.describe import actions_of, title
from wireproof_conformance.prophet.flow import destroy
from wireproof_conformance.prophet.machines.base import consult
from wireproof_conformance.prophet.machines.destroying import destroying_sequences
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import elected, revised
from wireproof_protos.prophet.calls import ShardReport

_REMOVAL = ("PRO-RES-011",)


def _removed_shard(box: Sandbox) -> ShardReport:
    report = box.running_shard(group=box.new_group())
    box.peer.remove_shards([report.shard.id])
    return report


@requirement(
    "PRO-RES-011",
    MUST,
    "RemoveResources yields a removed event, lists the id as destroyed, and drops it from later init events.",
    impact=Impact.STATEFUL,
    needs=(*EVENTS, *STATES),
    consequence="Stores keep the shard's data, and keep routing to it.",
)
def test_remove(box: Sandbox) -> None:
    watch = box.watch()
    *doomed, spared = (box.running_shard(start, f"{start}z") for start in "abc")
    ids = [report.shard.id for report in doomed]
    box.peer.remove_shards(ids)

    def announced() -> list[int]:
        return [id_ for id_ in ids if any(event.removed for event in watch.about(id_))]

    watch.wait(lambda: announced() == ids)
    expect(announced(), "The shards with a removed event").to_be(ids)
    destroyed, _ = box.peer.check_states([*ids, spared.shard.id])
    expect([id_ for id_ in (*ids, spared.shard.id) if id_ in destroyed], "The shards listed as destroyed").to_be(ids)
    box.expect_known(spared, gone=doomed, after="RemoveResources")


@requirement(
    "PRO-RES-012",
    SHOULD,
    "Removing a destroyed shard again succeeds without an event.",
    impact=Impact.STATEFUL,
    needs=_REMOVAL,
    consequence="A caller that retries after a timeout gets an error, or stores are told twice to erase the keys.",
)
def test_remove_again(box: Sandbox) -> None:
    watch = box.watch()
    shard_id = _removed_shard(box).shard.id
    box.drain(watch)
    before = len(watch.about(shard_id))
    box.peer.remove_shards([shard_id])
    box.drain(watch)
    expect(len(watch.about(shard_id)) - before, "The number of events for a second removal").to_be(0)


@requirement(
    "PRO-RES-013",
    SHOULD,
    "A remove batch with an unknown id fails and removes nothing.",
    impact=Impact.STATEFUL,
    needs=(*_REMOVAL, *REFUSALS),
    consequence="The caller is misled about which shards were removed.",
)
def test_remove_is_atomic(box: Sandbox) -> None:
    first, last = box.running_shard("a", "f"), box.running_shard("m", "z")
    with box.peer.refusing("RemoveResources with an unknown id"):
        box.peer.remove_shards([first.shard.id, box.unknown_id(), last.shard.id])
    box.expect_known(first, last, after="the refused batch")


@requirement(
    "PRO-RES-014",
    MUST,
    "A heartbeat never revives a destroyed shard, whatever its epoch.",
    impact=Impact.STATEFUL,
    needs=(*_REMOVAL, "PRO-DES-005"),
    consequence="Clients are routed to a shard whose other replicas have erased their data.",
)
def test_no_revival(box: Sandbox) -> None:
    finished = box.running_shard()
    destroy(box, finished.shard.id)
    for report in (_removed_shard(box), finished):
        for again in (report, elected(revised(report, version=3, conf_ver=3), 1)):
            box.peer.offer(again)
            box.expect_known(gone=[report], after="its destruction and a heartbeat")
        destroyed, _ = box.peer.check_states([report.shard.id])
        expect(report.shard.id in destroyed, "Whether CheckResourceState still lists the shard as destroyed").to_be(
            True
        )
    consult(box, destroying_sequences)


@requirement(
    "PRO-RES-015",
    SHOULD,
    "A non-stale heartbeat for a removed shard is acknowledged and triggers a destroyDirectly push.",
    impact=Impact.STATEFUL,
    needs=_REMOVAL,
    consequence="A store that missed the event keeps the data until its next state check.",
)
def test_straggler_is_told(box: Sandbox) -> None:
    report = _removed_shard(box)
    answer = box.peer.offer(report)
    expect(title(answer) if answer else "no reply", "The reply to its heartbeat").to(
        answer and not answer.error, "an acknowledgement"
    )
    told = [
        action for command in box.commands_after(report, box.session.event_patience) for action in actions_of(command)
    ]
    expect(told, "The commands for the removed shard").to("destroyDirectly" in told, "destroyDirectly")
