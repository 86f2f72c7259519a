"""All four worlds through the command, and `wireproof demo`."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree as Xml

import pytest

from wireproof_protos.plumbing.out_folder import write_own

WIREPROOF = [sys.executable, "-m", "wireproof"]
SMALL = Path(__file__).parents[2] / "simulator" / "tests" / "samples" / "scenario-1.yaml"


def wireproof(folder, *arguments, **environment):
    argv = [*WIREPROOF, *map(str, arguments)]
    return subprocess.run(argv, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=1200)


def test_processes_agree_on_the_hash_and_a_limit_gates(tmp_path):
    def run(out, hash_seed, *options):
        done = wireproof(tmp_path, "simulate", SMALL, "--out", out, *options, PYTHONHASHSEED=hash_seed)
        return done, json.loads((tmp_path / out / "summary.json").read_text())

    passed, first = run("a", "1", "--set", "seed=4")
    failed, second = run("b", "2", "--seed", 4, "--exact", "--set", "limits.fl_round_time.max=1s")

    assert (passed.returncode, failed.returncode) == (0, 1), passed.stdout + failed.stderr
    assert first["trace_hash"] == second["trace_hash"]
    assert (tmp_path / "a" / "rounds.csv").read_text() == (tmp_path / "b" / "rounds.csv").read_text()
    assert "FAILED fl_round_time: Mean round time: at most 1 s." in failed.stdout
    cases = Xml.parse(tmp_path / "b" / "junit.xml").iter("testcase")
    assert [case.get("name") for case in cases if case.find("failure") is not None] == ["fl_round_time"]

    refused = wireproof(tmp_path, "simulate", SMALL, "--out", "a", "--set", "coala.client=3")

    assert (refused.returncode, list((tmp_path / "a").iterdir())) == (2, [])


def test_scenarios_are_listed_by_suite(tmp_path):
    listed = json.loads(wireproof(tmp_path, "list", "scenarios", "coala-server", "--json").stdout)

    assert [each["name"] for each in listed] == ["datacenter", "federated"]


@pytest.mark.skipif(not shutil.which("pgrep"), reason="it needs pgrep to find the demo's children")
def test_a_terminated_demo_leaves_no_process_and_no_index(tmp_path):
    write_own(tmp_path / "tour" / "index.html", "of an earlier run")
    with subprocess.Popen([*WIREPROOF, "demo", "--out", "tour"], cwd=tmp_path, stdout=subprocess.DEVNULL) as demo:
        while demo.poll() is None and not (tmp_path / "tour" / "simulation").exists():
            time.sleep(0.05)
        children = subprocess.run(["pgrep", "-P", str(demo.pid)], capture_output=True, text=True).stdout.split()
        demo.send_signal(signal.SIGTERM)

    assert (demo.returncode, len(children) > 1) == (130, True)
    for child in children:
        with pytest.raises(ProcessLookupError):
            os.kill(int(child), 0)
    assert not (tmp_path / "tour" / "index.html").exists()
