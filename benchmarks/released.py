"""The first release beside the working tree, for goals that are multiples of its speed.

Its commit is installed from this repository's history, into a cache outside the checkout.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from interop.cache import Program, run, virtual_environment

COMMIT = "eff7662"
ROOT = Path(__file__).resolve().parents[1]


def _install(folder: Path) -> None:
    archive = folder / "wireproof.tar.gz"
    run("git", "archive", "--prefix=wireproof/", "--output", archive, COMMIT, cwd=ROOT)
    virtual_environment(folder / "env", str(archive))


_RELEASE = Program("wireproof-released", _install, [COMMIT, sys.version])


class Timed(NamedTuple):
    seconds: float
    """CPU seconds, with those of the children that it waited for."""
    status: int
    output: str


def released_python() -> Path:
    """Installs the release at the first call."""
    _RELEASE.install()
    return _RELEASE.folder / "env/bin/python"


def timed(python: str | Path, arguments: Sequence[str | Path]) -> Timed:
    """It runs in an empty folder, so that it imports nothing from the checkout by chance. Give absolute paths."""
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([python, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True) as child,
    ):
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    return Timed(usage.ru_utime + usage.ru_stime, child.returncode, output)


def beside_the_release(
    arguments: Sequence[str | Path], for_release: Sequence[str | Path] = ()
) -> tuple[Timed, list[Timed]]:
    """Python with these arguments: once as released, and as it is now again and again for as long as that takes.

    So both meet the same machine. `for_release` takes the place of arguments that the release does not know.
    """
    with ThreadPoolExecutor(1) as pool:
        then = pool.submit(timed, released_python(), for_release or arguments)
        now = [timed(sys.executable, arguments)]
        while not then.done():
            now.append(timed(sys.executable, arguments))
    return then.result(), now
