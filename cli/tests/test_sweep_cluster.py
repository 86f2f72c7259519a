"""`wireproof sweep` on a real Dask scheduler with two workers, all on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest

from cli.tests.sweeping import PATIENCE, hashes, sweep_in, under_way, wireproof, write_scenario
from wireproof_conformance.engine.sockets import free_address, wait_for

pytest.importorskip("distributed", reason="the extra `cluster` is not installed")

# Even without a dashboard, Dask serves HTTP, and by default on every interface.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """Its processes run in a folder of their own, where the scenario's files are not."""

    def __init__(self, folder, stack):
        self._folder, self._stack, self._log = folder, stack, folder / "log"
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        assert wait_for(lambda: file.exists() and file.read_text().endswith("}"), PATIENCE)
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count):
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self._folder]
        workers = [self._start("worker", self.address, *options) for _ in range(count)]
        assert wait_for(lambda: self._log.read_text().count("Registered to") == count, PATIENCE)
        return workers

    def _start(self, role, *options):
        log = self._stack.enter_context(self._log.open("a"))
        argv = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *map(str, options)]
        process = self._stack.enter_context(subprocess.Popen(argv, cwd=self._folder, stdout=log, stderr=log))
        self._stack.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path, tmp_path_factory):
    write_scenario(tmp_path)
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.mark.thorough
def test_a_cluster_finds_what_local_processes_do_and_is_survived_piece_by_piece(cluster, tmp_path):
    first, _ = cluster.add_workers(2)
    options = ["--seeds", 6, "--defect", "never-retries"]
    for out, where in (("local", ["--jobs", 1]), ("dask", ["--scheduler", cluster.address])):
        assert wireproof(tmp_path, "sweep", "small.yaml", *options, *where, "--out", out).returncode == 1

    local, dask = (sweep_in(tmp_path / out) for out in ("local", "dask"))
    assert hashes(local) == hashes(dask)
    assert len(set(hashes(dask).values())) == 6
    assert [each["scenario"] for each in local["failures"]] == [each["scenario"] for each in dask["failures"]]

    with under_way(tmp_path, "--seeds", 40, "--scheduler", cluster.address, "--out", "one-lost") as process:
        first.kill()
        process.communicate(timeout=PATIENCE)

    sweep = sweep_in(tmp_path / "one-lost")
    assert (process.returncode, len(sweep["runs"]), sweep["workers_lost"]) == (0, 40, 1)

    with under_way(tmp_path, "--seeds", 100_000, "--scheduler", cluster.address, "--wait", 5) as process:
        cluster.scheduler.kill()
        _, errors = process.communicate(timeout=PATIENCE)

    sweep = sweep_in(tmp_path / "wireproof-report")
    assert (process.returncode, sweep["runs"][0]["verdict"]) == (2, "passed")
    assert "the scheduler no longer answers" in sweep["stopped"]
    assert "Traceback" not in errors


@pytest.mark.waits
def test_a_cluster_without_workers_is_given_up(cluster, tmp_path):
    # The scheduler has the same time for each answer, and a busy machine can stall it for several seconds.
    ran = wireproof(tmp_path, "sweep", "small.yaml", "--scheduler", cluster.address, "--wait", 20)

    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert "no worker for 20 s" in ran.stderr


def test_a_closed_port_gets_one_line(tmp_path):
    write_scenario(tmp_path)

    ran = wireproof(tmp_path, "sweep", "small.yaml", "--scheduler", f"tcp://{free_address()}", "--wait", 1)

    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert "cannot connect" in ran.stderr
