"""How long the whole Crossplane suite and `wireproof --help` take, each beside a floor from the same run."""

import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from wireproof_conformance.engine import reference_command
from wireproof_conformance.engine.process import Process
from wireproof_reports.files import load_report

WIREPROOF = str(Path(sys.executable).with_name("wireproof"))
SUITE_TARGET_SECONDS, HELP_TARGET_SECONDS = 15.0, 0.4


def median_seconds(action: Callable[[], object], runs: int) -> float:
    def once() -> float:
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(runs))


def quietly(*argv: str) -> Callable[[], object]:
    return lambda: subprocess.run(argv, check=True, capture_output=True)


def launch_the_function() -> None:
    process = Process(shlex.split(reference_command("crossplane", "--insecure", "--address", "127.0.0.1:0")))
    process.first_line(60)
    process.stop()


def main() -> int:
    with tempfile.TemporaryDirectory() as out:
        suite = median_seconds(quietly(WIREPROOF, "check", "crossplane", "--reference", "--out", out), 5)
        report = load_report(Path(out))
    launches = len(report.logs) * median_seconds(launch_the_function, 5)
    help_, python = (median_seconds(quietly(*argv), 15) for argv in ((WIREPROOF, "--help"), (sys.executable, "-c", "")))

    print(f"whole suite       {suite:5.2f} s  (target {SUITE_TARGET_SECONDS:g} s; {report.coverage})")
    print(f"  {suite / launches:.1f} times the {launches:.2f} s that {len(report.logs)} launches of the function take")
    print(f"wireproof --help  {help_:5.2f} s  (target {HELP_TARGET_SECONDS:g} s)")
    print(f"  {help_ / python:.1f} times the {python:.3f} s of an empty Python")
    return 0 if suite <= SUITE_TARGET_SECONDS and help_ <= HELP_TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
