"""Expressions and schemas. Nomad 1.11.3 takes the valid literals and types here, and refuses the invalid ones."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wireproof_protos.nomad import specs
from wireproof_protos.nomad.audit import Rule, audit
from wireproof_protos.nomad.config import pack, wire_form
from wireproof_protos.nomad.hcl.evaluate import evaluate_literal
from wireproof_protos.nomad.hcl.type_expressions import parse_type
from wireproof_protos.nomad.hcl.values import Invalid, Undecided
from wireproof_protos.nomad.schema import read_schema
from wireproof_protos.nomad.specs import attr, default, literal, object_


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("max(1,2)+1", 3),
        ("2*3-1", 5),
        ("1.e3", 1000),
        ("0.30", "0.3"),
        ("1==true", False),
        ('"1"+2', 3),
        ('"${1}"', 1),
        ('"${"a"}${true}"', "atrue"),
        (r'"a\u00e9"', "aé"),
        ("{\n a = 1\n b = [1,\n2]\n}", {"a": 1, "b": [1, 2]}),
        ("{null=1}", {"null": 1}),
        ("/* c */ 1", 1),
        ('[1,2]["1"]', 2),
        ("true?1:2", 1),
    ],
)
def test_literals(source, value):
    assert wire_form(evaluate_literal(source)) == value


UNQUOTED = ["127.0.0.1", "v1.2", "1.2.3", "done.", "“a”"]


@pytest.mark.parametrize(
    "source",
    [
        *UNQUOTED,
        *("", "hello", "5m", "+1", ".5", "0x10", "'a'", r'"a\qb"', '"a\nb"', '"${nope}"', "[1 2]", "{a=1 b=2}"),
        *("{a =\n1}", "{(null)=1}", '"a"+"b"', "[1,2][2]", "{a=1}.b", 'format("%d",1)', "True", "/var/run"),
    ],
)
def test_invalid_literals(source):
    with pytest.raises(Invalid):
        evaluate_literal(source)


@pytest.mark.parametrize(
    "source",
    [
        *("[for n in [1] : n]", "{for k in [] : k => 1}", "<<E\nx\nE\n", '"%{if true}a%{endif}"', "max([1]...)"),
        *(
            "[{a=1}][*].a",
            "1/3",
            "1/0",
            "1e999999999",
            "true ? 1 : nope",
            "jsonencode(1)",
            "(" * 5000 + "1" + ")" * 5000,
        ),
    ],
    ids=lambda source: source[:30],
)
def test_what_is_not_evaluated_is_undecided_and_never_invalid(source):
    with pytest.raises(Undecided):
        evaluate_literal(source)


TYPES = {
    "null": "any",
    " (string) ": "string",
    "set(list(map(bool)))": "set(list(map(bool)))",
    "tuple([string,number,])": "tuple([string, number])",
    'object({a=string,"b":bool})': "object({a = string, b = bool})",
    '"${string}"': "string",
    "[string, number][1]": "number",
    "{a = bool}.a": "bool",
    "1 < 2 ? string : number": "string",
    "tuple(([]))": "tuple([])",
    'object({("a") = any, "b${1}" = bool})': "object({a = any, b1 = bool})",
}
INVALID_TYPES = [
    *("", "int", '"string"', "list", "list()", "tuple(string)", "object({a=optional(string)})", "[]string"),
    *("list[string]", "cty.String", "string[0]", "list(string).x", "string || null", "-1", "!bool", "number + 1"),
    *("list(null)", "list(map[string])", "tuple([null])", "tuple({a = string})", "object([string])", 'object("a")'),
    *("object({(string) = bool})", '"list(${string})"', "[string]", "[string][1]", "string...", "string.", "“string”"),
]


@pytest.mark.parametrize(("source", "read"), TYPES.items())
def test_types(source, read):
    assert str(parse_type(source)) == read


@pytest.mark.parametrize("source", INVALID_TYPES)
def test_invalid_types(source):
    with pytest.raises(Invalid):
        parse_type(source)


TOKENS = [*'()[]{},=:?.+-*/%!<"\\ \n#', "${", "&&", "==", "1", "0.5", "null", "true", '"a"', "max", "list", "object"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=8).map("".join))
def test_any_text_is_a_value_or_invalid_or_undecided(source):
    with contextlib.suppress(Invalid, Undecided):
        assert pack(evaluate_literal(source))
    with contextlib.suppress(Invalid, Undecided):
        assert parse_type(str(parse_type(source))) == parse_type(source)


def broken(item):
    return [(finding.rule, finding.node.path) for finding in audit(read_schema(object_(v=item))) if finding.broken]


@pytest.mark.parametrize(
    ("item", "faults"),
    [
        (specs.array(attr("string")), [(Rule.NAME, "spec.v.0")]),
        (specs.block_list(attr("string")), [(Rule.NAME, "spec.v.nested")]),
        (specs.block_map(object_(x=attr("list(any)")), "name"), [(Rule.NO_ANY_IN_BLOCK_MAP, "spec.v")]),
        (specs.block_map(object_(x=literal("null")), "name"), [(Rule.NO_ANY_IN_BLOCK_MAP, "spec.v")]),
        (specs.block_map(object_(x=default(attr("bool", "x"), literal("null"))), "name"), []),
        (specs.block_list(object_(), min_items=3), []),
        (default(specs.block(object_(x=attr("bool"), y=attr("bool")), "v"), literal("{x = true}")), []),
        (default(specs.block(object_(x=attr("bool")), "v"), literal("{z = true}")), [(Rule.DEFAULT_FITS, "spec.v")]),
        (default(attr("list(string)", "v"), literal('["a", 1]')), [(Rule.DEFAULT_FITS, "spec.v")]),
        (default(attr("bool", "v", required=True), literal("true")), [(Rule.DEFAULT_FITS, "spec.v")]),
        (default(attr("int", "v"), literal("1")), [(Rule.TYPE, "spec.v.primary")]),
        (default(attr("number", "v"), literal("1 / 3")), []),
    ],
)
def test_each_fault_of_a_schema_is_found_once(item, faults):
    assert broken(item) == faults
