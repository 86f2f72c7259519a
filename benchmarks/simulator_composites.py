"""10,000 composites beside the first release, and beside 1,000 with a tenth of the workers and function replicas.

    python -m benchmarks.simulator_composites

The copies of the built-in XR are alike, so they share their runs of the pipeline. The last row has no goal: there a
patch reads each XR's name, and 1,000 composites each run their own.
"""

import json
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from benchmarks.released import COMMIT, beside_the_release
from benchmarks.scaling import scales
from benchmarks.simulator_speed import judge
from wireproof_simulator.worlds.crossplane.manifests import BUILT_IN

SCENARIO = Path(__file__).with_name("scenarios").resolve() / "composites.yaml"
TENTH = ("crossplane.composites=1000", "crossplane.workers=10", "crossplane.function_replicas=3")
LEAST_SPEED_UP = 4

_SIMULATE = """
import json, sys
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate
summary = simulate(load_scenario(sys.argv[1], sys.argv[2:]), seed=1)
print(json.dumps([summary.verdict, summary.counters["reconciles"]]))
"""


def speed_up(settings: Sequence[str] = ()) -> float:
    """The release's CPU time over today's, for the same scenario and with Python's start."""
    then, now = beside_the_release(["-c", _SIMULATE, SCENARIO, *settings])
    times = []
    for label, runs in ((COMMIT, [then]), ("now", now)):
        if any(run.status or json.loads(run.output)[0] != "passed" for run in runs):
            sys.exit(f"the scenario does not pass ({label}), so its time means nothing")
        reconciles = json.loads(runs[0].output)[1]
        times.append(seconds := statistics.fmean(run.seconds for run in runs))
        judge(label, f"{seconds:.1f} s, {reconciles:,} reconciles, {reconciles / seconds:,.0f} a second", True)
    return times[0] / times[1]


def reading_the_name(folder: Path) -> list[str]:
    composition = yaml.safe_load((BUILT_IN / "app-composition.yaml").read_text())
    database = composition["spec"]["pipeline"][0]["input"]["resources"][0]
    database["patches"].append({"fromFieldPath": "metadata.name", "toFieldPath": "spec.owner"})
    (file := folder / "composition.yaml").write_text(yaml.safe_dump(composition))
    return [f"crossplane.xr={BUILT_IN / 'app.yaml'}", f"crossplane.composition={file}"]


def main() -> int:
    print("beside the release", flush=True)
    ratio = speed_up()
    is_fast = judge("speed-up", f"{ratio:.1f} (at least {LEAST_SPEED_UP})", ratio >= LEAST_SPEED_UP)
    print("beside a tenth", flush=True)
    counters = ("reconciles", "reconciles_replayed")
    grows_evenly = scales(SCENARIO, tenth=TENTH, least=("crossplane.composites=1",), counters=counters)
    print("a tenth, of which no two are alike", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        judge("speed-up", f"{speed_up([*TENTH, *reading_the_name(Path(folder))]):.1f}", True)
    return 0 if is_fast and grows_evenly else 1


if __name__ == "__main__":
    sys.exit(main())
