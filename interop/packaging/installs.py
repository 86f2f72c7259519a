"""wireproof as users get it: from a git URL, and from a wheel built out of the source distribution."""

import subprocess
from pathlib import Path

from interop.cache import Program, run, virtual_environment
from interop.checking import ROOT

COMMIT = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()


def _install(folder: Path) -> None:
    virtual_environment(folder / "from-git", f"git+{ROOT.as_uri()}@{COMMIT}", "build")
    run(folder / "from-git/bin/python", "-m", "build", "--outdir", folder / "dist", ROOT)
    [wheel] = folder.glob("dist/*.whl")
    virtual_environment(folder / "from-wheel", "--no-deps", str(wheel))
    # The wheel borrows the dependencies that are already there.
    [own], [borrowed] = (folder.glob(f"{source}/lib/*/site-packages") for source in ("from-wheel", "from-git"))
    (own / "borrowed.pth").write_text(str(borrowed))


INSTALLED = Program("wireproof", _install, [COMMIT])
PROGRAMS = [INSTALLED]
