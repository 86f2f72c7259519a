"""Puts the reference Prophet's defects in front of real stores, and publishes what they do in docs/real-stores.md."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from interop.commands import leave_the_network
from interop.stores.harms import findings
from interop.stores.harms.stage import Exercise
from interop.stores.harms.trials import HARMLESS, TRIALS
from interop.stores.installs import PROGRAMS

AT_ONCE = 4


def _try(exercise: Exercise, defect: str | None = None) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        harm = exercise.harm(Path(folder), defect)
    print(f"{exercise.name} with {defect or 'no defect'}: {harm or 'no harm'}", flush=True)
    return harm


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m interop.stores.harms", description=__doc__)
    parser.add_argument("defects", nargs="*", metavar="DEFECT", help="by default all")
    parser.add_argument("--page", action="store_true", help="run nothing, and only write the page again")
    options = parser.parse_args()
    if unknown := set(options.defects) - TRIALS.keys():
        parser.error(f"there is no trial of {min(unknown)}. interop/stores/harms/trials.py lists them.")
    found = findings.load()
    if not options.page:
        leave_the_network("interop.stores.harms", PROGRAMS)
        defects = options.defects or list(TRIALS)
        exercises = [TRIALS[name] for name in defects]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            if any(list(pool.map(_try, dict.fromkeys(exercises)))):
                sys.exit("an exercise goes wrong without a defect, so it can show nothing of one. Is the machine busy?")
            found |= zip(defects, pool.map(_try, exercises, defects), strict=True)
    findings.publish(found)
    return int(any(bool(found[name]) == (name in HARMLESS) for name in TRIALS))


if __name__ == "__main__":
    sys.exit(main())
