"""Configs to bytes. The vectors were captured from Nomad 1.11.3."""

import msgpack
import pytest

from wireproof_protos.nomad.config import ConfigError, encode_config
from wireproof_protos.nomad.hcl.values import Undecided
from wireproof_protos.nomad.schema import read_schema
from wireproof_protos.nomad.specs import (
    array,
    attr,
    block,
    block_attrs,
    block_list,
    block_map,
    block_set,
    default,
    literal,
    object_,
)

STRING, NUMBER, BOOL, ANY = map(attr, ("string", "number", "bool", "any"))
X = object_(x=NUMBER)
BLOCKS = object_(b=block(X), l=block_list(X), s=block_set(X), m=block_map(X, "name"), a=block_attrs("string"))
DEFAULTS = object_(
    d=default(attr("number", "d"), literal("max(1,2)+1")),
    e=default(attr("number", "e"), literal('"str"')),
    g=default(block(object_(x=NUMBER, y=NUMBER), "g"), literal("{x=9}")),
    h=block(object_(x=default(attr("number", "x"), literal("1")))),
    k=literal('[1,"a"]'),
    z=literal("null"),
)

VECTORS = [
    (object_(), {}, "80"),
    (object_(s=STRING), {}, "81a173c0"),
    (
        object_(s=STRING, u=STRING, n=NUMBER, b=BOOL),
        {"s": "hi", "n": 300, "b": True},
        "84a162c3a16ecd012ca173a26869a175c0",
    ),
    (
        object_(s=STRING, t=STRING, n=NUMBER, b=BOOL),
        {"s": 5, "n": "7", "b": "true", "t": True},
        "84a162c3a16e07a173a135a174a474727565",
    ),
    (
        object_(n=attr("list(number)")),
        {"n": [-1, 1.5, 0.1, "18446744073709551616", 4294967296, -200, 2.0]},
        "81a16e97ffcb3ff8000000000000a3302e31b43138343436373434303733373039353531363136cf0000000100000000d1ff3802",
    ),
    (
        object_(l=attr("list(string)"), e=attr("list(string)"), s=attr("set(number)"), z=attr("set(string)")),
        {"l": ["b", "a"], "s": [10, 2, 2], "z": ["b", "a", "B"], "e": []},
        "84a16590a16c92a162a161a17392020aa17a93a142a161a162",
    ),
    (object_(m=attr("list(map(string))")), {"m": {"b": "2", "a": "1"}}, "81a16d9182a161a131a162a132"),
    (object_(t=attr("tuple([string,number])")), {"t": ["a", 1]}, "81a17492a16101"),
    (
        object_(a=ANY, b=ANY, c=ANY, e=ANY, d=attr("list(any)")),
        {"a": "x", "b": [1, "y"], "d": [1, "y"], "e": {"k": 1}},
        "85a161a178a1629201a179a163c0a16492a131a179a1659181a16b01",
    ),
    (
        BLOCKS,
        {
            "b": {"x": 1},
            "l": [{"x": 2}, {"x": 1}],
            "s": [{"x": 2}, {"x": 1}, {"x": 2}],
            "m": {"p": {"x": 1}},
            "a": {"k": 1},
        },
        "85a16181a16ba131a16281a17801a16c9281a1780281a17801a16d81a17081a17801a1739281a1780181a17802",
    ),
    (BLOCKS, {}, "85a161c0a162c0a16c90a16d80a17390"),
    (object_(m=block_map(X, "a", "b")), {"m": {"p": {"q": {"x": 1}}}}, "81a16d81a17081a17181a17801"),
    (
        object_(out=attr("string", "in"), arr=array(attr("number", "p"), literal("true"))),
        {"in": "v", "p": 1},
        "82a36172729201c3a36f7574a176",
    ),
    (DEFAULTS, {}, "86a16403a165a3737472a16781a17809a168c0a16b9201a161a17ac0"),
]


def encode(spec, config):
    return encode_config(read_schema(spec), config)


@pytest.mark.parametrize(("spec", "config", "captured"), VECTORS)
def test_the_bytes_are_those_of_the_real_agent(spec, config, captured):
    assert encode(spec, config).hex() == captured


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ('${upper("a")}', "A"),
        ("$${x}", "${x}"),
        ("e\u0301", "é"),
        ('a\\n"b', 'a\\n"b'),
        ("${1 + 1}", "2"),
        (0.25, "0.25"),
    ],
)
def test_strings_are_templates(given, sent):
    assert msgpack.unpackb(encode(attr("string", "s"), {"s": given})) == sent


@pytest.mark.parametrize(
    ("item", "given", "words"),
    [
        (attr("string", required=True), None, "requires it"),
        (default(attr("string", "v", required=True), literal('"x"')), None, "requires it"),
        (block(X, required=True), [], "requires it"),
        (STRING, "${nope}", "no variables"),
        (STRING, ["a"], "a string is needed"),
        (NUMBER, "many", "not a number"),
        (NUMBER, float("inf"), "no number inf"),
        (BOOL, 1, "true or false"),
        (attr("map(string)"), {"a": "1"}, "list of one"),
        (attr("tuple([bool])"), [True, True], "tuple([bool])"),
        (attr("list(any)"), [1, True], "bool and number"),
        (block(X), [{}, {}], "only one"),
        (block(X), "text", "this is a block"),
        (block(X), {"y": 1}, "v.y: the plugin's schema has no such item"),
        (block_list(X, min_items=2), {}, "at least 2"),
        (block_set(X, max_items=1), [{}, {}], "at most 1"),
        (block_list(object_(x=ANY)), [{"x": 1}, {"x": [1]}], "list and number"),
        (block_map(X, "name"), [{"a": {}}, {"a": {}}], "two blocks"),
        (block_map(X, "name"), {}, "needs a label"),
    ],
)
def test_a_config_that_the_agent_refuses_is_an_error(item, given, words):
    with pytest.raises(ConfigError) as raised:
        encode(object_(v=item), {"v": given})

    assert words in str(raised.value)
    assert not raised.value.panics


@pytest.mark.parametrize(
    ("item", "given"), [(block_attrs("any"), {"a": 1, "b": "x"}), (block_map(object_(x=ANY), "name"), None)]
)
def test_what_crashes_the_agent_is_told_apart(item, given):
    with pytest.raises(ConfigError) as raised:
        encode(object_(v=item), {"v": given})

    assert raised.value.panics


def test_a_default_that_is_not_evaluated_matters_only_if_it_is_used():
    spec = default(attr("number", "n"), literal("1 / 3"))

    assert encode(spec, {"n": 1}) == b"\x01"
    with pytest.raises(Undecided):
        encode(spec, {})
