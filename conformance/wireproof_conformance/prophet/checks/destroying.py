"""The destroying flow and CheckResourceState. ReportDestroyed is sent only for a record that has been seen."""

import itertools

from pyroaring import BitMap64

from wireproof_conformance.engine import MUST, SHOULD, Failed, Impact, expect, requirement
from wireproof_conformance.prophet.checks.foundations import EVENTS, IDS, RECORDS, SHARDS, STATES
from wireproof_conformance.prophet.flow import SPLIT_INDEX, begin_destroying, destroy
from wireproof_conformance.prophet.machines.base import consult
from wireproof_conformance.prophet.machines.destroying import destroying_sequences
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import expect_alike, record_facts, revised, state_name
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.bitmaps import BitmapError, decode_ids, encode_ids
from wireproof_protos.prophet.calls import request

_DATA_LOSS = "After a split, stores erase the parent shard's keys, which by then belong to the new shards."
_FINISHED = ("PRO-DES-005",)


def _expect_state(state: int, expected: str, after: str) -> None:
    expect(state_name(state), f"The state in the reply to {after}").to_be(expected)


def _listed(box: Sandbox, shard_id: int) -> list[str]:
    bitmaps = zip(("destroyed", "destroying"), box.peer.check_states([shard_id]), strict=True)
    return [name for name, ids in bitmaps if shard_id in ids]


@requirement(
    "PRO-DES-001",
    MUST,
    "GetDestroying for a shard without a destroying record succeeds, and leaves status absent.",
    needs=("PRO-FRM-001",),
    consequence="After a split, the parent's leader calls CreateDestroying only if status is absent. "
    "Otherwise stores keep the parent for ever.",
)
def test_no_record(box: Sandbox) -> None:
    expect(box.peer.get_destroying(box.unknown_id()), "The status of a shard without a record").to_be(None)


@requirement(
    "PRO-DES-009",
    MUST,
    "CheckResourceState accepts 64-bit roaring bitmaps, the empty set and ids above 2^32 included, and answers in "
    "that format.",
    needs=("PRO-FRM-001",),
    consequence="A store makes this call before it starts, and panics on a bitmap that it cannot read. "
    "It also reads the 32-bit form, which loses ids above 2^32.",
)
def test_bitmaps(box: Sandbox) -> None:
    high = box.unknown_id()
    dense = BitMap64(range(high, high + 70_000))
    runs = dense.copy()
    runs.run_optimize()
    for ids in (BitMap64(), BitMap64([high, high + (1 << 32), 2**64 - 1]), BitMap64([2**32 - 1, 2**32]), dense, runs):
        reply = box.peer.call(request("CheckResourceState", ids=encode_ids(ids))).checkResourceState
        for name, data in (("destroyed", reply.destroyed), ("destroying", reply.destroying)):
            try:
                # Go's reader takes no bytes at all for the empty set.
                decode_ids(data, strict=bool(data))
            except BitmapError as error:
                raise Failed(f"The bitmap {name}", expected="the portable 64-bit layout", received=str(error)) from None
    if box.run.disposable and all(map(box.has, ("AllocID", "PutContainer", "ResourceHeartbeat"))):
        # Empty answers would hide ids cut to 32 bits. Two shards show whether a high id is treated like a low one.
        low = box.running_shard("a", "b", state=metapb.Destroying).shard.id
        high = box.running_shard("c", "d", state=metapb.Destroying, id=(1 << 40) + box.new_id()).shard.id
        _, destroying = box.peer.check_states([low, high])
        expect(high in destroying, f"Whether Destroying shard {high} is listed, like {low}").to_be(low in destroying)


