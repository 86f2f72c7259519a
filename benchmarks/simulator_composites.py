"""10,000 composites beside 1,000, which get a tenth of the workers and function replicas.

python -m benchmarks.simulator_composites
"""

import sys
from pathlib import Path

from benchmarks.scaling import scales

SCENARIO = Path(__file__).with_name("scenarios") / "composites.yaml"
TENTH = ("crossplane.composites=1000", "crossplane.workers=10", "crossplane.function_replicas=3")

if __name__ == "__main__":
    met = scales(
        SCENARIO, tenth=TENTH, least=("crossplane.composites=1",), counters=("reconciles", "reconciles_replayed")
    )
    sys.exit(0 if met else 1)
