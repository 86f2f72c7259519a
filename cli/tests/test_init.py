"""`wireproof init`. interop/ci lints its workflows, and runs their steps with real toolchains."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from cli.tests import folders
from cli.tests.folders import GO_FUNCTION, NOMAD_PLUGIN, SCENARIO, XR, compositions, example, under
from wireproof.commands.init import run_init
from wireproof_conformance.engine.running.project_file import load_project
from wireproof_protos.errors import InputError

WORKFLOW = Path(".github/workflows/wireproof.yml")
READY = "function-auto-ready"


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Returns what it printed."""
    folders.write(tmp_path, {"mine/.git/HEAD": ""})
    monkeypatch.chdir(tmp_path / "mine")

    def init(files, folder=".", source=None, dry_run=False):
        folders.write(".", files)
        run_init(Path(folder), source, dry_run=dry_run)
        return capsys.readouterr().out

    return init


def project():
    return yaml.safe_load(Path("wireproof.yaml").read_text())


def cases():
    return [case.name for target in load_project(Path()).targets for case in target.cases if not case.refusal]


def steps(path=WORKFLOW):
    return yaml.safe_load(path.read_text())["jobs"]["wireproof"]["steps"]


def build():
    return next((step["run"].splitlines() for step in steps() if step.get("name") == "Build"), [])


def source():
    return next(step["env"]["WIREPROOF_SOURCE"] for step in steps() if "env" in step)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, {"reference": True}),
        ({"functions.yaml": folders.function_object(f"acme-{READY}", "example.org/ready:v1")}, {}),
        (
            {"functions.yaml": folders.function_object(f"acme-{READY}", "example.org/ready:v1", "Development")},
            {"image": {f"acme-{READY}": "example.org/ready:v1"}},
        ),
        *(
            ({"crossplane.yaml": folders.package("Configuration", "c", f"{{dependsOn: [{dependency}]}}")}, expected)
            for dependency, expected in [
                (
                    f"{{function: example.org/acme/{READY}, version: v1.2.0}}",
                    {"image": {f"acme-{READY}": f"example.org/acme/{READY}:v1.2.0"}},
                ),
                (f"{{function: example.org/acme/{READY}, version: '>=v1'}}", {"reference": True}),
            ]
        ),
    ],
    ids=["unnamed", "object", "development", "pinned", "range"],
)
def test_a_real_function_is_preferred_to_the_stand_in(init, files, expected):
    said = init(compositions(f"acme-{READY}") | files)

    assert project() == {"schema": "wireproof.project/1", "suite": "composition", "paths": ["."], **expected}
    assert cases() == ["examples/one"]
    assert "Found 1 Composition, with 1 example." in said
    assert ("stands in" in said, "Docker" in said) == ("reference" in expected, "reference" not in expected)


def test_an_example_that_cannot_run_is_excluded_with_its_reason(init):
    wrong = {"examples/[b]ad.yaml": XR.replace("size: 1", "size: large"), "examples/torn.yaml": "kind: Shop\n: ]["}

    said = init(compositions(READY) | wrong | {".gitmodules": "\tpath = other\n", "other/xr.yaml": XR})

    assert cases() == ["examples/one"]
    assert len(project()["exclude"]) == 3
    for name in wrong:
        assert f"excluded: {name}" in said
        assert f"# This cannot run, and is excluded: {name}" in Path("wireproof.yaml").read_text()


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"README.md": "", "deploy.yaml": "kind: Pod\napiVersion: v1\nduration: 1m", "go.mod": "module x"}, ""),
        (under("node_modules/x", GO_FUNCTION) | under(".cache", compositions(READY)), ""),
        ({"go.mod": "require github.com/hashicorp/nomad/api v1.0.0"}, ""),
        ({"go.mod": "require github.com/hashicorp/nomad v1.0.0 // indirect"}, ""),
        ({"apis/composition.yaml": folders.composition(READY)}, "there is no XR"),
        (compositions("function-kcl"), "function-kcl"),
        (compositions("function-kcl") | {"functions.yaml": "a:\n\tb"}, "passed over: functions.yaml:2"),
        ({"a.yaml": SCENARIO.replace("duration", "settle")}, "a.yaml looks like a scenario"),
        ({"requirements.txt": "crossplane-function-sdk-python".encode("utf-16")}, "no file starts it"),
        ({"go.mod": GO_FUNCTION["go.mod"]}, "no main package calls Serve"),
        ({"requirements.txt": "crossplane-function-sdk-python"}, "no file starts it"),
        ({"package.json": '{"@crossplane-org/function-sdk-typescript": '}, "package.json cannot be read"),
        ({"a.yaml": SCENARIO.replace("shards", "shard")}, "a.yaml looks like a scenario"),
        ({"a.yaml": f"{SCENARIO}defect: votes-twice"}, "plants a defect"),
    ],
)
def test_where_nothing_can_run_it_says_why_and_writes_nothing(init, capsys, files, note):
    folders.write(".", files)
    before = contents()

    with pytest.raises(InputError, match="nothing was written"):
        init({})

    said = capsys.readouterr().out
    assert note in said if note else said == ""
    assert contents() == before


