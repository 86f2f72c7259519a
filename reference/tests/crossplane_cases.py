"""Patches with what they should give. The interop tests put the same ones to the real function."""

from dataclasses import dataclass
from typing import Any

from wireproof_protos.crossplane import fatal_result
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import to_struct

FATAL = object()


@dataclass
class Case:
    """The XR holds `value` at spec.in, and `patch` writes to spec.out, where the base holds `existing`."""

    value: Any
    patch: dict
    expected: Any
    existing: Any = None
    differs_because: str = ""


def request_for(case):
    patch = {"type": "FromCompositeFieldPath", "fromFieldPath": "spec.in", "toFieldPath": "spec.out"} | case.patch
    base = {"apiVersion": "example.org/v1", "kind": "Thing", "spec": {"kept": "yes"}}
    if case.existing is not None:
        base["spec"]["out"] = case.existing
    composite = {"apiVersion": "example.org/v1", "kind": "XR", "metadata": {"name": "x"}, "spec": {"in": case.value}}
    resource = {"name": "thing", "base": base, "patches": [{k: v for k, v in patch.items() if v is not None}]}
    return pb.RunFunctionRequest(
        observed=pb.State(composite=pb.Resource(resource=to_struct(composite))),
        input=to_struct({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": [resource]}),
    )


def transform(kind, **settings):
    return {"transforms": [{"type": kind, kind: settings}]}


def string(kind, **settings):
    return transform("string", type=kind, **settings)


def converted(conversion):
    return string("Convert", convert=conversion)


def policy(name):
    return {"policy": {"toFieldPath": name}}


def combine(fmt, *paths):
    variables = [{"fromFieldPath": f"spec.in.{path}"} for path in paths]
    settings = {"variables": variables, "strategy": "string", "string": {"fmt": fmt}}
    return {"type": "CombineFromComposite", "fromFieldPath": None, "combine": settings}


PATTERNS = [{"type": "literal", "literal": "eu", "result": 1}, {"type": "regexp", "regexp": "^us-", "result": [2]}]
OLD, NEW = {"a": "old", "list": ["x"]}, {"a": "new", "b": "new", "list": ["y"]}
UNREACHED = {"fromFieldPath": "spec.absent"}

TTLS = {"": 60, "0": 0, "5m": 300, "1h2m3s": 3723, "+1.5s": 1.5, ".5m250ms": 30.25, "1000µs": 0.001}
TTLS |= dict.fromkeys(("5", "1d", "m", "1m ", "2562048h", 300), FATAL)


def request_with_ttl(ttl):
    request = request_for(Case(1, {}, 1))
    request.input["ttl"] = ttl
    return request


def ttl_of(response):
    return FATAL if fatal_result(response) else response.meta.ttl.seconds + response.meta.ttl.nanos / 1e9


CASES = {
    "copy": Case({"a": [1, 2.5, False]}, {}, {"a": [1, 2.5, False]}),
    "index": Case([{"a.b/c": 7}], {"fromFieldPath": "spec.in[0][a.b/c]"}, 7),
    "creates-lists": Case("v", {"toFieldPath": "spec.out[1].name"}, [None, {"name": "v"}]),
    "wildcard": Case("v", {"toFieldPath": "spec.out[*].n"}, [{"n": "v"}, {"n": "v"}], [{"n": "a"}, {"n": "b"}]),
    "optional-missing": Case(1, {"fromFieldPath": "spec.absent"}, "kept", "kept"),
    "bad-path": Case(1, {"toFieldPath": "spec..out"}, FATAL),
    "into-a-string": Case(1, {"toFieldPath": "spec.out.inner"}, FATAL, "text"),
    "unknown-member": Case(1, {"toFeildPath": "spec.out"}, FATAL),
    "unknown-patch-set": Case(1, {"type": "PatchSet", "patchSetName": "absent"}, FATAL),
    "replace": Case(NEW, policy("Replace"), NEW, OLD),
    "merge": Case(NEW, policy("MergeObjects"), {"a": "old", "b": "new", "list": ["x"]}, OLD),
    "merge-append": Case(NEW, policy("MergeObjectsAppendArrays"), {"a": "old", "b": "new", "list": ["x", "y"]}, OLD),
    "force": Case(NEW, policy("ForceMergeObjects"), NEW, OLD),
    "force-append": Case(NEW, policy("ForceMergeObjectsAppendArrays"), NEW | {"list": ["x", "y"]}, OLD),
    "deprecated-merge": Case(NEW, policy("MergeObject"), {"a": "old", "b": "new", "list": ["x"]}, OLD),
    "deprecated-append": Case(NEW, policy("AppendArray"), NEW | {"list": ["x", "y"]}, OLD),
    "null-members": Case(1, {"policy": {"toFieldPath": None}}, 1),
    "combine": Case({"a": "x", "b": True}, combine("%s-%v %[1]q 100%%", "a", "b"), 'x-true "x" 100%'),
    "combine-missing": Case({"a": "x"}, combine("%s-%s", "a", "b"), "kept", "kept"),
    "map": Case("eu", {"transforms": [{"type": "map", "map": {"eu": {"zone": 1}}}]}, {"zone": 1}),
    "map-missing": Case("us", {"transforms": [{"type": "map", "map": {"eu": 1}}]}, FATAL),
    "match-literal": Case("eu", transform("match", patterns=PATTERNS), 1),
    "match-regexp": Case("us-east", transform("match", patterns=PATTERNS), [2]),
    "match-fallback": Case("asia", transform("match", patterns=PATTERNS, fallbackValue="none"), "none"),
    "match-input": Case("asia", transform("match", patterns=PATTERNS, fallbackTo="Input"), "asia"),
    "multiply": Case(1.5, transform("math", type="Multiply", multiply=3), 4.5),
    "clamp-min": Case(1, transform("math", type="ClampMin", clampMin=5), 5),
    "clamp-max": Case(9, transform("math", type="ClampMax", clampMax=5), 5),
    "math-on-text": Case("9", transform("math", type="Multiply", multiply=3), FATAL),
    "math-without-a-type": Case(2, transform("math", multiply=3), FATAL),
    "unreached-math": Case(2, UNREACHED | transform("math", type="Multiply"), FATAL),
    "unreached-format": Case(2, UNREACHED | string("Format"), FATAL),
    "unreached-transform": Case(2, UNREACHED | {"transforms": [{"type": "convert"}]}, FATAL),
    "unreached-map": Case(2, UNREACHED | transform("map"), FATAL),
    "no-patterns": Case("a", transform("match", fallbackValue=1), FATAL),
    "empty-search": Case("a", string("Replace", replace={"search": "", "replace": "-"}), FATAL),
    "format": Case("a", string("Format", fmt="<%-3s>"), "<a  >"),
    "format-float": Case(2.5, string("Format", fmt="%.2f"), "2.50"),
    "format-integer": Case(7, string("Format", fmt="%03d"), "007", differs_because="it sees every number as a float"),
    "upper": Case("é-a", converted("ToUpper"), "É-A"),
    "lower": Case("AB", converted("ToLower"), "ab"),
    "json": Case({"b": "<", "a": [1]}, converted("ToJson"), '{"a":[1],"b":"\\u003c"}'),
    "base64": Case("hi", converted("ToBase64"), "aGk="),
    "from-base64": Case("aGk=", converted("FromBase64"), "hi"),
    "bad-base64": Case("!", converted("FromBase64"), FATAL),
    "sha1": Case("abc", converted("ToSha1"), "a9993e364706816aba3e25717850c26c9cd0d89d"),
    "sha256": Case("abc", converted("ToSha256"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
    "adler32": Case("abc", converted("ToAdler32"), "38600999"),
    "trim-prefix": Case("arn:x", string("TrimPrefix", trim="arn:"), "x"),
    "trim-suffix": Case("x.io", string("TrimSuffix", trim=".io"), "x"),
    "regexp": Case("id-42", string("Regexp", regexp={"match": "-([0-9]+)", "group": 1}), "42"),
    "regexp-no-match": Case("id", string("Regexp", regexp={"match": "[0-9]"}), FATAL),
    "join": Case(["a", 1, True], string("Join", join={"separator": ","}), "a,1,true"),
    "replace-text": Case("a_b_c", string("Replace", replace={"search": "_", "replace": "-"}), "a-b-c"),
    "to-string": Case(3, transform("convert", toType="string"), "3"),
    "to-int": Case("-12", transform("convert", toType="int64"), -12),
    "to-int-fails": Case("1.5", transform("convert", toType="int"), FATAL),
    "to-bool": Case("T", transform("convert", toType="bool"), True),
    "two-is-false": Case(2, transform("convert", toType="bool"), False),
    "quantity": Case("1.5Ki", transform("convert", toType="float64", format="quantity"), 1536),
    "milli-quantity": Case("500m", transform("convert", toType="float64", format="quantity"), 0.5),
    "to-object": Case('{"a": 1}', transform("convert", toType="object", format="json"), {"a": 1}),
    "to-array-fails": Case('{"a": 1}', transform("convert", toType="array", format="json"), FATAL),
}
