"""Whatever bytes come, a parser returns a value or raises its own error, and memory and time stay bounded."""

import contextlib
import itertools
import json
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyroaring import BitMap, BitMap64

from protos.tests.test_prophet_wire import SHARD, STORE, seeded
from wireproof_protos.address import Address
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_rpcpb as rpc
from wireproof_protos.prophet import connection as connection_module
from wireproof_protos.prophet import intake
from wireproof_protos.prophet.adapters import JSON, MAX_VALUES, PROTOBUF, MetadataError
from wireproof_protos.prophet.bitmaps import BitmapError, decode_ids, encode_ids
from wireproof_protos.prophet.calls import MAX_LISTED, Snapshot
from wireproof_protos.prophet.connection import Connection, Disconnected
from wireproof_protos.prophet.framing import FrameDecoder, FrameError, frame

PATIENCE = 60
EVENT = frame(rpc.Response(type=rpc.TypeEventNotify).SerializeToString())


@st.composite
def damaged(draw, *samples):
    data = bytearray(draw(st.sampled_from(samples)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.sampled_from([0, 1, 1, 1, 4]))] = draw(st.binary(max_size=2))
    return bytes(data)


def with_runs(ids):
    ids.run_optimize()
    return ids.serialize()


@seeded
@given(damaged(frame(b"first") + frame(b"second") + frame(b"third")), st.integers(1, 9))
def test_frames_are_read_from_the_start_of_the_stream_up_to_a_bad_length(stream, size):
    decoder, read = FrameDecoder(), b""
    with contextlib.suppress(FrameError):
        for at in range(0, len(stream), size):
            for body in decoder.feed(stream[at : at + size]):
                read += frame(body)
        assert len(read) + decoder.buffered == len(stream)
    assert stream.startswith(read)


@seeded
@given(damaged(encode_ids([1, 9, 2**40]), with_runs(BitMap64(range(5, 70_000))), with_runs(BitMap(range(9, 99)))))
def test_a_damaged_bitmap_is_an_error_or_a_sound_set(data):
    with contextlib.suppress(BitmapError):
        ids = decode_ids(data)
        first = list(itertools.islice(ids, 100))
        assert first == sorted(set(first))
        assert decode_ids(encode_ids(ids), strict=True) == ids


def require_error_or_round_trip(adapter, data):
    for decode, encode in ((adapter.decode_shard, adapter.encode_shard), (adapter.decode_store, adapter.encode_store)):
        try:
            decoded = decode(data)
        except MetadataError as error:
            assert str(error).encode()  # noqa: PT017
        else:
            assert decode(encode(decoded)) == decoded


@pytest.mark.parametrize("adapter", [PROTOBUF, JSON], ids=lambda adapter: adapter.name)
@seeded
@given(data=st.data())
def test_damaged_metadata_is_an_error_or_round_trips(adapter, data):
    require_error_or_round_trip(adapter, data.draw(damaged(adapter.encode_shard(SHARD), adapter.encode_store(STORE))))


KEYS = st.sampled_from([*json.loads(JSON.encode_shard(SHARD)), *json.loads(JSON.encode_store(STORE)), "role", "key"])
SCALARS = st.sampled_from([None, True, -1, 7, 2**31, 2**64, 10**400, 0.5, float("nan"), "", "YQ==", "é", "\ud800"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2))


@seeded
@given(KEYS, VALUES)
def test_json_of_any_shape_is_an_error_or_round_trips(key, value):
    require_error_or_round_trip(JSON, json.dumps({key: value}).encode())


@seeded
@given(damaged(rpc.Response(askBatchSplit={"splitIDs": [{"newReplicaIDs": [1, 300]}] * 3}).SerializeToString()))
def test_any_bytes_can_be_counted(data):
    assert intake.count_values(data, rpc.Response, 1000) <= len(data)


def test_values_are_counted_at_every_depth_and_opaque_bytes_once():
    pieces = [{"newID": 1, "newReplicaIDs": [1, 300, 2**60]}] * 10
    body = rpc.Response(askBatchSplit={"splitIDs": pieces}, error=b"\x0a\x00" * 50).SerializeToString()

    assert intake.count_values(body, rpc.Response, 1000) == 2 + 10 * 6
    assert intake.count_values(body, rpc.Response, 5) == 6


@pytest.mark.parametrize("adapter", [PROTOBUF, JSON], ids=lambda adapter: adapter.name)
def test_metadata_may_be_large_but_not_hold_countless_values(adapter):
    assert adapter.decode_shard(adapter.encode_shard(large := meta.Shard(data=b"," * 2**20))) == large
    with pytest.raises(MetadataError, match="more than the limit"):
        adapter.decode_shard(adapter.encode_shard(meta.Shard(replicas=[{}] * 2 * MAX_VALUES)))


def test_an_init_event_of_countless_empty_entries_is_not_decoded():
    with pytest.raises(MetadataError, match="more than a frame has room for"):
        Snapshot.of(rpc.InitEventData(containers=[b""] * (MAX_LISTED + 1)), PROTOBUF)


@contextlib.contextmanager
def connected_to(serve, timeout=PATIENCE):
    def accept():
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            serve(client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        with Connection(Address(*listener.getsockname()), timeout) as connection:
            yield connection


def flood(client):
    while True:
        client.sendall(EVENT * 100)


def test_messages_that_nobody_takes_end_the_connection(monkeypatch):
    monkeypatch.setattr(intake, "MAX_HELD_BYTES", 1 << 20)
    with connected_to(flood) as connection, pytest.raises(Disconnected, match="more than can be kept in 1 MiB"):
        connection.wait(lambda: False, PATIENCE)


def test_messages_that_are_taken_never_do(monkeypatch):
    def one_for_each_byte(client):
        while client.recv(1):
            client.sendall(EVENT)

    monkeypatch.setattr(intake, "MAX_HELD_BYTES", 1 << 14)
    with connected_to(one_for_each_byte) as connection:
        for _ in range(50):
            connection.write(b"!")
            assert connection.wait(lambda: connection.events, PATIENCE)
            connection.events.clear()


def test_a_server_that_reads_in_sips_cannot_hold_a_write_for_ever(monkeypatch):
    def sip(client):
        while client.recv(1 << 16):
            threading.Event().wait(0.01)

    monkeypatch.setattr(connection_module, "SLOWEST_BYTES_PER_SECOND", 1 << 30)
    with connected_to(sip, timeout=1) as connection, pytest.raises(Disconnected, match="next to nothing"):
        connection.write(bytes(1 << 26))
