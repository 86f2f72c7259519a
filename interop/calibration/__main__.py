"""Runs the calibration's scenarios on real programs and in the simulator, and publishes docs/calibration.md."""

import argparse
import os
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from interop.calibration.families import FAMILIES
from interop.calibration.family import Family, RealRun
from interop.calibration.publishing import line, publish
from interop.calibration.rows import Unmeasured, rows_of
from interop.commands import leave_the_network
from wireproof_simulator.scenario.load import load_scenario

RUNS = 3
LOAD_SECONDS = 5


def _measure(family: Family, scenario: str) -> RealRun:
    loads = []
    # In memory, since the simulated disks take no time, and many nodes would wait for one real disk.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, ThreadPoolExecutor(1) as pool:
        run = pool.submit(family.run_real, load_scenario(family.scenarios[scenario]), Path(folder))
        while not run.done():
            loads.append(os.getloadavg()[0])
            wait([run], LOAD_SECONDS)
        print(scenario, values := run.result(), flush=True)
    return RealRun(values=values, load=round(statistics.fmean(loads or os.getloadavg()), 1), cores=os.cpu_count() or 1)


def main() -> int:
    everything = [(family, scenario) for family in FAMILIES for scenario in family.scenarios]
    parser = argparse.ArgumentParser(prog="python -m interop.calibration", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="scenarios or worlds to run for real; by default all")
    parser.add_argument("--simulated", action="store_true", help="keep the real runs, and only simulate again")
    parser.add_argument(
        "--at-once", type=int, choices=(1, 2, 3), default=RUNS, help="how many real runs share the machine"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - {name for family, scenario in everything for name in (family.world, scenario)}:
        parser.error(f"there is no {min(unknown)}. The scenarios are {', '.join(name for _, name in everything)}.")
    if not options.simulated:
        chosen = [each for each in everything if {each[0].world, each[1]} & set(options.names) or not options.names]
        leave_the_network("interop.calibration", [program for family, _ in chosen for program in family.programs])
        for family, scenario in chosen:
            with ThreadPoolExecutor(options.at_once) as pool:
                family.keep(scenario, list(pool.map(_measure, [family] * RUNS, [scenario] * RUNS)))
    try:
        rows = [row for family, scenario in everything for row in rows_of(family, scenario)]
    except Unmeasured as error:
        sys.exit(str(error))
    publish(rows)
    print(*map(line, rows), sep="\n")
    return int(any(not (row.agrees or row.reason) for row in rows))


if __name__ == "__main__":
    sys.exit(main())