@requirement(
    "PRO-DES-002",
    MUST,
    "After CreateDestroying, GetDestroying returns its index, removeData, state Destroying and every replica as false.",
    impact=Impact.STATEFUL,
    needs=IDS,
    consequence="Replicas delete themselves once they have applied the record's index.",
)
def test_create(box: Sandbox) -> None:
    for index, remove_data in ((41, False), (2**40, True)):
        shard_id, *replicas = box.new_ids(4)
        _expect_state(
            box.peer.create_destroying(shard_id, index, replicas, remove_data), "Destroying", "CreateDestroying"
        )
        expected = metapb.DestroyingStatus(
            index=index, replicas=dict.fromkeys(replicas, False), state=metapb.Destroying, removeData=remove_data
        )
        expect_alike(record_facts(box.peer.get_destroying(shard_id)), record_facts(expected), "The record")
    consult(box, destroying_sequences)


@requirement(
    "PRO-DES-003",
    SHOULD,
    "A second CreateDestroying succeeds and leaves the record as it was.",
    impact=Impact.STATEFUL,
    needs=RECORDS,
    consequence="A repeated request wipes out the reports of replicas that are already gone, so the record never "
    "finishes.",
)
def test_first_writer_wins(box: Sandbox) -> None:
    shard_id, *replicas = box.new_ids(4)
    before = begin_destroying(box, shard_id, replicas)
    _expect_state(
        box.peer.create_destroying(shard_id, 99, replicas[:1], True), "Destroying", "a second CreateDestroying"
    )
    expect_alike(
        record_facts(box.peer.get_destroying(shard_id)),
        record_facts(before),
        "The destroying record after a second CreateDestroying",
    )
    consult(box, destroying_sequences)


@requirement(
    "PRO-DES-004",
    SHOULD,
    "A destroying record stays Destroying until every listed replica has sent ReportDestroyed. "
    "Repeated or unlisted ids do not count.",
    impact=Impact.STATEFUL,
    needs=RECORDS,
    consequence="The shard counts as destroyed while a replica of it still runs.",
)
def test_every_replica_must_report(box: Sandbox) -> None:
    shard_id, stranger, *replicas = box.new_ids(5)
    begin_destroying(box, shard_id, replicas)
    for replica in (replicas[0], replicas[0], stranger, replicas[1], replicas[1], stranger):
        _expect_state(
            box.peer.report_destroyed(shard_id, replica), "Destroying", f"a report, with {replicas[2]} outstanding"
        )
    record = box.peer.get_destroying(shard_id)
    expect(record and dict(record.replicas), "The record's replicas").to_be(
        {id_: id_ != replicas[2] for id_ in replicas}
    )
    consult(box, destroying_sequences)


@requirement(
    "PRO-DES-005",
    MUST,
    "The last replica's ReportDestroyed is answered with Destroyed, and CheckResourceState then lists the shard as "
    "destroyed.",
    impact=Impact.STATEFUL,
    needs=(*RECORDS, *STATES),
    consequence="A replica that was away never learns that its shard is gone.",
)
def test_last_report(box: Sandbox) -> None:
    shard_id = box.new_id()
    _expect_state(destroy(box, shard_id), "Destroyed", "the last report")
    expect(_listed(box, shard_id), "The bitmaps that list the shard").to_be(["destroyed"])
    consult(box, destroying_sequences)


@requirement(
    "PRO-DES-006",
    SHOULD,
    "CreateDestroying and ReportDestroyed for a destroyed shard succeed with state Destroyed.",
    impact=Impact.STATEFUL,
    needs=_FINISHED,
    consequence="A replica whose report was answered too late retries until its store's next state check.",
)
def test_after_the_end(box: Sandbox) -> None:
    shard_id, replica = box.new_ids(2)
    destroy(box, shard_id, [replica])
    _expect_state(
        box.peer.create_destroying(shard_id, 99, [replica]), "Destroyed", "CreateDestroying for a destroyed shard"
    )
    _expect_state(box.peer.report_destroyed(shard_id, replica), "Destroyed", "ReportDestroyed for a destroyed shard")
    consult(box, destroying_sequences)


