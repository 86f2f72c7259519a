"""Two small Go programs around MatrixCube, which is a library and ships no server."""

import shutil
from pathlib import Path

from interop.cache import Program, run

SOURCES = Path(__file__).parent / "programs"


def _build(folder: Path) -> None:
    """Leaves `server` and `client` in the folder. go.mod pins every version."""
    sources = shutil.copytree(SOURCES, folder / "sources")
    run("go", "build", "-mod=mod", "-o", f"{folder}/", "./server", "./client", cwd=sources)


MATRIXCUBE = Program("matrixcube", _build, sorted(path for path in SOURCES.rglob("*") if path.is_file()))

PROGRAMS = [MATRIXCUBE]
