"""The answer to CreateWatcher."""

from wireproof_conformance.engine import MUST, SHOULD, expect, requirement
from wireproof_conformance.prophet.sandbox import Sandbox
from wireproof_conformance.prophet.values import expect_alike
from wireproof_conformance.prophet.watch import Watch
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet.events import ALL_EVENTS, EventType


def _opening(watch: Watch) -> dict[str, object]:
    first = watch.first
    return {"type": first.type, "event.type": first.event.type, "event.seq": first.event.seq}


@requirement(
    "PRO-WAT-001",
    MUST,
    "If CreateWatcher's flag has the init bit, the first response has type 20 and is an init event with seq 0 and "
    "initEvent set.",
    needs=("PRO-FRM-001",),
    consequence="The real client drops the subscription, or panics on the missing payload.",
)
def test_init_event_comes_first(box: Sandbox) -> None:
    for mask in (ALL_EVENTS, EventType.INIT):
        watch = box.watch(mask)
        expected = {"type": rpc.TypeEventNotify, "event.type": EventType.INIT.value, "event.seq": 0}
        expect_alike(_opening(watch), expected, "The first response to CreateWatcher")
        expect(
            watch.first.event.HasField("initEvent"), "Whether the first response to CreateWatcher has initEvent"
        ).to_be(True)


@requirement(
    "PRO-WAT-004",
    SHOULD,
    "If CreateWatcher's flag lacks the init bit, the first response has type 20, event type 0 and seq 0.",
    needs=("PRO-WAT-001",),
    consequence="The real client expects seq to start at 0, and subscribes again if it does not.",
)
def test_without_the_init_bit(box: Sandbox) -> None:
    expected = {"type": rpc.TypeEventNotify, "event.type": 0, "event.seq": 0}
    expect_alike(_opening(box.watch(EventType.CONTAINER)), expected, "The first response to CreateWatcher with flag 8")
