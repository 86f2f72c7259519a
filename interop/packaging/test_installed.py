import json
import re
import subprocess

import pytest

from interop.checking import ROOT
from interop.packaging.installs import INSTALLED

INSTALLING = "python3 -m venv .venv && .venv/bin/pip install -q . && "


@pytest.mark.parametrize("source", ["from-git", "from-wheel"])
def test_the_tour_of_the_readme_runs_outside_the_checkout(source, tmp_path):
    """There is no network here, so an environment that was installed beforehand stands in for the line's own."""
    [line] = [line for line in (ROOT / "README.md").read_text().splitlines() if line.startswith(INSTALLING)]
    (tmp_path / ".venv").symlink_to(installed := INSTALLED.folder / source)
    out = tmp_path / "wireproof-report"

    def run(script):
        argv = ["bash", "-c", script]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=900)

    demo = run(line.removeprefix(INSTALLING))

    assert run(
        ".venv/bin/python -c 'import wireproof, os; print(os.path.realpath(wireproof.__file__))'"
    ).stdout.startswith(str(installed.resolve()))
    assert demo.returncode == 0, demo.stdout + demo.stderr
    index = (out / "index.html").read_text()
    links = re.findall(r'href="([^"]+/report\.html)"', index)
    assert len(links) == 12
    for picture in (
        "The life of Shop",
        "Each store over time",
        "Sampled requests that failed",
        "coala.strategy=fedadam",
    ):
        assert picture in index
    assert all((out / link).is_file() for link in links)
    assert (tmp_path / re.search(r"wireproof replay (\S+)", demo.stdout)[1]).is_file()
    summary = json.loads((out / "simulation" / "summary.json").read_text())
    assert (summary["scenario"], summary["counters"]["fl_rounds"]) == ("datacenter", 25)
    assert {each["status"] for each in summary["invariants"]} == {"passed"}
    # Ten more stores get their share of 4,500 replicas.
    assert summary["counters"]["replicas_added"] > 1000
    assert summary["counters"]["tasks_placed"] > 443
    assert summary["counters"]["reconciles"] > 200
