"""Our caller beside `crossplane internal render`: every request, and all that a reconcile would write."""

import contextlib
import json
import re

import grpc
import pytest

from interop.crossplane.comparison import Case, Understudy, compare_life, compare_operation
from interop.crossplane.installs import GO_FUNCTIONS, PYTHON_SDK, PYTHONIC, SOURCES
from interop.crossplane.test_examples import EXAMPLES, PATCH, TEMPLATING, program
from interop.crossplane.test_functions import CASES
from wireproof_conformance.composition import samples as compositions
from wireproof_conformance.crossplane.compare import path_text, shown
from wireproof_conformance.crossplane.suite import SAMPLES
from wireproof_protos.pb import crossplane as pb
from wireproof_protos.plumbing.documents import read_documents
from wireproof_reference.calls import Failure, Reply
from wireproof_reference.core import Received, SetTimer, TimerFired
from wireproof_reference.crossplane.caller import composites, files, manifests
from wireproof_reference.crossplane.caller.openapi import with_defaults
from wireproof_reference.crossplane.function.core import FunctionCore
from wireproof_reference.crossplane.function.defects import DEFECTS, calls
from wireproof_reference.crossplane.function.defects.registry import rewriting
from wireproof_reference.crossplane.objects import merged

pytestmark = pytest.mark.xdist_group("crossplane-render")

XR = r"requests\[\d+\]\.observed\.composite\.resource"

# Where render is not a cluster. interop/control_plane shows that a cluster does as our caller does.
EXPLAINED = {
    rf"{XR}\.metadata\.resourceVersion": "render makes it up",
    rf"{XR}\.spec(\.crossplane)?\.compositionRevisionRef": "render selects no revision",
    rf"{XR}\.spec(\.crossplane)?\.compositionUpdatePolicy": "it is a default of the API server",
    rf"{XR}\.status\.conditions\.Responsive": "in a cluster, adding the finalizer drops it from the first reconcile",
}
ONE_OBJECT = {r"requests\[0\]\.observed\.resources\..*": "two keys share an object, and chance decides which is seen"}
PRUNED = {r"references\[\d\]\.uid": "the API server drops it, and render has none"}
NO_CLAIM = {r"status\.claimConditionTypes": "it is for the claim, whose own life is not played"}
LEGACY = {
    rf"{XR}\.spec\.(crossplane|resourceRefs)": "with no XRD we take spec.compositionRef as the sign of a legacy XR"
}
EXPLAINED_FOR = {
    "echoes-observed-status": {r"applied\..*\.status": "the API server drops it, and render has none"},
    "selector-without-version": {"requests": "a cluster's client refuses the look-up, and render finds nothing"},
    **dict.fromkeys(("copies-observed-metadata", "copies-observed-uid"), PRUNED),
    **dict.fromkeys(("same-object-twice", "one-name-twice", "functions/include/composition.yaml"), ONE_OBJECT),
    **dict.fromkeys(("promised-key-missing", "conditions/composition.yaml"), NO_CLAIM),
    **dict.fromkeys(("recursive/composition-real.yaml", "recursive/composition-wrapper.yaml"), LEGACY),
}


def expect_explained(differences, name=""):
    patterns = [*EXPLAINED, *EXPLAINED_FOR.get(name, ())]
    found = {re.sub(r"^requests\[\d+\]", "requests[0]", path_text(each.path)): each for each in differences}
    unexplained = [
        f"{path}: Crossplane has {shown(each.before)}, and we have {shown(each.after)}"
        for path, each in found.items()
        if not any(re.fullmatch(pattern, path) for pattern in patterns)
    ]
    assert not unexplained, "\n".join(unexplained)
    for pattern in EXPLAINED_FOR.get(name, ()):
        assert any(re.fullmatch(pattern, path) for path in found), f"{pattern} no longer differs"


@pytest.fixture(scope="module")
def understudy():
    with contextlib.closing(Understudy()) as understudy:
        yield understudy


def documents(*paths):
    return [each.data for path in paths if path and path.exists() for each in read_documents(path, kubernetes=True)]


