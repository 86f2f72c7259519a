"""Reading wireproof.yaml. Nothing here starts a target."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from conformance.tests.crossplane_functions import write_example
from wireproof_conformance.engine.options.declaration import command_line
from wireproof_conformance.engine.running.project_file import find_project, load_project
from wireproof_protos.errors import InputError

HEAD = "suite: crossplane\nexec: ./fn\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """The arguments that each case stands for."""
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b"):
        write_example(tmp_path / "example" / name)

    def load(content):
        Path("wireproof.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        cases = [(target, case) for target in load_project(find_project()).targets for case in target.cases]
        return {c.name: command_line(t.suite.name, c.options).removeprefix("wireproof check ") for t, c in cases}

    return load


def files(folder):
    return f"--xr {folder}/xr.yaml --composition {folder}/composition.yaml"


def test_the_sample_of_the_first_format_still_opens(load, monkeypatch):
    monkeypatch.setenv("PROPHET_PORT", "1")
    Path("plugin.yaml").write_text("{}")

    assert load((Path(__file__).parent / "samples/project-1.yaml").read_text()) == {
        "function/example/a": f"crossplane --exec './fn --address {{address}}' --seed 3 {files('example/a')} "
        '--no-operations --context-values \'region={"name": "eu"}\' --ignore-path labels.suffix',
        "function/refused": f"crossplane --exec './fn --address {{address}}' --seed 3 {files('example/b')} "
        "--no-operations --expect-fatal --fatal-message 'no such size'",
        "plugin/plugin": "nomad --exec './plugin --log trace' --seed 3 --config plugin.yaml",
        "prophet": "prophet 127.0.0.1:1 --disposable --skip 'PRO-JOB-*' --seed 3",
    }


@pytest.mark.parametrize("pattern", ["example/*", "example/*/", "./example/**/composition.yaml"])
def test_a_case_goes_by_its_folder(load, pattern):
    assert load(f"{HEAD}cases: ['{pattern}']") == {
        f"example/{name}": f"crossplane --exec ./fn {files(f'example/{name}')}" for name in "ab"
    }


def test_a_folder_supplies_what_render_would_be_given(load):
    folder = Path("example/a")
    for name in ("observed.yaml", "extraResources.yaml", "credentials.yaml", "connection-details.yaml"):
        (folder / name).write_text("kind: Any")
    (folder / "template.yaml").write_text("{{ range }}: [")
    (folder / "xr.yaml").unlink()
    (folder / "mine.yaml").write_text("kind: Claim")
    (folder / "definition.yaml").write_text(
        "kind: CompositeResourceDefinition\nspec: {names: {kind: XR}, claimNames: {kind: Claim}}"
    )

    assert load(f"{HEAD}cases: [example/a]")["example/a"].replace("example/a/", "").split()[3:] == [
        *("--xr", "mine.yaml", "--composition", "composition.yaml", "--xrd", "definition.yaml"),
        *("--observed-resources", "observed.yaml", "--required-resources", "extraResources.yaml"),
        *("--function-credentials", "credentials.yaml", "--connection-details", "connection-details.yaml"),
    ]


def test_several_xrs_of_one_composition_are_cases_of_their_own(load):
    Path("example/a/xr.yaml").rename("example/a/xr-small.yaml")
    shutil.copy("example/a/xr-small.yaml", "example/a/xr-large.yaml")

    assert list(load(f"{HEAD}cases: [example/a/xr-*.yaml]")) == ["example/a/xr-large", "example/a/xr-small"]
    with pytest.raises(InputError, match=r"more than one XR .* xr-large.yaml and xr-small.yaml"):
        load(f"{HEAD}cases: [example/a]")
    assert (
        "xr-small" in load(f"{HEAD}cases: [example/a, {{case: example/a, xr: example/a/xr-small.yaml}}]")["example/a"]
    )


SAVED = f"schema: wireproof.project/1\n{HEAD}level: should\ncases:\n  - glob: example/a  # é\n    expect-fatal: true\n"


@pytest.mark.parametrize(
    "content",
    [
        SAVED.encode("utf-8-sig"),
        SAVED.encode("utf-16"),
        SAVED.replace("\n", "\r\n"),
        f"---\n{SAVED}---\n",
        json.dumps(yaml.safe_load(SAVED), indent="\t"),
        SAVED.replace("expect-fatal: true", "expect_fatal: Yes").replace("should", "SHOULD"),
        SAVED.replace("level: should", "options: {--level: should}"),
    ],
)
def test_as_people_save_it(load, content):
    assert load(content) == load(SAVED) != {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("schema: wireproof.project/2", ":1: schema: .* from a newer wireproof"),
        ("schema: wireproof.baseline/1", ":1: schema: .* not a project"),
        ("[]", ":1: expected a mapping"),
        ("exec: x", ":1: suite: this key is required"),
        ("exec: x\nsuit: nomad", ":2: suit: unknown key. Did you mean suite"),
        ("suite: crosplane", ":1: suite: there is no suite .* Did you mean crossplane"),
        ("suite: nomad", ":1: name exactly one target"),
        (f"{HEAD}timeuot: 3", ":3: timeuot: unknown key for the crossplane suite. Did you mean timeout"),
        (f"{HEAD}timeout: soon", ':3: timeout: expected a number, found "soon"'),
        (f"{HEAD}seed: 1.5", ":3: seed: expected a whole number"),
        (f"{HEAD}hazards: 'no'", ":3: hazards: expected true or false"),
        (f"{HEAD}level: shuld", ":3: level: expected must or should.* Did you mean should"),
        (f"{HEAD}baseline:", ":3: baseline: this key has no value"),
        (f"{HEAD}update-baseline: true", ":3: update-baseline: the gate could never fail"),
        (f"{HEAD}skip: XFN-DSE-006", ":3: skip: .* Did you mean XFN-DES-006"),
        (f"{HEAD}timeout: 1\noptions: {{timeout: 2}}", ":4: options.timeout: timeout is given twice"),
        ("suite: prophet\naddress: ${NO_SUCH_VARIABLE}", ":2: address: the environment variable NO_SUCH_VARIABLE is"),
        (f"{HEAD}cases:", ":3: cases: expected a list of cases"),
        (f"{HEAD}cases:\n- glob: examples/*", r":4: cases\[0\].glob: examples/\* matches nothing.* mean example\?"),
        (f"{HEAD}cases:\n- glob: example\\*", "Separate folders with /"),
        (f"{HEAD}cases:\n- glob: example/*\n  exclude: example/c", r":5: cases\[0\].exclude: .* excludes nothing"),
        (f"{HEAD}cases:\n- glob: example/*\n  exclude: example", "excludes every case"),
        (f"{HEAD}cases: [example/*, example/a]", "are both the case example/a"),
        (f"{HEAD}cases:\n- example/*\n- case: exampel/a", r":5: cases\[1\].case: no glob .* Did you mean example/a"),
        (f"{HEAD}cases:\n- case: x\n- case: x", ":5: .* a second case named x"),
        (f"{HEAD}cases:\n- name: x", r":4: cases\[0\]: give either"),
        (f"{HEAD}cases:\n- case: x\n  xr: example/a/rx.yaml", ":5: .*xr: there is no .* mean example/a/xr.yaml"),
        (f"{HEAD}cases:\n- case: x\n  xr: example/a/xr.yaml", ":4: .* in x: --xr and --composition go together"),
        (f"{HEAD}cases:\n- case: x\n  exec: other", ":5: .*exec: all cases share their target"),
        (f"{HEAD}cases:\n- case: x\n  level: must", ":5: .*level: this holds for the whole project"),
        (f"{HEAD}cases:\n- example", ":4: .* example holds no fitting Composition"),
        ("suite: coala-tracker\nexec: x\ncases: [example/*]", "say which option of coala-tracker takes the match"),
        ("suite: nomad\nexec: x\ncases:\n- glob: example/*\n  config: {folder}/x", ":5: .* with { in quotes"),
        ("targets:\n  a/b: {}", ":2: targets.a/b: a target's name"),
        ("targets:\n  a: {suite: nomad, exec: x}\nxr: y", ":3: xr: unknown key for the nomad suite"),
        (f"{HEAD}---\n{HEAD}", "expected one YAML or JSON document, found 2"),
        ("a: " + "[" * 101 + "]" * 101, "deeper than the limit of 100 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "1,000,000 values"),
    ],
    ids=lambda value: f"{value:.40}",
)
def test_a_mistake_is_named_by_file_line_and_key(load, text, message):
    with pytest.raises(InputError, match=f"^wireproof.yaml.*{message}"):
        load(text)
