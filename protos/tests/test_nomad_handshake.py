import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wireproof_protos.address import Address
from wireproof_protos.nomad.handshake import Handshake, Part
from wireproof_protos.nomad.versions import negotiate, parse_version


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("1|2|unix|/tmp/plugin1|grpc|\n", "unix:/tmp/plugin1"),
        (" 1|2|tcp|127.0.0.1:10000|grpc|short|true \r\n", "127.0.0.1:10000"),
        ("1|2|tcp|:10000|grpc", "127.0.0.1:10000"),
        ("1|2|tcp|[::1]:10000|grpc", "[::1]:10000"),
        ("1|2|unix|/tmp/a b?|grpc", "unix:/tmp/a%20b%3F"),
        ("1|2|unix|@name|grpc", "unix-abstract:name"),
        (os.fsdecode(b"1|2|unix|@\xc2|grpc"), "unix-abstract:%C2"),
    ],
)
def test_lines_that_the_host_takes(line, target):
    handshake = Handshake.parse(line)

    assert handshake.faults == []
    assert handshake.address.grpc_target == target


@pytest.mark.parametrize(
    ("line", "faults"),
    [
        ("", [Part.LINE]),
        ("starting|a|b|c", [Part.LINE]),
        ("1|2|unix", [Part.LINE]),
        ("2|1|unix|/s|grpc", [Part.CORE_VERSION, Part.APP_VERSION]),
        ("1|2|udp|127.0.0.1:1|grpc", [Part.ADDRESS]),
        ("1|2|unix|unix:///s|grpc", [Part.ADDRESS]),
        ("1|2|tcp|10000|grpc", [Part.ADDRESS]),
        ("1|2|unix|/s", [Part.PROTOCOL]),
        ("1|2|unix|/s|netrpc", [Part.PROTOCOL]),
        ("1|2|unix|/s|grpc|" + "x" * 51, [Part.CERTIFICATE]),
    ],
)
def test_lines_that_it_does_not(line, faults):
    assert Handshake.parse(line).faults == faults


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from([b"unix|", b"unix|@", b"tcp|", b""]), st.binary(max_size=12), st.sampled_from([b"", b":80"]))
def test_any_bytes_give_a_fault_or_an_address_that_can_be_dialled(network, place, port):
    handshake = Handshake.parse(os.fsdecode(b"1|2|" + network + place + port + b"|grpc"))

    assert handshake.faults or handshake.address.grpc_target.isascii()


def test_the_line_of_a_plugin():
    assert str(Handshake.announcing(Address(path="/s"))) == "1|2|unix|/s|grpc"
    assert str(Handshake.announcing(Address("::1", 7))) == "1|2|tcp|[::1]:7|grpc"


@pytest.mark.parametrize("text", ["v1", "01.2.3.4-rc1+b", "1.0.0rc1", "1.0~a", str(2**63 - 1)])
def test_versions(text):
    assert parse_version(text)


@pytest.mark.parametrize(
    "text", ["", "banana", "1.0 ", "1.0\n", "1..2", "V1", "1+", "١", str(2**63), "9" * 5000], ids=len
)
def test_what_is_no_version(text):
    assert parse_version(text) is None


@pytest.mark.parametrize(
    ("offered", "sent"),
    [
        (["v0.1.0"], "v0.1.0"),
        (["9.0.0", "0.1"], "0.1"),
        (["0.1.0+x"], "0.1.0+x"),
        (["v0.2.0"], None),
        (["v0.1.0-beta"], None),
    ],
)
def test_the_match_is_sent_in_the_spelling_of_the_plugin(offered, sent):
    assert negotiate(offered) == sent


def test_the_highest_common_version_wins():
    assert negotiate(["0.1", "0.10", "0.2", "0.10-rc1"], ["v0.1.0", "v0.2.0", "v0.10.0-rc1", "v0.10.0"]) == "0.10"
