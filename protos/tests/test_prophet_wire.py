import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyroaring import BitMap

from wireproof_protos.errors import InputError
from wireproof_protos.pb import prophet_meta as meta
from wireproof_protos.pb import prophet_metapb as metapb
from wireproof_protos.prophet.adapters import JSON, PROTOBUF, MetadataError
from wireproof_protos.prophet.bitmaps import BitmapError, decode_ids, encode_ids
from wireproof_protos.prophet.framing import MAX_BODY_BYTES, FrameDecoder, FrameError, frame
from wireproof_protos.prophet.group_keys import encode_group_key, group_of
from wireproof_protos.prophet.settings import load_settings

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

ONE_TWO_THREE = bytes.fromhex("0100000000000000 00000000 3a300000 01000000 00000200 10000000 010002000300")
SHARD = meta.Shard(
    id=2**64 - 1,
    group=7,
    start=b"\x00\xff",
    end=b"z",
    epoch={"confVer": 3, "version": 2},
    state=metapb.Destroying,
    replicas=[{"id": 5, "containerID": 1, "role": metapb.Learner, "initialMember": True}],
    unique="é",
    ruleGroups=["a"],
    data=b"\x80",
    labels=[{"key": "k", "value": "v"}],
)
STORE = meta.Store(id=1, clientAddr="c", raftAddr="r", startTime=-1, lastHeartbeatTime=2**62, physicallyDestroyed=True)


@seeded
@given(st.lists(st.binary(min_size=1, max_size=40)), st.integers(1, 50))
def test_frames_survive_any_segmentation(bodies, size):
    stream, decoder = b"".join(map(frame, bodies)), FrameDecoder()

    read = [body for at in range(0, len(stream), size) for body in decoder.feed(stream[at : at + size])]

    assert (read, decoder.buffered) == (bodies, 0)


def test_the_largest_frame_is_read():
    assert [len(body) for body in FrameDecoder().feed(frame(bytes(MAX_BODY_BYTES)))] == [MAX_BODY_BYTES]


@pytest.mark.parametrize("length", [0, MAX_BODY_BYTES + 1])
def test_a_bad_length_is_refused_at_once_and_after_the_good_frames(length):
    bodies = FrameDecoder().feed(frame(b"good") + length.to_bytes(4, "big"))

    assert next(bodies) == b"good"
    with pytest.raises(FrameError):
        next(bodies)
    with pytest.raises(FrameError):
        frame(bytes(length))


def test_bitmaps_have_the_portable_layout():
    assert (encode_ids([]), encode_ids([3, 1, 2])) == (bytes(8), ONE_TWO_THREE)


@seeded
@given(st.sets(st.integers(0, 2**64 - 1)))
def test_bitmaps_round_trip(ids):
    assert set(decode_ids(encode_ids(ids), strict=True)) == ids


@pytest.mark.parametrize(("data", "ids"), [(b"", []), (BitMap([1, 70_000]).serialize(), [1, 70_000])])
def test_only_the_lenient_reader_takes_what_go_also_takes(data, ids):
    assert list(decode_ids(data)) == ids
    with pytest.raises(BitmapError):
        decode_ids(data, strict=True)


@pytest.mark.parametrize("data", [b"\x01", b"\xff" * 40, ONE_TWO_THREE[:-1], ONE_TWO_THREE[12:-1]])
def test_a_malformed_bitmap_is_an_error(data):
    with pytest.raises(BitmapError):
        decode_ids(data)


def test_a_bitmap_whose_values_are_out_of_order_is_an_error():
    with pytest.raises(BitmapError):
        decode_ids(ONE_TWO_THREE[:-6] + bytes.fromhex("030002000100"))


@pytest.mark.parametrize("adapter", [PROTOBUF, JSON], ids=lambda adapter: adapter.name)
def test_metadata_round_trips(adapter):
    assert adapter.decode_shard(adapter.encode_shard(SHARD)) == SHARD
    assert adapter.decode_store(adapter.encode_store(STORE)) == STORE


def test_json_has_upstreams_keys_and_takes_its_nulls():
    assert {"peers", "rule-groups"} <= json.loads(JSON.encode_shard(SHARD)).keys()
    assert json.loads(JSON.encode_store(STORE))["addr"] == "c"
    assert JSON.decode_shard(b'{"id":1,"version":9,"peers":null,"start":"YQ==","end":null}') == meta.Shard(
        id=1, start=b"a"
    )


@pytest.mark.parametrize(
    "data",
    [b"", b"[]", b"\xff", b'{"id":-1}', b'{"id":true}', b'{"start":"!"}', b'{"start":1}', b'{"peers":{}}', b"[" * 9999],
    ids=lambda data: repr(data[:16]),
)
def test_bad_json_is_an_error(data):
    with pytest.raises(MetadataError):
        JSON.decode_shard(data)


def test_json_is_not_protobuf():
    with pytest.raises(MetadataError):
        PROTOBUF.decode_shard(JSON.encode_shard(SHARD))


def test_a_group_key_has_one_part_for_each_rule_of_its_group():
    rules = [
        metapb.ScheduleGroupRule(id=9, groupID=128, groupByLabel="k"),
        metapb.ScheduleGroupRule(id=2, groupID=128, groupByLabel="absent"),
        metapb.ScheduleGroupRule(id=1, groupID=0, groupByLabel="k"),
    ]

    key = encode_group_key(128, rules, SHARD.labels)

    assert key == bytes(7) + b"\x80\0\0v"
    assert (group_of(key), group_of(b"")) == (128, 0)
    with pytest.raises(ValueError, match="at least 8"):
        group_of(b"short")


def test_settings_take_units(tmp_path):
    (path := tmp_path / "s.yaml").write_text("max_down_time: 2m0s\nmerge_time: 500 MS\ndisconnect_time: 3\n")

    read = load_settings(path)

    assert (read.max_down_time, read.merge_time, read.disconnect_time, read.replicas) == (120, 0.5, 3, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("replica: 3", "s.yaml:1: replica: unknown key. Did you mean replicas?"),
        ("replicas: 3\nmax_down_time: 5 weeks", "s.yaml:2: max_down_time: '5 weeks' is not a time"),
        ("merge_time: .nan", "merge_time"),
        ("replicas: 0", "greater than or equal to 1"),
    ],
)
def test_bad_settings_name_the_line_and_key(tmp_path, text, message):
    (path := tmp_path / "s.yaml").write_text(text)

    with pytest.raises(InputError) as raised:
        load_settings(path)

    assert message in str(raised.value)