def case_of(pipeline, xr=None, xrds=None, required=(), observed=None, credentials=None, schemas=None):
    required = [path for path in required if path.exists()]
    cluster = files.read_cluster(required, schemas, [credentials] if credentials and credentials.exists() else [])
    given = {"required": documents(*required), "credentials": documents(credentials)}
    given["schemas"] = [json.loads(path.read_text()) for path in schemas.glob("*.json")] if schemas else []
    if xr is None:
        return Case(given | {"operation": documents(pipeline)[0]}, files.read_operation(pipeline, cluster)[0], cluster)
    document = next(each for each in read_documents(pipeline, kubernetes=True) if each.data["kind"] == "Composition")
    composition, body = document.data, documents(xr)[-1]
    kind = composition["spec"]["compositeTypeRef"]["kind"]
    definition = next((each for each in documents(xrds) if each["spec"]["names"]["kind"] == kind), None)
    if definition:
        # The API server and the claim's controller have done this before the XR is reconciled.
        body = with_defaults(body, definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
        body = body if body["kind"] == kind else composites.for_claim(body, kind)
        given["definition"] = definition
    composite = composites.bound_to(composites.as_created(body, definition), composition)
    given |= {
        "composition": composition,
        "composite": merged(body, {"metadata": {"uid": composite["metadata"]["uid"]}}),
    }
    steps = files.read_steps(document, ["spec"], document.parse(manifests.Composition).spec, cluster)
    ready = files.read_observed([observed]) if observed and observed.exists() else {}
    return Case(given, steps, cluster, composite, ready)


def sample(pipeline, **more):
    more = {"required": [SAMPLES / "required.yaml"], "schemas": SAMPLES / "schemas"} | more
    return case_of(SAMPLES / pipeline, credentials=SAMPLES / "credentials.yaml", **more)


def in_process(core):
    """Waits end at once, and a panic is a lost connection."""

    def call(function, message):
        if message.method not in core.methods:
            return Failure(message.id, "UNIMPLEMENTED")
        try:
            [effect] = core.handle(Received("crossplane", message), 0.0)
            [effect] = core.handle(TimerFired(effect.key), 0.0) if isinstance(effect, SetTimer) else [effect]
        except ConnectionAbortedError:
            return Failure(message.id, "UNAVAILABLE")
        return effect.message

    return call


def over_grpc(addresses):
    def call(function, message):
        address = next((address for name, address in addresses.items() if function.endswith(name)), None)
        if address is None:
            return in_process(FunctionCore())(function, message)
        with grpc.insecure_channel(str(address)) as channel:
            try:
                answer = channel.unary_unary(message.method.path)(message.body.SerializeToString(), timeout=60)
            except grpc.RpcError as error:
                return Failure(message.id, error.code().name, error.details())
        return Reply(message.id, pb.RunFunctionResponse.FromString(answer))

    return call


@pytest.mark.parametrize("defect", ["none", *(defect.name for defect in DEFECTS)])
def test_the_samples_with_each_defect(understudy, monkeypatch, defect):
    def panic(message):
        raise ConnectionAbortedError

    monkeypatch.setattr(calls, "panic", panic)
    function = in_process(FunctionCore() if defect == "none" else DEFECTS[defect].variant().make_core())
    life = {"xr": SAMPLES / "xr.yaml", "observed": SAMPLES / "observed.yaml"}

    found = compare_life(sample("composition.yaml", **life), function, understudy)
    found += compare_life(sample("composition.yaml", **life, required=[]), function, understudy)
    found += compare_operation(sample("operation.yaml"), function, understudy)

    expect_explained(found, defect)


@pytest.mark.parametrize(
    "path",
    [compositions.SAMPLES / "correct.yaml", *(example.variant for example in compositions.faulty_examples())],
    ids=lambda path: path.stem,
)
def test_the_examples_of_the_composition_suite(understudy, path):
    found = compare_life(case_of(path, path, compositions.APIS), in_process(FunctionCore()), understudy)

    expect_explained(found, path.stem)


@pytest.mark.parametrize(("function", "composition"), [*EXAMPLES, (PATCH, "multistep/composition.yaml")])
def test_the_examples_of_the_go_functions(understudy, serve, function, composition):
    path = GO_FUNCTIONS.folder / function / "source/example" / composition
    folder = path.parent
    xr = next(each for each in (folder / "xr.yaml", folder / "claim.yaml") if each.exists())
    required = [folder / "extraResources.yaml", folder / "environmentConfigs.yaml"]
    case = case_of(path, xr, folder / "xrd.yaml", required, folder / "observed.yaml", folder / "credentials.yaml")
    functions = over_grpc({name: serve(program(name)) for name in (PATCH, TEMPLATING)})

    expect_explained(compare_life(case, functions, understudy), composition)


@pytest.mark.parametrize("composition", ["bucket.yaml", "pythonic.yaml"])
def test_the_cases_of_the_python_functions(understudy, serve, composition):
    address = {
        "bucket.yaml": lambda: serve(PYTHON_SDK.folder / "bin/python", SOURCES / "bucket.py"),
        "pythonic.yaml": lambda: serve(PYTHONIC.folder / "env/bin/function-pythonic", "grpc"),
    }[composition]()
    case = case_of(CASES / composition, CASES / "xr.yaml", None, [CASES / "required.yaml"], CASES / "observed.yaml")

    expect_explained(compare_life(case, over_grpc({"": address}), understudy))


def composing(**metadata):
    def rewrite(request, response):
        response.desired.resources["odd"].resource.update(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
        )

    return rewrite


def sets_a_condition_in_the_status(request, response):
    condition = {"type": "Own", "status": "True", "reason": "Set", "lastTransitionTime": "2025-01-01T00:00:00Z"}
    response.desired.composite.resource.get_or_create_struct("status").update({"conditions": [condition]})


def fails_once_ready(request, response):
    if any(condition.status == pb.STATUS_CONDITION_TRUE for condition in response.conditions):
        response.ClearField("conditions")
        response.results.add(severity=pb.SEVERITY_FATAL, message="no")


ODDITIES = {
    "a prefix with no hyphen": composing(generateName="odd"),
    "a long prefix": composing(generateName="x" * 70),
    "a prefix that is cut at a hyphen": composing(generateName="x" * 50 + "-tail"),
    "a null label": composing(labels={"a": None, "b": "c"}),
    "a numeric annotation": composing(annotations={"a": 1, "b": "c"}),
    "another owner": composing(ownerReferences=[{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1"}]),
    "another controller": composing(ownerReferences=[{"kind": "Pod", "name": "a", "uid": "1", "controller": True}]),
    "infinity": composing(generation=float("-inf")),
    "an unready XR": lambda request, response: setattr(response.desired.composite, "ready", pb.READY_FALSE),
    "no desired state": lambda request, response: response.ClearField("desired"),
    "a condition in the status": sets_a_condition_in_the_status,
    "a late failure": fails_once_ready,
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_what_no_defect_does(understudy, oddity):
    function = in_process(rewriting(ODDITIES[oddity])())

    expect_explained(compare_life(sample("composition.yaml", xr=SAMPLES / "xr.yaml"), function, understudy))
