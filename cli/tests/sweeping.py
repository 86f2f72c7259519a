"""What the tests of `wireproof sweep` share."""

import json
import subprocess
import sys
from contextlib import contextmanager

WIREPROOF = [sys.executable, "-m", "wireproof"]
PATIENCE = 600

INVENTORY = "name,zone,rack\na,east,1\nb,west,1\nc,north,2\n"
SCENARIO = """\
duration: 10m
settle: 5m
machines: {inventory: machines.csv}
crossplane: {composites: 2}
chaos: {faults_per_hour: 60, longest: 7m}
"""
"""With `--defect never-retries`, it fails where the function is away for two deadlines."""


def write_scenario(folder):
    (folder / "machines.csv").write_text(INVENTORY)
    (folder / "small.yaml").write_text(SCENARIO)


def wireproof(folder, *arguments):
    argv = [*WIREPROOF, *map(str, arguments)]
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)


@contextmanager
def under_way(folder, *arguments):
    """A sweep that has reported its first run."""
    argv = [*WIREPROOF, "sweep", "small.yaml", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=folder, text=True, start_new_session=True, **pipes) as process:
        try:
            assert process.stderr.readline().startswith("[1/")
            yield process
        finally:
            process.kill()


def sweep_in(folder):
    return json.loads((folder / "sweep.json").read_text())


def hashes(sweep):
    return {(run["variant"], run["seed"]): run["trace_hash"] for run in sweep["runs"]}
