"""`wireproof snapshot` against servers that misbehave, and against one that lists shards as the real one does."""

import time

import pytest

from conformance.tests.prophet_servers import PATIENCE, bodies, listening
from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet import intake
from wireproof_protos.prophet.framing import frame
from wireproof_simulator.sections import MAX_MACHINES
from wireproof_simulator.worlds.prophet.capture import capture


def framed(**fields):
    return frame(rpc.Response(**fields).SerializeToString())


def listing(stores=1, states=(metapb.Running,)):
    shards = [meta.Shard(id=id_, state=state, replicas=[{"containerID": 1}]) for id_, state in enumerate(states, 1)]
    init = {
        "resources": [shard.SerializeToString() for shard in shards],
        "leaders": [0] * len(shards),
        "containers": [meta.Store(id=id_ + 1).SerializeToString() for id_ in range(stores)],
    }
    return framed(type=rpc.TypeEventNotify, event={"type": 2, "initEvent": init})


def answering(first, pause=0.0):
    def handle(client):
        for asked in map(rpc.Request.FromString, bodies(client)):
            watches = asked.type == rpc.TypeCreateWatcherReq
            time.sleep(0 if watches else pause)
            client.sendall(first if watches else framed(id=asked.id, type=asked.type + 1))

    return handle


def endless(client):
    while True:
        client.sendall(framed(type=rpc.TypeResourceHeartbeatRsp, resourceHeartbeat={"resourceID": 1}) * 1000)


def dripping(client):
    for byte in listing(stores=1000):
        client.sendall(bytes([byte]))
        time.sleep(0.1)


@pytest.mark.parametrize(
    ("handle", "timeout", "message"),
    [
        (endless, PATIENCE, "more than can be kept"),
        (dripping, 0.5, "no answer to CreateWatcher"),
        (answering(listing(stores=1000), pause=0.1), 1, "within 1 s"),
        (answering(listing(stores=MAX_MACHINES + 1)), PATIENCE, "a scenario at most 10,000"),
        (answering(b"\xff" * 64), PATIENCE, "a frame of 4,294,967,295 bytes"),
        (answering(framed(event={"initEvent": {"containers": [b"\xff"]}})), PATIENCE, "not a protobuf"),
        (answering(framed(error=b"\x1b[2J" * 100_000)), PATIENCE, r"was refused: '\\x1b"),
    ],
    ids=["endless", "dripping", "slow", "huge", "garbage", "bad metadata", "long error"],
)
def test_a_broken_server_gets_one_short_message(handle, timeout, message, monkeypatch):
    monkeypatch.setattr(intake, "MAX_HELD_BYTES", 8 << 20)
    with listening(handle) as address, pytest.raises(InputError, match=message) as raised:
        capture(address, timeout)

    assert len(str(raised.value)) < 1000


def test_a_created_shard_that_still_says_creating_is_kept():
    with listening(answering(listing(states=(metapb.Creating, metapb.Destroying, metapb.Running)))) as address:
        taken, _ = capture(address, PATIENCE)

    assert [shard.id for shard in taken.shards] == [1, 3]
