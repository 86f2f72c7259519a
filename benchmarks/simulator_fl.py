"""10,000 FL clients with 1,000 in each round, beside a tenth of both on a tenth of the machines.

    python -m benchmarks.simulator_fl

Each run has a new process, for its peak memory, and is timed in CPU seconds, with its set-up and its real training.
"""

import sys
from pathlib import Path

from benchmarks.simulator_speed import apart, judge, run, MOST_FOR_TEN_TIMES

SCENARIO = Path(__file__).with_name("scenarios") / "federation.yaml"
TENTH = ("coala.clients=1000", "coala.clients_per_round=100", "machines.count=100")
LEAST = ("coala.clients=1", "coala.clients_per_round=1", "machines.count=10")
