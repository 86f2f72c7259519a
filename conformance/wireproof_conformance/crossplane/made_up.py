"""Requests and values that the suite invents, none of which a function can have an opinion on."""

from collections.abc import Iterator
from random import Random
from typing import Any

from hypothesis import strategies as st

from wireproof_protos.crossplane import COMPOSITE_LABEL, RESOURCE_NAME_ANNOTATION
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.wellknown import LARGEST_EXACT_INTEGER, Object, from_struct, to_struct
from wireproof_reference.crossplane.caller.apply import observe
from wireproof_reference.crossplane.caller.requirements import attach_meta

GROUP = "canary.wireproof.example"

COMPOSITE = {
    "apiVersion": f"{GROUP}/v1",
    "kind": "XProbe",
    "metadata": {
        "name": "probe",
        "uid": "3f2b8c1e-7a40-4d6b-9e55-0c1d2e3f4a5b",
        "labels": {COMPOSITE_LABEL: "probe"},
    },
    "spec": {},
}

UNKNOWN_FIELDS = bytes.fromhex("c03e2a") + bytes.fromhex("ca3e03") + b"new"
"""Field 1000 as a varint and field 1001 as a string."""

AWKWARD_VALUES: list[Any] = [
    "plain",
    {"null": None, "emptyObject": {}, "emptyList": []},
    {"emptyString": "", "zero": 0, "false": False},
    [0.1, 2**31 + 1, LARGEST_EXACT_INTEGER, -LARGEST_EXACT_INTEGER],
    ["naïve 字 🙂 e\u0301", "007", "1e3", "true", "null", "2024-01-02", " padded ", "two\nlines\n"],
    {"example.org/dotted.key": [[], [None], {"inner": {}}]},
]
"""Tried on every run, so that no verdict rests on the luck of a seed."""

# The alphabet cannot spell __proto__, which JavaScript treats specially.
_KEYS = st.text("abcXYZ019-./ é字", min_size=1, max_size=6)
_SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-LARGEST_EXACT_INTEGER, LARGEST_EXACT_INTEGER),
    st.floats(-1e15, 1e15, allow_subnormal=False),
    st.text(st.characters(exclude_categories=("Cs", "Cc", "Cn")), max_size=12),
)
VALUES = st.recursive(
    _SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=8,
)


def request(given: Object | None) -> pb.RunFunctionRequest:
    """What the first step of a pipeline would get for an XR that nobody defined."""
    made = pb.RunFunctionRequest(
        observed=observe(COMPOSITE, []),
        desired=pb.State(),
        context=to_struct({}),
        input=None if given is None else to_struct(given),
    )
    attach_meta(made)
    return made


def token(source: Random) -> str:
    return f"canary{source.getrandbits(40):010x}"


def canary(key: str, value: Any = "unchanged") -> Object:
    return {
        "apiVersion": f"{GROUP}/v1",
        "kind": "Canary",
        "metadata": {"name": key},
        "spec": {"value": value},
    }


def add_canary(request: pb.RunFunctionRequest, key: str, value: Any = "unchanged", *, observed: bool = False) -> None:
    """As if an earlier step had desired it and, if `observed`, it already existed and was ready."""
    request.desired.resources[key].resource.CopyFrom(to_struct(canary(key, value)))
    if observed:
        body: Object = canary(key, value) | {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        body["metadata"]["annotations"] = {RESOURCE_NAME_ANNOTATION: key}
        request.observed.resources[key].resource.CopyFrom(to_struct(body))


def desired_composite(request: pb.RunFunctionRequest) -> pb.Resource:
    """The request's desired XR, with the identity that an earlier step would have given it."""
    observed = from_struct(request.observed.composite.resource)
    request.desired.composite.resource.update({name: observed[name] for name in ("apiVersion", "kind")})
    return request.desired.composite


def set_input(request: pb.RunFunctionRequest, given: Object | None) -> None:
    request.ClearField("input")
    if given is not None:
        request.input.CopyFrom(to_struct(given))


def retyped(value: Any) -> Any:
    if isinstance(value, dict | list):
        return [] if isinstance(value, dict) else {}
    return 7 if isinstance(value, str) else "seven"


def unusable_inputs(working: Object | None) -> Iterator[tuple[str, Object | None]]:
    yield "no input", None
    yield "an empty input", {}
    yield (
        "the input of another function",
        {"apiVersion": f"{GROUP}/v1", "kind": "Foreign", "spec": {"size": 3}},
    )
    model = working or {"apiVersion": f"{GROUP}/v1", "kind": "Input", "spec": {}, "resources": []}
    identity = ("apiVersion", "kind")
    yield "an input with mistyped members", {k: v if k in identity else retyped(v) for k, v in model.items()}
    yield "an input with a mistyped kind", model | dict.fromkeys(identity, 7)
