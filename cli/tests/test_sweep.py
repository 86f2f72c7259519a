"""`wireproof sweep` in local processes, as a user runs it."""

import json
import os
import shlex
import signal
import sys
from xml.etree import ElementTree as Xml

import psutil
import pytest
import yaml
from typer.testing import CliRunner

from cli.tests.sweeping import PATIENCE, hashes, sweep_in, under_way, wireproof, write_scenario
from wireproof.commands.sweep import command
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing.out_folder import OutFolder
from wireproof_simulator.scenario.load import load_scenario
from wireproof_simulator.simulate import simulate


@pytest.fixture
def folder(tmp_path):
    write_scenario(tmp_path)
    return tmp_path


def test_a_passing_sweep_has_the_hashes_of_single_runs_and_repeatable_variants(folder):
    options = ["--seeds", 2, "--first-seed", 5, "--jobs", 2, "--vary", "crossplane.workers=1,9", "--each", "zone"]

    ran = wireproof(folder, "sweep", "small.yaml", *options, "--lose-for", "1m")

    sweep = sweep_in(folder / "wireproof-report")
    assert (ran.returncode, sweep["verdict"], sweep["failures"]) == (0, "passed", [])
    assert "crossplane.workers=9, without zone north" in ran.stdout
    assert len(set(hashes(sweep).values())) == 12
    for variant in sweep["variants"]:
        words = shlex.split(variant["command"])
        alone = simulate(load_scenario(folder / words[2], words[4::2]), seed=6)
        assert hashes(sweep)[variant["label"], 6] == alone.trace_hash
    depths = [variant["distributions"]["queue_depth_max"]["max"] for variant in sweep["variants"]]
    assert depths == [1, 1, 1, 0, 0, 0]
    assert Xml.parse(folder / "wireproof-report/junit.xml").getroot().get("tests") == "12"


def test_a_failure_is_shrunk_to_a_file_that_a_plain_simulate_reproduces(folder):
    (failures := folder / "out/deep/failures").mkdir(parents=True)
    OutFolder(failures.parent).write({"failures/999.yaml": "# Saved by an earlier sweep.\n"})
    (failures / "998.yaml").write_text("# The user's own.\n")

    ran = wireproof(folder, "sweep", "small.yaml", "--seeds", 6, "--defect", "never-retries", "--out", "out/deep")

    [failure] = sweep_in(folder / "out/deep")["failures"]
    assert (ran.returncode, failure["cause"]["name"], failure["shrinking"]) == (1, "composites-ready", "finished")
    assert {file.name for file in failures.iterdir()} == {f"{failure['seed']}.yaml", "998.yaml"}
    saved = yaml.safe_load((failures / f"{failure['seed']}.yaml").read_text())
    assert (len(saved["faults"]), saved["crossplane"], "chaos" in saved) == (1, {"composites": 1}, False)
    assert failure["command"] in ran.stdout

    again = wireproof(folder / "out", "simulate", f"deep/failures/{failure['seed']}.yaml")

    summary = json.loads((folder / "out/wireproof-report/summary.json").read_text())
    assert (again.returncode, summary["seed"], summary["defect"]) == (1, failure["seed"], "never-retries")
    assert failure["cause"]["detail"] in again.stdout


def test_a_killed_worker_costs_no_run(folder):
    with under_way(folder, "--seeds", 60, "--jobs", 2) as process:
        psutil.Process(process.pid).children()[0].kill()
        output, _ = process.communicate(timeout=PATIENCE)

    sweep = sweep_in(folder / "wireproof-report")
    assert (process.returncode, sweep["workers_lost"]) == (0, 1)
    assert [run["seed"] for run in sweep["runs"]] == list(range(1, 61))
    assert "It lost 1 worker" in output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_sweep_keeps_its_runs_passes_nothing_and_leaves_no_process(folder, number):
    with under_way(folder, "--seeds", 100_000, "--jobs", 1) as process:
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, number)
        output, errors = process.communicate(timeout=PATIENCE)

    sweep = sweep_in(folder / "wireproof-report")
    assert (process.returncode, sweep["verdict"], sweep["runs"][0]["verdict"]) == (2, "incomplete", "passed")
    assert "not run" in output
    assert "Traceback" not in errors
    assert Xml.parse(folder / "wireproof-report/junit.xml").getroot().get("errors") == "1"
    assert [worker.is_running() for worker in workers] == [False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--jobs 2 --scheduler tcp://127.0.0.1:1", "Give one of them"),
        ("--vary crossplane.workers=3", "two or more different values"),
        ("--vary crossplane.workers=1,0", "--vary crossplane.workers: "),
        ("--vary crossplane.wrokers=1,2", "Did you mean workers"),
        ("--vary duration=1m,2m --vary duration=3m,4m", "given twice"),
        ("--vary seed=1,2", "use --seeds"),
        ("--vary duration=1m,9m --set crossplane.create_over=2m", "with duration=1m: "),
        ("--scheduler=", "is not an address"),
        ("--lose-at 1m", "go with --each"),
        ("--each zone --lose-for 5", "--lose-for: '5' has no unit"),
        ("--defect never-retrys", "Did you mean never-retries"),
        ("--out small.yaml", "cannot write there"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(folder, monkeypatch, options, message):
    monkeypatch.chdir(folder)

    error = CliRunner().invoke(command, ["small.yaml", *options.split()]).exception

    assert isinstance(error, InputError)
    assert message in str(error)
    assert not (folder / "wireproof-report").exists()


def test_a_scheduler_without_dask_names_the_extra(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setitem(sys.modules, "distributed", None)

    error = CliRunner().invoke(command, ["small.yaml", "--scheduler", "tcp://127.0.0.1:1"]).exception

    assert isinstance(error, InputError)
    assert "extra `cluster`" in str(error)
