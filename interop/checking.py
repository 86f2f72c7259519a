"""Runs `wireproof check` as a user would."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from interop.cache import CACHE
from wireproof_protos.plumbing.atomic import write_atomically
from wireproof_reports.files import load_report, render_json
from wireproof_reports.model import Implementation, Report

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = ROOT / "reports/published"


def check(
    *arguments: str | Path,
    publish_as: str | None = None,
    implementation: tuple[str, str] | None = None,
    timeout: float = 900,
) -> Report:
    """With WIREPROOF_PUBLISH set, a report that has a `publish_as` name is also kept in reports/published.

    `implementation` is the name and the version that head its column of the matrix.
    """
    with tempfile.TemporaryDirectory() as out:
        argv = [sys.executable, "-m", "wireproof", "check", *map(str, arguments), "--out", out]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=timeout, cwd=ROOT)
        print(done.stdout, done.stderr)
        assert done.returncode in (0, 1), done.stderr
        report = load_report(Path(out))
    assert report.gate.passed == (done.returncode == 0)
    if publish_as and os.environ.get("WIREPROOF_PUBLISH"):
        name, version = implementation or (publish_as, "")
        named = report.model_copy(update={"implementation": Implementation(name=name, version=version)})
        write_atomically(PUBLISHED / f"{publish_as}.json", _portable(render_json(named)))
    return report


def _portable(text: str) -> str:
    """Without the paths of the machine that it ran on."""
    places = {f"{ROOT}/": "", str(CACHE): "$CACHE", sys.prefix: "$VENV", str(Path.home()): "$HOME"}
    places |= {path: f"${name}" for name, path in os.environ.items() if name.startswith("WIREPROOF_") and "/" in path}
    for path in sorted(places, key=len, reverse=True):
        text = text.replace(path, places[path])
    # Saved failures are not published.
    text = re.sub(r'"saved_as": ".*"', '"saved_as": ""', text)
    return re.sub(rf"{re.escape(tempfile.gettempdir())}/[\w.-]+", "$TMP", text)
