"""Finds and reads the user's own source files."""

import json
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from wireproof_conformance.engine.options.common import CheckOptions
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.documents import MAX_FILE_BYTES

_NOT_SOURCE = ("node_modules", "vendor", "site-packages", "testdata", "dist", "build", str(CheckOptions.out))


def files_named(*patterns: str, within: Path = Path(), stop_at: str = "") -> Iterator[Path]:
    """Sorted, and in depth. A folder below `within` that holds the file `stop_at` is another project."""
    for folder, folders, names in os.walk(within):
        here = Path(folder)
        folders[:] = sorted(name for name in folders if _is_source(here / name, stop_at))
        paths = (here / name for name in sorted(names) if any(fnmatchcase(name, each) for each in patterns))
        yield from filter(Path.is_file, paths)


def _is_source(folder: Path, stop_at: str) -> bool:
    is_foreign = any(os.path.lexists(folder / name) for name in ("pyvenv.cfg", ".git", stop_at) if name)
    return not (folder.name.startswith(".") or folder.name in _NOT_SOURCE or is_foreign)


def submodules() -> list[str]:
    """Their files are another project's."""
    listed = text_of(path) if (path := Path(".gitmodules")).is_file() else ""
    return re.findall(r"^\s*path\s*=\s*(.*\S)", listed, re.MULTILINE)


def text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}.") from None
    return content.decode(json.detect_encoding(content), errors="replace")


def place(folder: Path) -> str:
    return "this folder" if folder == Path() else f"{folder}/"
