"""10,000 FL clients with 1,000 in each round, beside a tenth of both on a tenth of the machines. All really train.

python -m benchmarks.simulator_fl
"""

import sys
from pathlib import Path

from benchmarks.scaling import scales

if __name__ == "__main__":
    met = scales(
        Path(__file__).with_name("scenarios") / "federation.yaml",
        tenth=("coala.clients=1000", "coala.clients_per_round=100", "machines.count=100"),
        least=("coala.clients=1", "coala.clients_per_round=1", "machines.count=10"),
        counters=("fl_rounds", "fl_uploads", "tasks_placed"),
    )
    sys.exit(0 if met else 1)
