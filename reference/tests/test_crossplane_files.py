import json
from pathlib import Path

import pytest

from wireproof_protos.errors import InputError
from wireproof_reference.crossplane.caller import composites, files
from wireproof_reference.crossplane.caller.cluster import Cluster

XR = "{apiVersion: example.org/v1, kind: XApp, metadata: {name: app}, spec: {disks: [{}]}}"
XRD = """
kind: CompositeResourceDefinition
spec:
  group: example.org
  names: {kind: XApp}
  claimNames: {kind: App}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              size: {default: 3}
              absent: {properties: {inner: {default: 1}}}
              disks: {items: {properties: {gb: {default: 10}}}}
"""
COMPOSITION = """kind: Composition
spec:
  compositeTypeRef: {apiVersion: example.org/v1, kind: XApp}
  pipeline:
  - step: one
    functionRef: {name: f}
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="file.yaml"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        return Path(name)

    return write


def test_an_xrd_fills_in_defaults_only_inside_what_is_there(file):
    composite = files.read_composite(file(XR), file(XRD, "xrd.yaml"))

    assert composite["spec"] == {"size": 3, "disks": [{"gb": 10}], "compositionUpdatePolicy": "Automatic"}
    assert composite["metadata"]["labels"] == {"crossplane.io/composite": "app"}


def test_a_claim_becomes_its_composite(file):
    claim = file("{apiVersion: example.org/v1, kind: App, metadata: {name: app, namespace: team}}")

    composite = files.read_composite(claim, file(XRD, "xrd.yaml"))

    assert (composite["kind"], composite["spec"]["claimRef"]["namespace"]) == ("XApp", "team")
    assert "namespace" not in composite["metadata"]


def observed_as(file, xr, xrd=None, secrets=False):
    composition = "metadata: {name: apps}\n" + COMPOSITION + "  writeConnectionSecretsToNamespace: platform\n" * secrets
    composite = files.read_composite(file(xr, "xr.yaml"), xrd and file(xrd, "xrd.yaml"))
    return files.read_pipeline(file(composition), composite, Cluster())[0]


def test_the_secret_of_a_claim_is_not_that_of_its_composite(file):
    claim = """
    apiVersion: example.org/v1
    kind: App
    metadata: {name: app, namespace: team, labels: {app.kubernetes.io/name: a, tier: web}}
    spec: {writeConnectionSecretToRef: {name: mine}, compositeDeletePolicy: Foreground}
    """

    composite = observed_as(file, claim, XRD, secrets=True)

    secret = {"name": composite["metadata"]["uid"], "namespace": "platform"}
    assert composite["spec"]["writeConnectionSecretToRef"] == secret
    assert "compositeDeletePolicy" not in composite["spec"]
    assert [label for label in composite["metadata"]["labels"] if "crossplane.io" not in label] == ["tier"]
    assert "writeConnectionSecretToRef" not in observed_as(file, claim, XRD)["spec"]


def test_a_composite_keeps_the_secret_that_it_names(file):
    xr = XR.replace("disks: [{}]", "writeConnectionSecretToRef: {name: a, namespace: b}")

    assert observed_as(file, xr, secrets=True)["spec"]["writeConnectionSecretToRef"] == {"name": "a", "namespace": "b"}


@pytest.mark.parametrize(
    ("xr", "xrd", "modern"),
    [
        (XR, f"apiVersion: apiextensions.crossplane.io/v2{XRD}", True),
        (XR, f"apiVersion: apiextensions.crossplane.io/v1{XRD}", False),
        (XR, f"apiVersion: apiextensions.crossplane.io/v1{XRD}  scope: Cluster", True),
        (XR, None, True),
        (XR.replace("name: app", "name: app, namespace: team"), None, True),
        (XR.replace("disks: [{}]", "compositionSelector: {matchLabels: {a: b}}"), None, False),
    ],
    ids=["v2", "v1", "v1-cluster", "no-xrd", "namespaced", "legacy-member"],
)
def test_crossplanes_own_members_stand_where_the_scope_has_them(file, xr, xrd, modern):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}

    spec = composites.referring_to(observed_as(file, xr, xrd), [secret])["spec"]

    own = spec["crossplane"] if modern else spec
    assert ("crossplane" in spec, "compositionRef" in spec) == (modern, not modern)
    assert (own["compositionRef"], own["compositionUpdatePolicy"]) == ({"name": "apps"}, "Automatic")
    assert own["resourceRefs"] == [{"apiVersion": "v1", "kind": "Secret", "name": "s"}]


def test_a_step_with_everything(file):
    rest = """
    input: {when: 2024-01-02}
    credentials: [{name: api, source: Secret, secretRef: {namespace: x, name: s}}, {name: no-one, source: None}]
    requirements:
      requiredResources: [{requirementName: all, apiVersion: v1, kind: Pod, matchLabels: {}}]
      requiredSchemas: [{requirementName: pod, apiVersion: v1, kind: Pod}]
    """
    secret = file("{kind: Secret, metadata: {namespace: x, name: s}, data: {k: aGk=}}", "secret.yaml")
    cluster = files.read_cluster([], None, [secret])

    [step] = files.read_composition(file(COMPOSITION + rest), files.read_composite(file(XR, "xr.yaml")), cluster)

    assert (step.input, step.credentials) == ({"when": "2024-01-02"}, {"api": ("x", "s")})
    assert step.requirements.resources["all"].WhichOneof("match") == "match_labels"
    assert step.requirements.schemas["pod"].kind == "Pod"
    assert cluster.secrets == {("x", "s"): {"k": b"hi"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COMPOSITION + "    imput: {}", r"file.yaml:7: spec.pipeline\[0\].imput: unknown key. Did you mean input"),
        (COMPOSITION + "  - {step: one, functionRef: {name: f}}", "two steps are named one"),
        (COMPOSITION + "  mode: Resources", "file.yaml:7: spec.mode: should be 'Pipeline'"),
        (COMPOSITION + "    input: {x: .inf}", r"file.yaml:7: .*input.x: JSON has no such number"),
        (COMPOSITION + "    input: " + "{a: " * 40 + "1" + "}" * 40, "nested deeper than the 30 levels"),
        (COMPOSITION + "    credentials: [{name: a, source: Secret, secretRef: {name: s}}]", "--function-credentials"),
        (COMPOSITION.replace("XApp", "XOther"), "it composes example.org/v1 XOther, but the XR is"),
        (f"{COMPOSITION}---\n{COMPOSITION}", "file.yaml:8: a second Composition"),
        ("# nothing\n", "there is no object in it"),
        (XR, "expected kind Composition, found XApp"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_bad_composition_names_the_cause(file, text, message):
    with pytest.raises(InputError, match=message):
        files.read_composition(file(text), files.read_composite(file(XR, "xr.yaml")), Cluster())


def test_a_stream_is_a_file_or_the_yaml_files_of_a_folder(file):
    file("{apiVersion: v1, kind: A}\n---\n{apiVersion: v1, kind: B}", "pool/1.yaml")
    file("{kind: List, items: [{apiVersion: v1, kind: C}]}", "pool/2.YML")
    file("not: [yaml", "pool/notes.txt")

    assert [body["kind"] for body in files.read_cluster([Path("pool")], None, []).objects] == ["A", "B", "C"]


def test_schemas_are_found_by_kind_with_their_references_inlined(file):
    node = {"properties": {"next": {"$ref": "#/components/schemas/Node"}}}
    pod = {
        "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "Pod"}],
        "properties": {"spec": {"allOf": [{"$ref": "#/components/schemas/Node"}], "description": "kept"}},
    }
    file(json.dumps({"components": {"schemas": {"Pod": pod, "Node": node}}}), "schemas/core.json")

    schema = files.read_cluster([], Path("schemas"), []).schemas["v1", "Pod"]

    assert schema["properties"]["spec"] == {"properties": {"next": {"type": "object"}}, "description": "kept"}


def test_functions_in_development_mode_have_an_address(file):
    def function(name, **notes):
        annotations = {f"render.crossplane.io/{key.replace('_', '-')}": value for key, value in notes.items()}
        metadata = {"name": name, "annotations": annotations}
        return json.dumps({"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": metadata})

    stream = [
        function("a"),
        function("b", runtime="Development"),
        function("c", runtime="Development", runtime_development_target="127.0.0.1:1"),
    ]

    assert files.read_functions(file("\n---\n".join(stream))) == {"a": None, "b": "localhost:9443", "c": "127.0.0.1:1"}


def test_context_values_win_over_files(file):
    context = files.read_context(["a={n: 1}", "c=x=y"], [f"a={file('2')}", f"b={file('[3]', 'b.json')}"])

    assert context == {"a": {"false": 1}, "b": [3], "c": "x=y"}


def test_an_observed_resource_needs_its_key(file):
    with pytest.raises(InputError, match=r"needs the annotation crossplane\.io/composition-resource-name"):
        files.read_observed([file("{apiVersion: v1, kind: Pod}")])


def test_a_bad_secret_is_named_without_its_value(file):
    with pytest.raises(InputError, match=r"data\.k: the value is not base64\.$"):
        files.read_cluster([], None, [file("{kind: Secret, metadata: {name: s}, data: {k: 'hunter2!'}}")])
