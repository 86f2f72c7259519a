import shutil
import subprocess

import pytest

from interop.checking import ROOT
from interop.ci.installs import ACTIONLINT


@pytest.fixture
def lint(tmp_path):
    def lint(workflow):
        for folder in (".git", ".github/workflows"):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "action.yml", tmp_path)
        (tmp_path / ".github/workflows/check.yml").write_text(workflow)
        tools = ACTIONLINT.folder / "env/bin"
        argv = [tools / "actionlint", "-oneline", f"-shellcheck={tools / 'shellcheck'}"]
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == bool(done.stdout), done.stderr
        return done.stdout

    return lint
