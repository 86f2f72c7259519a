"""Objects, and whether the API server takes them in a server-side apply. An interop test asks the real one."""

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def fields(**properties):
    return {"type": "object", "properties": properties}


def ruled(schema, rule, **more):
    return schema | {"x-kubernetes-validations": [{"rule": rule, **more}]}


SPEC = fields(
    text=TEXT,
    count=NUMBER | {"minimum": 1, "maximum": 5, "exclusiveMaximum": True},
    ratio=ruled({"type": "number"}, "self * 2.0 < 5.0"),
    size=TEXT | {"enum": ["s", "m"]},
    word=TEXT | {"pattern": "^[a-z]+$", "maxLength": 3},
    letters=TEXT | {"pattern": r"^\p{L}+$"},
    when=TEXT | {"format": "date-time"},
    block=TEXT | {"format": "cidr"},
    port={"x-kubernetes-int-or-string": True},
    maybe=TEXT | {"nullable": True},
    usual=TEXT | {"default": "a"},
    tags={"type": "object", "additionalProperties": TEXT},
    free={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    bare={"type": "object"},
    names={"type": "array", "items": TEXT, "minItems": 1},
    unique={"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
    keyed={
        "type": "array",
        "items": fields(name=TEXT, value=TEXT) | {"required": ["name"]},
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    },
    needy=fields(a=TEXT, b=TEXT | {"default": "b"}) | {"required": ["a", "b"]},
    either=fields(a=TEXT, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    inner={"type": "object", "x-kubernetes-embedded-resource": True, "x-kubernetes-preserve-unknown-fields": True},
    span=ruled(fields(low=NUMBER, high=NUMBER), "self.low <= self.high"),
    guarded=ruled(fields(a=TEXT, b=TEXT), "!has(self.a) || has(self.b)", messageExpression="'b goes with ' + self.a"),
    escaped=ruled(fields(**{"namespace": TEXT, "a-b": TEXT}), "self.__namespace__ == self.a__dash__b"),
    lower=ruled(TEXT | {"maxLength": 9}, "self.lowerAscii() == self && self.size() < 4"),
    fixed=ruled(TEXT, "self == oldSelf"),
)
CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "probes.example.org"},
    "spec": {
        "scope": "Cluster",
        "group": "example.org",
        "names": {"kind": "Probe", "plural": "probes"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": fields(spec=SPEC)}}],
    },
}

ACCEPTED, INVALID, ERROR = "accepted", "invalid", "error"
"""Crossplane goes on to the next resource after INVALID, and ends the reconcile after ERROR."""


def probe(metadata=None, **spec):
    return {"apiVersion": "example.org/v1", "kind": "Probe", "metadata": metadata or {}, "spec": spec}


def core(kind, **members):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"namespace": "default"}, **members}


def named(body, name):
    return body | {"metadata": {"name": name} | body["metadata"]}


_PORTS = {"ports": [{"port": 80}], "clusterIP": "None"}
CASES = [
    (probe(text="a", count=4, ratio=2, size="s", word="abc", letters="é", port="http"), ACCEPTED),
    (probe(port=80, when="2025-01-01T00:00:00Z", block="10.0.0.0/8", free={"a": {"b": None}}), ACCEPTED),
    (probe(txet="a"), ERROR),
    (probe(bare={"a": 1}), ACCEPTED),
    (probe() | {"data": {}}, ERROR),
    (probe(text=1), ERROR),
    (probe(count="1"), ERROR),
    (probe(count=1.5), INVALID),
    (probe(names="a"), ERROR),
    (probe(tags={"a": True}), ERROR),
    (probe(port=True), INVALID),
    (probe(count=0), INVALID),
    (probe(count=5), INVALID),
    (probe(size="l"), INVALID),
    (probe(word="A"), INVALID),
    (probe(word="abcd"), INVALID),
    (probe(when="yesterday"), INVALID),
    (probe(block="10.0.0/8"), INVALID),
    (probe(names=[]), INVALID),
    (probe(maybe=None), ACCEPTED),
    (probe(usual=None), ACCEPTED),
    (probe(text=None), INVALID),
    (probe(tags=None), INVALID),
    (probe(names=None), INVALID),
    (probe(span=None), INVALID),
    (probe(tags={"a": None}), INVALID),
    (probe(names=[None]), INVALID),
    (probe(txet=None), ERROR),
    (probe(needy={"a": None}), INVALID),
    (probe(unique=["a", "a"]), ERROR),
    (probe(keyed=[{"name": "a", "value": "1"}, {"name": "a", "value": "2"}]), ERROR),
    (probe(needy={"a": "a"}), ACCEPTED),
    (probe(needy={"b": "b"}), INVALID),
    (probe(either={"a": "a"}), ACCEPTED),
    (probe(either={"a": "a", "b": "b"}), INVALID),
    (probe(inner={"apiVersion": "v1", "kind": "ConfigMap", "data": {}}), ACCEPTED),
    (probe(inner={"data": {}}), INVALID),
    (probe(ratio=3), INVALID),
    (probe(span={"low": 1, "high": 2}, guarded={"b": "b"}, lower="abc", fixed="a"), ACCEPTED),
    (probe(span={"low": 3, "high": 2}), INVALID),
    (probe(span={"low": 3}), INVALID),
    (probe(guarded={"a": "a"}), INVALID),
    (probe(escaped={"namespace": "a", "a-b": "a"}), ACCEPTED),
    (probe(escaped={"namespace": "a", "a-b": "b"}), INVALID),
    (probe(lower="Abc"), INVALID),
    (probe(lower="ééé"), ACCEPTED),
    (probe({"labels": {"example.org/A_b": "", "c": "d.E"}, "annotations": {"Example.org/a": "any text"}}), ACCEPTED),
    (probe({"labels": {"a": None}}), ACCEPTED),
    (probe({"labels": {"a": "b c"}}), INVALID),
    (probe({"labels": {"a": "b" * 64}}), INVALID),
    (probe({"labels": {"Example.org/a": "b"}}), INVALID),
    (probe({"annotations": {"a/b/c": "d"}}), INVALID),
    (probe({"annotations": {"a": "b" * 300_000}}), INVALID),
    (probe({"name": "Capital"}), INVALID),
    (probe({"lables": {"a": "b"}}), ERROR),
    (core("ConfigMap", data={"a.b": "c"}), ACCEPTED),
    (core("ConfigMap", data=None), ACCEPTED),
    (core("ConfigMap", data={"a": 1}), ERROR),
    (core("ConfigMap", data={"a b": "c"}), INVALID),
    (core("ConfigMap", spec={}), ERROR),
    (core("Secret", data={"a": "Yg=="}, stringData={"b": "c d"}), ACCEPTED),
    (core("Secret", data={"a": "b c"}), ERROR),
    (core("Service", spec=_PORTS), ACCEPTED),
    (named(core("Service", spec=_PORTS), "a.b"), INVALID),
]
CASES = [(named(body, f"case-{number}"), answer) for number, (body, answer) in enumerate(CASES)]
UPDATES = [
    (named(probe(fixed="a"), name), named(probe(fixed=name), name), answer)
    for name, answer in (("a", ACCEPTED), ("b", INVALID))
]
