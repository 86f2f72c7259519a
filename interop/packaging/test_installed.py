import os
import subprocess

import pytest

from interop.packaging.installs import INSTALLED


@pytest.mark.parametrize("source", ["from-git", "from-wheel"])
def test_the_demo_runs_outside_the_checkout(source, tmp_path):
    programs, installed = INSTALLED.folder / "from-git/bin", INSTALLED.folder / source
    environment = os.environ | {"PYTHONPATH": str(installed)}

    def run(*argv):
        return subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=900)

    demo = run(programs / "wireproof", "demo")

    assert run(programs / "python", "-c", "import wireproof; print(wireproof.__file__)").stdout.startswith(
        str(installed)
    )
    assert demo.returncode == 0, demo.stdout + demo.stderr
    index = (tmp_path / "wireproof-report/index.html").read_text()
    pages = sorted(tmp_path.glob("wireproof-report/*/report.html"))
    assert len(pages) >= 2
    assert [page for page in pages if f'href="{page.parent.name}/report.html"' not in index] == []
