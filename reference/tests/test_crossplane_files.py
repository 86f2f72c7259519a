import json
from pathlib import Path

import pytest

from wireproof_protos.errors import InputError
from wireproof_reference.crossplane.caller import files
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

    assert composite["spec"] == {"size": 3, "disks": [{"gb": 10}]}
    assert composite["metadata"]["labels"] == {"crossplane.io/composite": "app"}


def test_a_claim_becomes_its_composite(file):
    claim = file("{apiVersion: example.org/v1, kind: App, metadata: {name: app, namespace: team}}")

    composite = files.read_composite(claim, file(XRD, "xrd.yaml"))

    assert (composite["kind"], composite["spec"]["claimRef"]["namespace"]) == ("XApp", "team")
    assert "namespace" not in composite["metadata"]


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
        (COMPOSITION + "    input: {n: .inf}", r"file.yaml:7: .*input.n: JSON has no such number"),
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

    assert context == {"a": {"n": 1}, "b": [3], "c": "x=y"}


def test_an_observed_resource_needs_its_key(file):
    with pytest.raises(InputError, match=r"needs the annotation crossplane\.io/composition-resource-name"):
        files.read_observed([file("{apiVersion: v1, kind: Pod}")])


def test_a_bad_secret_is_named_without_its_value(file):
    with pytest.raises(InputError, match=r"data\.k: the value is not base64\.$"):
        files.read_cluster([], None, [file("{kind: Secret, metadata: {name: s}, data: {k: 'hunter2!'}}")])
