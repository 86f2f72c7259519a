"""Whole runs: finding cases in a repository, starting functions, expectations, and what a run leaves behind."""

import base64
import json
import shlex
import sys
from pathlib import Path

import pytest

import wireproof
from conformance.tests.compositions import composition, definition, resource, serving_the_reference, write, xr
from wireproof.commands.check import run_check
from wireproof.commands.selftest import try_defect
from wireproof_conformance.composition.samples import APIS
from wireproof_conformance.composition.suite import SUITE
from wireproof_conformance.engine.running.one_target import check
from wireproof_conformance.engine.running.replay import replay
from wireproof_protos.errors import InputError
from wireproof_reports.files import load_report
from wireproof_reports.model import Status, Verdict
from wireproof_reports.saved_failure import SavedFailure

NETWORK = resource("network", region="{{ xr.spec.region }}")
TWO = [composition(NETWORK, name=name, labels={"size": name}) for name in ("small", "large")]
PASSWORD = "correct-horse-battery"
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "namespace": "ns"}}
SECRET["data"] = {"password": base64.b64encode(PASSWORD.encode()).decode()}


@pytest.fixture(scope="module")
def function():
    with serving_the_reference() as address:
        yield [f"*={address}", "unused=127.0.0.1:1"]


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(Path("apis/definition.yaml"), definition())


def found(**options):
    """The Composition of each case, or why it cannot run."""
    cases = SUITE.cases.find(SUITE.options(**options)).cases
    return {
        n: str(c) if isinstance(c, InputError) else c.composition_name or c.composition.stem for n, c in cases.items()
    }


def run(function, **options):
    return check(SUITE, SUITE.options(function=function, **options))


def choosing(**choice):
    return xr(crossplane=choice)


@pytest.mark.parametrize(
    ("example", "xrd", "expected"),
    [
        (choosing(compositionRef={"name": "large"}), {}, {"examples/a": "large"}),
        (choosing(compositionSelector={"matchLabels": {"size": "small"}}), {}, {"examples/a": "small"}),
        (xr(), {"defaultCompositionRef": {"name": "large"}}, {"examples/a": "large"}),
        (
            choosing(compositionRef={"name": "large"}),
            {"enforcedCompositionRef": {"name": "small"}},
            {"examples/a": "small"},
        ),
        (xr(), {}, {"examples/a+large": "large", "examples/a+small": "small"}),
    ],
)
def test_an_example_gets_the_composition_that_crossplane_would_select(example, xrd, expected):
    write(Path("apis/definition.yaml"), definition(**xrd))
    write(Path("apis/compositions.yaml"), *TWO)
    write(Path("examples/a.yaml"), example)

    assert found() == expected


def test_what_only_looks_like_an_example_is_passed_over():
    write(Path("apis/shop.yaml"), composition(NETWORK))
    write(Path("examples/two.yaml"), SECRET, xr("a"), xr("b"))
    for place in ("tests/00-assert", "tests/01-update", ".github/xr", "examples/expected", "old/xr", "overlay/patch"):
        write(Path(f"{place}.yaml"), xr())
    patching = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "patches": [{"path": "patch.yaml"}],
    }
    write(Path("overlay/kustomization.yaml"), patching)
    write(Path("chart/Chart.yaml"), {"name": "shop"})
    Path("chart/xr.yaml").write_text("kind: Shop\nspec:\n{{- toYaml .Values | nindent 2 }}\n  a: b")
    Path("notes.yaml").write_text("a: [")
    write(Path("typo.yaml"), xr(kind="Shopp"))

    assert found(exclude=["old"]) == {"examples/two/a": "shop", "examples/two/b": "shop"}
    assert [note.partition(": ")[2] for note in SUITE.cases.find(SUITE.options(exclude=["old"])).notes] == [
        "notes.yaml.",
        "typo.yaml.",
        "chart/xr.yaml, tests/01-update.yaml.",
    ]


def test_folders_with_their_own_composition_are_separate_examples():
    Path("apis/definition.yaml").unlink()
    write(Path("one/all.yaml"), definition(), composition(NETWORK), xr())
    write(Path("two/composition.yaml"), composition(NETWORK))
    write(Path("two/xr.yaml"), xr(colour="red"))

    cases = SUITE.cases.find(SUITE.options()).cases

    assert (cases["two/xr"].composition, cases["two/xr"].xrd, cases["two/xr"].crds) == (
        Path("two/composition.yaml"),
        None,
        None,
    )
    assert cases["one/all"].xrd == Path("one/all.yaml")


