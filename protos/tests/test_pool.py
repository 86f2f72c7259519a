import importlib
import math
import pkgutil

import pytest
from google.protobuf import descriptor_pool, struct_pb2
from hypothesis import given, settings
from hypothesis import strategies as st

from wireproof_protos import pb
from wireproof_protos.pb import go_plugin, prophet_rpcpb
from wireproof_protos.wellknown import Struct, from_struct, to_struct


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(pb.__path__)])
def test_nothing_is_registered_in_the_default_pool(name):
    file = importlib.import_module(f"wireproof_protos.pb.{name}").DESCRIPTOR

    with pytest.raises(KeyError):
        descriptor_pool.Default().FindMessageTypeByName(next(iter(file.message_types_by_name.values())).full_name)


def test_nested_messages_and_enums_are_reachable_as_the_stubs_say():
    assert go_plugin.ConnInfo(knock=go_plugin.ConnInfo.Knock(ack=True)).SerializeToString() == b"\x22\x02\x10\x01"
    assert go_plugin.StdioData.Channel.Name(go_plugin.StdioData.STDERR) == "STDERR"


def test_a_group_key_need_not_be_utf8():
    encoded = prophet_rpcpb.ResourceHeartbeatReq(groupKey=b"\x80").SerializeToString()

    assert prophet_rpcpb.ResourceHeartbeatReq.FromString(encoded).groupKey == b"\x80"


scalars = st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(allow_nan=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


@settings(derandomize=True, database=None, deadline=None)
@given(st.dictionaries(st.text(), values, max_size=3))
def test_plain_data_survives_a_trip_through_the_public_struct(data):
    public = struct_pb2.Struct.FromString(to_struct(data).SerializeToString())

    assert from_struct(Struct.FromString(public.SerializeToString())) == data


def test_a_value_with_no_kind_reads_as_nan():
    struct = Struct()
    struct.fields["unset"].Clear()

    assert math.isnan(from_struct(struct)["unset"])
