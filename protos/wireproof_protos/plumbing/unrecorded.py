"""Reports that come without a record: written by wireproof 0.1.0, or copied without their folder's hidden file."""

import contextlib
import json
import re
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

_HEAD_BYTES = 1024
_BEGINNINGS = {
    ".json": rb'\{\s*"schema": ?"wireproof\.(report|simulation|sweep|snapshot)/',
    ".jsonl": rb'\{"check": ".*?", "direction": |\{"time": [^,]+, "event": ',
    ".html": r"<!doctype html>.* · wireproof</title>".encode(),
    ".xml": rb'<\?xml [^>]*>\s*<testsuites [^>]*>\s*<testsuite name="wireproof\.',
    ".svg": rb'<svg [^>]*aria-label="wireproof ',
    ".md": rb"# [^\n]*\n\n(\*\*\d+ of \d+ MUSTs judged|A verdict covers the suite's requirements)",
    ".csv": rb"round,task_id,began,",
}


def recognised(folder: Path, name: str) -> list[str]:
    """The file, if it begins as one of wireproof's does, and the saved failures that it names."""
    file = folder / name
    if not _is_plain(file) or file.suffix not in _BEGINNINGS:
        return []
    with file.open("rb") as content:
        head = content.read(_HEAD_BYTES)
    # A run that sent nothing has an empty transcript.
    if not (re.match(_BEGINNINGS[file.suffix], head, re.DOTALL) or (file.suffix == ".jsonl" and not head)):
        return []
    found = [name]
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        found += _failures_of(folder, json.loads(file.read_bytes())) if file.suffix == ".json" else ()
    return found


def archive(folder: Path, names: Sequence[str]) -> None:
    with (
        tempfile.NamedTemporaryFile(dir=folder, prefix="earlier-reports-", suffix=".zip", delete=False) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as copies,
    ):
        for name in dict.fromkeys(names):
            copies.write(folder / name, name)


def _failures_of(folder: Path, report: Any) -> Iterator[str]:
    """Those that still hold what the report says of them."""
    for failure in report.get("failures", ()):
        if _is_plain(file := folder / "failures" / Path(failure["file"]).name):
            *comments, scenario = file.read_text().split("\n", 2)
            if scenario == failure["scenario"] and comments[0].startswith("# Saved by wireproof sweep."):
                yield f"failures/{file.name}"
    for part in (part for result in report.get("results", ()) for part in result["cases"] or [result]):
        if part["failure"] and _is_plain(file := folder / "failures" / Path(part["failure"]["saved_as"]).name):
            yield f"failures/{file.name}"


def _is_plain(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()
