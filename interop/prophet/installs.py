"""Small Go programs around MatrixCube, which is a library and ships no server."""

import shutil
from pathlib import Path

from interop.cache import Program, run

SOURCES = Path(__file__).parent / "programs"


def _build(folder: Path) -> None:
    """Leaves `server`, `client` and `store` in the folder. go.mod pins every version."""
    sources = shutil.copytree(SOURCES, folder / "sources")
    # The tag only adds a method, by which a store hands out its raft logs.
    flags = ("-mod=mod", "-tags=matrixone_test", "-ldflags=-s -w")
    run("go", "build", *flags, "-o", f"{folder}/", "./server", "./client", "./store", cwd=sources)


MATRIXCUBE = Program("matrixcube", _build, sorted(path for path in SOURCES.rglob("*") if path.is_file()))

PROGRAMS = [MATRIXCUBE]