def test_the_files_that_go_with_an_example_are_found():
    def plain(kind, name, api="v1"):
        return {"apiVersion": api, "kind": kind, "metadata": {"name": name}}

    write(Path("apis/shop.yaml"), composition(NETWORK + "# ConfigMap prices"))
    write(Path("examples/xr.yaml"), xr())
    write(Path("examples/observed/network.yaml"), plain("Network", "a"))
    write(Path("examples/extra-resources.yaml"), plain("Zone", "a"))
    write(Path("examples/prices.yaml"), plain("ConfigMap", "prices"))
    write(Path("examples/unrelated.yaml"), plain("ConfigMap", "other"))
    write(Path("cluster/defaults.yaml"), plain("EnvironmentConfig", "a", "apiextensions.crossplane.io/v1beta1"))
    write(Path("crds/network.yaml"), definition("Network"))
    write(Path("crds/subnet.yaml"), definition("Subnet"))

    [case] = SUITE.cases.find(SUITE.options()).cases.values()

    assert (case.observed_resources, case.crds) == ([Path("examples/observed/network.yaml")], [Path("crds")])
    assert [path.stem for path in case.required_resources] == ["extra-resources", "defaults", "prices"]


def test_bad_cases_end_no_other_and_listing_refuses_the_same(function, capsys):
    write(Path("apis/shop.yaml"), composition(NETWORK))
    write(Path("examples/a-mistyped.yaml"), xr(region=7, colour="red"))
    write(Path("examples/b-lost.yaml"), choosing(compositionRef={"name": "shopp"}))
    Path("examples/c-broken.yaml").write_text("kind: Shop\nspec: [")
    write(Path("examples/good.yaml"), xr())

    report = run(function, only=["XCO-PIP-001"])
    with pytest.raises(InputError, match="2 more cannot run"):
        run_check(["composition", "--list-cases", f"--function={function[0]}"])

    errors = {case.name.removeprefix("examples/"): case.error for case in report.cases}
    assert "spec.colour: the schema has no such field. spec.region: expected string, found 7." in errors["a-mistyped"]
    assert "Did you mean shop?" in errors["b-lost"]
    assert "c-broken.yaml:" in errors["c-broken"]
    assert {part.case: part.status for part in report["XCO-PIP-001"].parts}["examples/good"] is Status.PASSED
    assert [problem.kind for problem in report.gate.problems] == ["could-not-run"] * 3
    listed = capsys.readouterr().out
    assert all(f"cannot run: {error}" in listed for error in filter(None, errors.values()))
    assert "examples/good: wireproof check composition --xr examples/good.yaml" in listed


def test_a_function_that_cannot_be_reached_is_named_before_anything_runs():
    write(Path("case.yaml"), composition(NETWORK), xr())

    with pytest.raises(InputError, match="nothing says how to reach the function function-auto-ready"):
        run(["fn=127.0.0.1:1"])


def test_a_found_function_is_started_from_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    package = {
        "apiVersion": "pkg.crossplane.io/v1",
        "kind": "Function",
        "metadata": {"name": "fn"},
        "spec": {"package": "fn:1"},
    }
    write(Path("case.yaml"), composition(NETWORK, ready=False), xr())
    write(Path("functions.yaml"), package)

    with pytest.raises(InputError, match=r"function fn: .*container engine.*--exec fn=COMMAND"):
        run(None)


def test_a_function_is_started_once_for_all_cases_of_a_project():
    write(Path("apis/compositions.yaml"), *TWO)
    write(Path("examples/a.yaml"), xr())
    command = shlex.join([sys.executable, "-m", "wireproof", "serve", "crossplane"])
    write(
        Path("wireproof.yaml"),
        {"suite": "composition", "paths": ["."], "exec": {"*": command}, "only": ["XCO-RDY-002"]},
    )

    report = wireproof.check_project()

    assert [part.status for part in report["XCO-RDY-002"].parts] == [Status.PASSED] * 2
    assert ["--insecure" in log.command for log in report.logs] == [True]


def test_a_function_that_dies_fails_its_case_and_is_started_again():
    write(Path("apis/shop.yaml"), composition(NETWORK))
    write(Path("examples/two.yaml"), xr("doomed"), xr("next"))
    Path("fn.py").write_text(
        "import os\nfrom wireproof_reference.crossplane.function import core\nfrom wireproof.main import main\n"
        "usual = core.respond\ncore.respond = lambda r: os._exit(3) if 'doomed' in str(r) else usual(r)\nmain()"
    )

    report = run(None, function_commands=[f"*={sys.executable} fn.py serve crossplane"], only=["XCO-PIP-*"])

    assert [part.status for part in report["XCO-PIP-001"].parts] == [Status.FAILED, Status.PASSED]
    assert "3" in report["XCO-PIP-001"].failure.received


def test_the_python_api_takes_paths(function):
    write(Path("case.yaml"), composition(NETWORK), xr())

    report = wireproof.check("composition", ["apis", Path("case.yaml")], function=function, only="XCO-API-001")

    assert ([case.name for case in report.cases], report["XCO-API-001"].status) == (["case"], Status.PASSED)


