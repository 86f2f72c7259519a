"""The README's commands run, and the manual agrees with the product. interop/packaging runs the tour."""

import filecmp
import re
import subprocess
import sys
from pathlib import Path

import pytest

from wireproof.commands.defects import suites_with_defects
from wireproof.commands.saved import write_matrix
from wireproof_conformance.engine.authoring.suite import load_suite
from wireproof_simulator.scenario.registry import world_kinds

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "reports/published/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
_TOUR, EXAMPLES, TESTS = (block.splitlines() for block in re.findall(r"```sh\n(.*?)```", README, re.DOTALL))

needs_a_virtual_environment = pytest.mark.skipif(
    not Path(sys.prefix, "bin/activate").exists(), reason="the README's commands need a virtual environment"
)


def shell(folder, script):
    """This environment stands in for the one that the README installs."""
    (folder / ".venv").symlink_to(sys.prefix)
    return subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, text=True, timeout=900)


@needs_a_virtual_environment
@pytest.mark.parametrize("line", EXAMPLES[1:], ids=lambda line: line.split()[1])
def test_an_example_ends_as_the_readme_says(line, tmp_path):
    done = shell(tmp_path, f"{EXAMPLES[0]}\n{line}")

    assert done.returncode == (1 if "# exits with 1" in line else 0), done.stdout + done.stderr
    assert (tmp_path / "wireproof-report/report.html").is_file()
    assert bool(list(tmp_path.glob("wireproof-report/failures/*.yaml"))) == ("shrunk scenario" in line)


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
    assert set(world_kinds()) <= set(re.findall(r"<!-- keys of (\w+) -->", text))


def test_the_generated_tables_are_current():
    done = subprocess.run([sys.executable, ROOT / "docs/generate.py", "--check"], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in README] == []


def test_the_published_matrix_is_that_of_the_published_reports(tmp_path):
    published = ROOT / "reports/published"

    write_matrix([str(published)], tmp_path)

    stale = [name for name in ("matrix.md", "matrix.html") if not filecmp.cmp(tmp_path / name, published / name)]
    assert stale == [], "run `python -m interop.publish --matrix`"