@pytest.mark.parametrize(
    ("files", "lines", "settings"),
    [
        (GO_FUNCTION, ["go build -o .wireproof-build/mine ."], {"exec": ".wireproof-build/mine"}),
        (
            folders.PYTHON_FUNCTION,
            ["python3 -m venv .wireproof-build/mine", ".wireproof-build/mine/bin/pip install --quiet --editable ."],
            {"exec": ".wireproof-build/mine/bin/function"},
        ),
        (
            {
                "requirements.txt": "crossplane_function_sdk_python\n",
                "fn/main.py": "import crossplane.function\nserve()",
            },
            [
                "python3 -m venv .wireproof-build/mine",
                ".wireproof-build/mine/bin/pip install --quiet -r ./requirements.txt",
            ],
            {"exec": "env PYTHONPATH=. .wireproof-build/mine/bin/python ./fn/main.py"},
        ),
        (
            folders.TYPESCRIPT_FUNCTION,
            ["npm install", "npm run build"],
            {"exec": "node ./dist/main.js", "tls-flag": "--tls-server-certs-dir"},
        ),
    ],
    ids=["go", "python", "requirements", "typescript"],
)
def test_a_function_is_built_and_gets_its_examples(init, files, lines, settings):
    init(files | example("acme-function-x") | {"package/crossplane.yaml": folders.package("Function", "function-x")})

    common = {"schema": "wireproof.project/1", "suite": "crossplane", "no-operations": True, "name": "acme-function-x"}
    assert project() == common | settings | {"cases": ["example/**/composition.yaml"]}
    assert (build(), cases()) == (lines, ["example"])


def test_a_functions_broken_example_is_named(init):
    said = init(GO_FUNCTION | example("mine") | {"example/b/composition.yaml": "kind: Composition\n: ]["})

    assert "not checked with this example: example/b/composition.yaml:2" in said
    assert cases() == ["example/xr"]


def test_a_function_is_not_given_another_functions_examples(init):
    operations = folders.package("Function", "function-x", "{capabilities: [operation]}")

    said = init(GO_FUNCTION | example("function-kcl") | {"crossplane.yaml": operations})

    assert project().keys() == {"schema", "suite", "exec"}
    assert "only made-up requests" in said


@pytest.mark.parametrize("jobs", [["a.nomad"], ["a.nomad", "b.nomad"]])
def test_a_plugin_gets_its_agent_file_and_its_job_if_there_is_one_of_each(init, jobs):
    job = 'job "j" {\n group "g" {\n task "t" {\n driver = "%s"\n config {\n image = "x"\n }\n }\n }\n}\n'
    files = {"driver.go": 'const pluginName = "toy"', "agent.hcl": 'plugin "toy" {\n}\n', "other.nomad": job % "exec"}

    said = init(NOMAD_PLUGIN | files | dict.fromkeys(jobs, job % "toy"))

    assert (project()["suite"], project()["config"]) == ("nomad", "agent.hcl")
    assert project().get("task") == (None if jobs[1:] else "a.nomad")
    assert ("choose it from a.nomad, b.nomad" in said) == bool(jobs[1:])


def test_a_mix_becomes_one_project(init):
    functions = under("functions/shop", GO_FUNCTION) | under("other/shop", folders.PYTHON_FUNCTION)
    scenarios = {"plans/a b.yaml": SCENARIO, "plans/c.yml": SCENARIO.encode("utf-16")}

    init(compositions("acme-shop", READY) | functions | under("plugin", NOMAD_PLUGIN) | scenarios)

    assert cases() == ["shop/examples/one", "shop-2", "compositions/examples/one", "plugin"]
    assert project()["targets"]["compositions"]["exec"] == {"acme-shop": ".wireproof-build/shop"}
    assert build()[0] == "go build -C ./functions/shop -o ../../.wireproof-build/shop ."
    assert [step["run"] for step in steps() if step.get("run", "").startswith("wireproof")] == [
        "wireproof check",
        "wireproof simulate './plans/a b.yaml' --out wireproof-report/scenarios/plans-a-b",
        "wireproof simulate ./plans/c.yml --out wireproof-report/scenarios/plans-c",
    ]