def test_the_sample_is_conformant_and_selftest_catches_a_faulty_one(function):
    report = run(function, reference=True)

    assert (report.verdict, report.having(Status.FAILED)) == (Verdict.CONFORMANT, [])
    assert try_defect("composition", "misspelt-status").caught_by == ["XCO-API-001"]


def test_a_failure_is_on_the_timeline_in_the_baseline_and_replayable(function):
    subnet = "{% if observed.network.status.atProvider.id %}\n" + resource("subnet", "Subnet") + "{% endif %}"
    write(Path("apis/shop.yaml"), composition(NETWORK + subnet))
    write(Path("xr.yaml"), xr())

    run(function, only=["XCO-LOS-003"], baseline=Path("baseline.yaml"), update_baseline=True)

    report = load_report(Path("wireproof-report"))
    assert list(report.gate.excused) == ["XCO-LOS-003@xr"]
    [timeline] = report.timelines
    assert [track.name for track in timeline.tracks] == ["corner", "network", "subnet"]
    created = [moment.states[2] for moment in timeline.chapters[0].moments]
    assert list(dict.fromkeys(created)) == ["absent", "created", "waiting", "ready"]
    [marked] = (moment for chapter in timeline.chapters for moment in chapter.moments if moment.failed)
    assert (marked.failed, marked.states) == (["XCO-LOS-003"], ["waiting", "waiting", "deleted"])
    assert "The life of Shop corner" in Path("wireproof-report/report.html").read_text()
    saved = SavedFailure.model_validate_json(Path(report["XCO-LOS-003"].failure.saved_as).read_text())
    Path("apis/shop.yaml").unlink()
    assert replay(SUITE, saved, SUITE.options()).still_failing


class TestExpectations:
    @pytest.fixture(autouse=True)
    def case(self, repository):
        secret = resource(
            "secret", "Secret", api="v1", metadata={"namespace": "ns"}, body={"stringData": {"a": "made-here"}}
        )
        leak = resource("db", "Database", networkId="{{ required.db[0].data.password }}")
        made = composition(NETWORK + secret + leak)
        wanted = {"requirementName": "db", "apiVersion": "v1", "kind": "Secret", "name": "db", "namespace": "ns"}
        made["spec"]["pipeline"][0]["requirements"] = {"requiredResources": [wanted]}
        write(Path("apis/shop.yaml"), made)
        write(Path("xr.yaml"), SECRET, xr())

    def judged(self, function, path="golden", **options):
        return run(function, only=["XCO-EXP-001"], expect=Path(path), crds=[APIS], **options)["XCO-EXP-001"]

    def test_what_is_written_holds_no_secret_and_then_notices_a_change(self, function):
        self.judged(function, update_expected=True)
        written = Path("golden/xr.yaml").read_text()
        assert self.judged(function).status is Status.PASSED
        write(Path("xr.yaml"), SECRET, xr(region="south"))

        assert self.judged(function).failure.received == 'network: spec.forProvider.region is "south", not "north"'
        assert "made-here" not in written
        assert SECRET["data"]["password"] not in written + Path("wireproof-report/report.json").read_text()

    def test_only_what_is_named_is_compared(self, function):
        cloud = "cloud.example.org/v1"
        write(
            Path("mine.yaml"),
            {"apiVersion": cloud, "kind": "Network", "spec": {"forProvider": {"region": None, "owner": "(any)"}}},
            {"apiVersion": cloud, "kind": "Database", "spec": {"forProvider": {"region": "north"}}},
            {"apiVersion": cloud, "kind": "Database"},
            {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "other"}},
            {"metadata": {"annotations": {"crossplane.io/composition-resource-name": "secrets"}}},
            {
                "apiVersion": "demo.example.org/v1",
                "kind": "Shop",
                "status": {"conditions": [{"type": "Ready", "status": "True"}]},
            },
        )

        assert self.judged(function, "mine.yaml").failure.received.split("; ") == [
            'network: spec.forProvider.owner is absent, not "(any)"',
            'network: spec.forProvider.region is "north", not absent',
            "no further Database is composed",
            'secret: stringData.a is "[redacted]", not "[redacted]"',
            "secrets is not composed. Did you mean secret?",
        ]

    @pytest.mark.parametrize("path", ["xr.yaml", "apis/shop.yaml", "notes.yaml"])
    def test_no_other_file_is_overwritten(self, function, path):
        Path("notes.yaml").write_text(json.dumps({"todo": "much"}))
        before = Path(path).read_text()

        with pytest.raises(InputError, match="would overwrite"):
            self.judged(function, path, update_expected=True, xr=Path("xr.yaml"), composition=Path("apis/shop.yaml"))

        assert Path(path).read_text() == before

    def test_missing_expectations_are_no_pass(self, function):
        with pytest.raises(InputError, match="Add --update-expected"):
            self.judged(function, "golden.yaml")
