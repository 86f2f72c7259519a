"""Regenerates reports/published: `python -m interop.publish [interop/NAME...]`.

It installs the real programs, runs the tests that publish a report, and makes the matrix. With --matrix it does only
the last. A report whose test is skipped or left out stays as it is.
"""

import os
import re
import subprocess
import sys

from interop.checking import PUBLISHED, ROOT


def _run(*argv: str) -> int:
    return subprocess.run(argv, cwd=ROOT, env=os.environ | {"WIREPROOF_PUBLISH": "1"}).returncode


def _publishing_tests(folders: list[str]) -> list[str]:
    files = sorted(file for folder in folders for file in (ROOT / folder).rglob("test_*.py"))
    return [
        str(file.relative_to(ROOT)) for file in files if re.search("publish_as|WIREPROOF_PUBLISH", file.read_text())
    ]


def main(arguments: list[str]) -> int:
    status = 0
    if arguments != ["--matrix"]:
        if not (tests := _publishing_tests(arguments or ["interop"])):
            sys.exit(f"no test in {' '.join(arguments)} publishes a report.")
        # One at a time: some programs hold fixed ports, and some checks measure time.
        pytest = ["interop/loopback-only", sys.executable, "-m", "pytest", *tests]
        status = _run(sys.executable, "-m", "interop.install", *tests) or _run(*pytest)
    for outdated in PUBLISHED.glob("matrix.*"):
        outdated.unlink()
    folder = str(PUBLISHED.relative_to(ROOT))
    return _run(sys.executable, "-m", "wireproof", "report", "matrix", folder, "--out", folder) or status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
