"""How long the whole Prophet suite takes against the reference, beside its longest wait from the same run."""

import sys
import tempfile
from pathlib import Path

from benchmarks.crossplane_suite import WIREPROOF, median_seconds, quietly
from wireproof_reports.files import load_report

TARGET_SECONDS = 90.0


def main() -> int:
    with tempfile.TemporaryDirectory() as out:
        command = (WIREPROOF, "check", "prophet", "--reference", "--out", out)
        suite = median_seconds(quietly(*command), 3)
        coverage = load_report(Path(out)).coverage
        # The scheduling checks are played together, and none of them can end before this one.
        longest = median_seconds(quietly(*command, "--only", "PRO-SCH-009"), 3)
        shortest = median_seconds(quietly(*command, "--only", "PRO-ID-001"), 3)

    print(f"whole suite   {suite:5.1f} s  (target {TARGET_SECONDS:g} s; {coverage})")
    print(f"  {suite / longest:.1f} times the {longest:.1f} s of its longest wait alone, PRO-SCH-009")
    print(f"  {suite / shortest:.1f} times the {shortest:.1f} s of one quick check, PRO-ID-001")
    return 0 if suite <= TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