@requirement(
    "PRO-DES-007",
    SHOULD,
    "A finished destroying record stays readable with state Destroyed, its index, and no replicas.",
    impact=Impact.STATEFUL,
    needs=_FINISHED,
    consequence="A replica that calls GetDestroying late cannot see that the shard has been destroyed.",
)
def test_finished_record(box: Sandbox) -> None:
    shard_id = box.new_id()
    destroy(box, shard_id)
    expected = metapb.DestroyingStatus(index=SPLIT_INDEX, state=metapb.Destroyed)
    expect_alike(record_facts(box.peer.get_destroying(shard_id)), record_facts(expected), "The finished record")


@requirement(
    "PRO-DES-008",
    MUST,
    "CreateDestroying and ReportDestroyed cause no removed event, and no destroyDirectly before the last replica has "
    "reported.",
    impact=Impact.STATEFUL,
    needs=(*_FINISHED, *EVENTS),
    consequence=_DATA_LOSS,
)
def test_flow_erases_nothing(box: Sandbox) -> None:
    watch = box.watch()
    parent = revised(box.running_shard(), version=2, state=metapb.Destroying)
    shard_id, replicas = parent.shard.id, [replica.id for replica in parent.shard.replicas]

    def expect_no_order(when: str) -> None:
        told = any(command.destroyDirectly for command in box.commands_after(parent, 0.5))
        expect(told, f"Whether destroyDirectly was sent {when}").to_be(False)

    expect_no_order("for a Destroying shard without a record")
    begin_destroying(box, shard_id, replicas)
    for replica in replicas[:-1]:
        box.peer.report_destroyed(shard_id, replica)
    expect_no_order("while a replica has not reported")
    box.peer.report_destroyed(shard_id, replicas[-1])
    box.drain(watch)
    expect(any(event.removed for event in watch.about(shard_id)), "Whether the shard was announced as removed").to_be(
        False
    )


@requirement(
    "PRO-DES-012",
    SHOULD,
    "CheckResourceState lists a shard whose heartbeat says Destroying as destroying, and not as destroyed.",
    impact=Impact.STATEFUL,
    needs=(*SHARDS, *STATES),
    consequence="A replica that missed the split can learn of it only from its leader.",
)
def test_destroying_is_listed(box: Sandbox) -> None:
    report = revised(box.running_shard(), version=2, state=metapb.Destroying)
    box.peer.shard_heartbeat(report)
    expect(_listed(box, report.shard.id), "The bitmaps that list a Destroying shard").to_be(["destroying"])
    consult(box, destroying_sequences)


@requirement(
    "PRO-DES-011",
    SHOULD,
    "The bitmaps in the reply to CheckResourceState hold only ids that were asked about.",
    impact=Impact.STATEFUL,
    needs=(*_FINISHED, "PRO-DES-012"),
    consequence="The reply grows with the cluster's history, and names shards that the store did not ask about.",
)
def test_only_what_was_asked(box: Sandbox) -> None:
    destroyed = box.new_ids(2)
    for shard_id in destroyed:
        destroy(box, shard_id)
    destroying = [box.running_shard(*span, state=metapb.Destroying).shard.id for span in ("ab", "cd")]
    for asked in ([destroyed[0], destroying[0]], []):
        for name, ids in zip(("destroyed", "destroying"), box.peer.check_states(asked), strict=True):
            unasked = list(itertools.islice(ids - BitMap64(asked), 10))
            expect(unasked, f"Ids in the bitmap {name} that were not asked about").to_be([])


@requirement(
    "PRO-DES-013",
    MUST,
    "A shard that was destroyed through CreateDestroying with removeData false is never sent destroyDirectly.",
    impact=Impact.STATEFUL,
    needs=(*_FINISHED, *SHARDS),
    consequence=_DATA_LOSS,
)
def test_finished_parent_keeps_its_data(box: Sandbox) -> None:
    parent = revised(box.running_shard(), version=2, state=metapb.Destroying)
    box.peer.shard_heartbeat(parent)
    destroy(box, parent.shard.id, [replica.id for replica in parent.shard.replicas])
    # The leader's last heartbeat can cross the last report.
    told = any(command.destroyDirectly for command in box.commands_after(parent, 1.0))
    expect(told, "Whether destroyDirectly was sent for the parent of a split, after its last report").to_be(False)
