"""All the example folders of each Go function, as they are, gated as one project."""

import shutil

import pytest
import yaml

from interop.checking import check
from interop.crossplane.installs import GO_FUNCTIONS
from interop.crossplane.test_examples import ALWAYS, EXAMPLES, PATCH, TEMPLATING
from wireproof_reports.model import Status

CASES = {
    PATCH: ["example/**/composition.yaml"],
    TEMPLATING: [
        # That one needs Kustomize first.
        {"glob": "example/**/composition*.yaml", "exclude": "example/inline-templates"},
        {"case": "example/filesystem/composition-fs", "expect-fatal": True, "fatal-message": "/templates"},
    ],
}


@pytest.mark.parametrize(("function", "count"), [(PATCH, 2), (TEMPLATING, 19)])
def test_every_example_in_one_report(tmp_path, function, count):
    folder = GO_FUNCTIONS.folder / function
    shutil.copytree(folder / "source/example", tmp_path / "example")
    project = {"suite": "crossplane", "exec": str(folder / function), "name": f"*{function}", "no-operations": True}
    (tmp_path / "wireproof.yaml").write_text(yaml.safe_dump(project | {"cases": CASES[function]}))

    report = check("--project", tmp_path, "--update-baseline")

    assert (len(report.cases), len(report.results), report.gate.passed) == (count, 78, True)
    assert [part.case for part in report["XFN-CFG-002"].parts] == [""]
    for (owner, composition), expected in EXAMPLES.items():
        case = f"example/{composition}".removesuffix(".yaml").removesuffix("/composition")
        failed = {part.id for part in report.parts if part.case == case and part.status is Status.FAILED}
        assert owner != function or failed == ALWAYS | expected, case
    known = yaml.safe_load((tmp_path / "wireproof-baseline.yaml").read_text())["known_failures"]
    assert set(known) == {part.key for part in report.parts if part.status is Status.FAILED}