def test_scenarios_alone_get_a_workflow_and_their_code_is_not_run(init):
    policy = {"a.yaml": SCENARIO.replace("shards: 1", "scheduler: 'own.py:Own'"), "own.py": "open('ran', 'w')"}

    init(policy)

    assert set(contents()) == {WORKFLOW, Path(".git/HEAD"), *map(Path, policy)}
    assert "wireproof check" not in WORKFLOW.read_text()


@pytest.mark.parametrize("existing", ["wireproof.yaml", "wireproof.yml", str(WORKFLOW)])
def test_it_overwrites_nothing(init, existing):
    said = init(GO_FUNCTION | {existing: "suite: prophet"})
    first = contents()

    assert first[Path(existing)] == b"suite: prophet"
    assert len(first) == len(GO_FUNCTION) + 3
    assert f"Kept {existing}" in said
    assert "Wrote" not in init({"a.yaml": SCENARIO})
    assert contents() == first | {Path("a.yaml"): SCENARIO.encode()}


def test_a_project_file_of_ones_own_gets_a_workflow_that_builds_nothing_unasked(init):
    said = init(GO_FUNCTION | {"wireproof.yaml": "{suite: crossplane, exec: ./own, out: results}"})

    assert (build(), steps()[-1]["with"]["path"]) == ([], "results")
    assert "Make sure that the workflow builds them" in said


def test_a_dry_run_prints_what_a_run_writes(init):
    said = init(GO_FUNCTION, dry_run=True)

    assert len(contents()) == len(GO_FUNCTION) + 1
    init({})
    assert Path("wireproof.yaml").read_text() in said
    assert WORKFLOW.read_text() in said


def test_the_workflow_of_a_subfolder_goes_to_the_root_of_the_repository(init):
    init(under("services/a", GO_FUNCTION), "services/a")

    written = steps(WORKFLOW.with_name("wireproof-services-a.yml"))
    assert {"working-directory": "services/a", "run": "wireproof check"} in written
    assert written[-1]["with"]["path"] == "services/a/wireproof-report"
    assert Path("services/a/wireproof.yaml").is_file()


@pytest.mark.parametrize(
    ("origin", "given", "expected"),
    [
        ("https://example.org/w.git", None, "git+https://example.org/w.git@abc"),
        ("https://me:secret@example.org/w.git", None, "${{ vars.WIREPROOF_SOURCE }}"),
        ("file:///elsewhere", None, "${{ vars.WIREPROOF_SOURCE }}"),
        ("https://example.org/w.git", "https://example.org/fork@v2", "git+https://example.org/fork@v2"),
        ("https://example.org/w.git", "tools/w.whl", "./tools/w.whl"),
    ],
)
def test_the_workflow_installs_from_a_source_that_ci_can_reach(init, monkeypatch, origin, given, expected):
    record = json.dumps({"url": origin, "vcs_info": {"commit_id": "abc"}})
    monkeypatch.setattr("wireproof.init.workflow.distribution", lambda _: SimpleNamespace(read_text=lambda _: record))

    said = init({"a.yaml": SCENARIO, "tools/w.whl": ""}, source=given)

    assert source() == expected
    assert ("repository variable" in said) == ("vars." in expected)


@pytest.mark.parametrize(
    ("files", "arguments", "problem"),
    [
        ({}, {"source": "https://token@example.org/w"}, "holds a login"),
        ({}, {"source": ".."}, "inside this repository"),
        ({}, {"folder": "absent"}, "is no folder"),
        ({"${{ secrets.X }}.yaml": SCENARIO}, {}, "GitHub would run"),
    ],
)
def test_what_would_make_a_wrong_workflow_is_refused(init, files, arguments, problem):
    with pytest.raises(InputError, match=problem):
        init(GO_FUNCTION | files, **arguments)

    assert not Path("wireproof.yaml").exists()
    assert not WORKFLOW.exists()
