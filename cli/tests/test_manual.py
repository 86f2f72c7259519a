"""The manual agrees with the product. interop/packaging runs the README's tour and the tutorials."""

import filecmp
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from rich.console import Console

from wireproof import check
from wireproof.commands.defects import suites_with_defects
from wireproof.commands.demo import SHOWN_DEFECT
from wireproof.commands.saved import write_matrix
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_reports.terminal import print_report
from wireproof_simulator.scenario.registry import world_kinds

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "reports/published/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_TOUR, TESTS = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", README, re.DOTALL))


def test_the_failure_in_the_readme_is_a_real_one():
    [shown] = re.findall(r"```text\n(.*?)```", README, re.DOTALL)
    report = check("composition", reference=True, defect=SHOWN_DEFECT, only=shown.split()[1])

    print_report(report, console := Console(width=200, record=True))

    assert set(shown.splitlines()) <= set(console.export_text().splitlines())


def test_the_changelog_begins_with_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]

    assert re.findall(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == version


def test_ci_runs_the_test_command_of_the_readme():
    [line] = TESTS

    assert f"\n{line} " in (ROOT / ".ci/run").read_text()


def test_the_readme_counts_the_requirements():
    ids = {each.id for name in suites_with_defects() for each in load_suite(name).requirements}
    counts = [sum(id_.startswith(prefix) for id_ in ids) for prefix in ("XFN", "XCO", "PRO", "NOM", "FL")]

    assert list(map(int, re.findall(r"\) \| (\d+) \|", README))) == counts


def test_every_suite_and_world_has_its_table():
    text = "".join(page.read_text() for page in PAGES)

    assert sorted(re.findall(r"<!-- requirements of ([\w-]+) -->", text)) == sorted(suites_with_defects())
    ours = {name for name, kind in world_kinds().items() if kind.section.__module__.startswith("wireproof_simulator")}
    assert ours <= set(re.findall(r"<!-- keys of (\w+) -->", text))


def test_the_generated_tables_are_current():
    done = subprocess.run([sys.executable, ROOT / "docs/generate.py", "--check"], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]+)", README)}

    assert set(ROOT.glob("docs/**/*.md")) - linked == set()


def test_the_published_matrix_is_that_of_the_published_reports(tmp_path):
    published = ROOT / "reports/published"

    write_matrix([str(published)], tmp_path)

    stale = [name for name in ("matrix.md", "matrix.html") if not filecmp.cmp(tmp_path / name, published / name)]
    assert stale == [], "run `python -m interop.publish --matrix`"
