"""Simulated stores against the real server in real time, beside the simulated reference on the same scenario."""

import os
import subprocess
import sys
from pathlib import Path

from conformance.tests.prophet_servers import started
from interop.checking import PUBLISHED, ROOT
from interop.prophet.installs import MATRIXCUBE
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.plumbing.atomic import write_atomically
from wireproof_reports.simulation import SimulationSummary

SCENARIO = (Path(__file__).parent / "lost-store.yaml").relative_to(ROOT)


def simulate(name, out, *flags):
    argv = [sys.executable, "-m", "wireproof", "simulate", SCENARIO, "--out", out, *flags]
    done = subprocess.run(argv, capture_output=True, text=True, cwd=ROOT, timeout=600)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    text = (out / "summary.json").read_text()
    if os.environ.get("WIREPROOF_PUBLISH"):
        (PUBLISHED / "simulations").mkdir(exist_ok=True)
        write_atomically(PUBLISHED / "simulations" / f"{SCENARIO.stem}-{name}.json", text)
    return SimulationSummary.model_validate_json(text)


def time_to_repair(summary):
    return next(figure.value for figure in summary.figures if figure.name == "time_to_repair")


def test_the_real_server_repairs_a_lost_store_about_as_fast_as_the_simulated_reference(tmp_path):
    argv = [MATRIXCUBE.folder / "server", "-address", free_address(), "-dir", tmp_path, "-max-down-time", "15s"]
    with started(list(map(str, argv))) as address:
        real = simulate("matrixcube", tmp_path / "real", "--target", f"prophet={address}", "--disposable")
    simulated = simulate("reference", tmp_path / "simulated")

    assert (real.outcome.kind, simulated.outcome.kind) == ("repaired", "repaired")
    assert {each.name for each in real.invariants} == {
        "prophet-keeps-up",
        *(each.name for each in simulated.invariants),
    }
    assert 0.5 < time_to_repair(real) / time_to_repair(simulated) < 2
