"""Runs each suite against its reference many times on a busy machine, and shows any result that differs."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wireproof_reference.services import SERVICES
from wireproof_reports.files import load_report
from wireproof_reports.model import Report

_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def run_once(suite: str) -> Report:
    with tempfile.TemporaryDirectory() as out:
        argv = [sys.executable, "-m", "wireproof", "check", suite, "--reference", "--out", out]
        subprocess.run(argv, capture_output=True, check=False)
        return load_report(Path(out))


def differences(reports: list[Report]) -> Iterator[str]:
    for results in zip(*(report.results for report in reports), strict=True):
        counts = Counter(result.status for result in results)
        if len(counts) > 1:
            rarest = min(results, key=lambda result: counts[result.status])
            yield f"  {rarest.id} was {rarest.status} in {counts[rarest.status]} runs: {rarest.message}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SERVICES))
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=5, help="runs at a time, beside a busy loop for each core")
    arguments = parser.parse_args()
    steady = True
    with busy_cores(), ThreadPoolExecutor(arguments.jobs) as pool:
        runs = {suite: pool.map(run_once, [suite] * arguments.runs) for suite in arguments.suites}
        for suite, pending in runs.items():
            reports = list(pending)
            found = list(differences(reports))
            verdicts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(r.verdict for r in reports).items())
            print(f"{suite}: {verdicts}; {len(found)} requirements differ; load {os.getloadavg()[0]:.0f}", flush=True)
            print("".join(f"{line}\n" for line in found), end="", flush=True)
            steady &= not found
    return 0 if steady else 1


if __name__ == "__main__":
    sys.exit(main())
