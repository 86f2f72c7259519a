"""A function that is started from the package of its Function, as `crossplane render` would."""

import shutil

import pytest
import yaml

from interop.containers.podman import running_podman
from interop.crossplane.installs import GO_FUNCTIONS
from wireproof_reports.files import load_report

pytestmark = pytest.mark.xdist_group("containers")

NAME = "function-patch-and-transform"


def test_one_container_serves_all_cases(tmp_path):
    examples, given = tmp_path / "examples", GO_FUNCTIONS.folder / NAME / "source/example"
    examples.mkdir()
    for source, name in (("composition", "composition"), ("xr", "first"), ("xr", "second")):
        shutil.copy(given / f"{source}.yaml", examples / f"{name}.yaml")
    function = {"apiVersion": "pkg.crossplane.io/v1", "kind": "Function", "metadata": {"name": NAME}}
    (examples / "functions.yaml").write_text(yaml.safe_dump(function | {"spec": {"package": "localhost/function"}}))

    with running_podman() as podman:
        podman.add_image(
            "localhost/function", {"function": GO_FUNCTIONS.folder / NAME / NAME}, 'ENTRYPOINT ["/function"]'
        )
        with podman.wireproof("check", "composition", examples, "--out", tmp_path / "out") as process:
            output = process.communicate(timeout=900)[0]
        assert (process.returncode, podman.leftovers()) == (0, []), output

    report = load_report(tmp_path / "out")
    assert (len(report.cases), len(report.logs)) == (2, 1)
