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

FAULTY_SCHEDULER = """
import signal

def dask_setup(scheduler):
    answer, calls = scheduler.handlers["{request}"], []

    async def faulty(comm, **arguments):
        calls.append(comm)
        if len(calls) == {call}:
            {fault}
        return await answer(**arguments)

    scheduler.handlers["{request}"] = faulty
"""


class Cluster:
    """Its processes run in a folder of their own, where the scenario's files are not."""

    def __init__(self, folder, stack, *options):
        self._folder, self._stack, self._log = folder, stack, folder / "log"
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file, *options)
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


def sweep_on_faulty_cluster(folder, cluster_folder, **fault):
    write_scenario(folder)
    (cluster_folder / "fault.py").write_text(FAULTY_SCHEDULER.format(**fault))
    with ExitStack() as stack:
        cluster = Cluster(cluster_folder, stack, "--preload", cluster_folder / "fault.py")
        cluster.add_workers(1)
        return wireproof(folder, "sweep", "small.yaml", "--seeds", 8, "--scheduler", cluster.address, "--wait", 20)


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

    with under_way(tmp_path, "--seeds", 100_000, "--scheduler", cluster.address, "--wait", 20) as process:
        cluster.scheduler.kill()
        _, errors = process.communicate(timeout=PATIENCE)

    sweep = sweep_in(tmp_path / "wireproof-report")
    assert (process.returncode, sweep["runs"][0]["verdict"]) == (2, "passed")
    assert "the scheduler no longer answers" in sweep["stopped"]
    assert "Traceback" not in errors


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("asked", "call", "sent"), [("broadcast", 1, "SIGSTOP"), ("gather", 1, "SIGKILL"), ("gather", 3, "SIGKILL")]
)
def test_a_scheduler_that_fails_while_it_answers_gets_one_line(tmp_path, tmp_path_factory, asked, call, sent):
    folder, fault = tmp_path_factory.mktemp("cluster"), f"signal.raise_signal(signal.{sent})"

    ran = sweep_on_faulty_cluster(tmp_path, folder, request=asked, call=call, fault=fault)

    assert ran.returncode == 2
    assert "the scheduler no longer answers" in ran.stdout + ran.stderr
    assert [line for line in ran.stderr.splitlines() if not line.startswith("[") and "--scheduler" not in line] == []


@pytest.mark.thorough
def test_a_result_whose_connection_drops_is_fetched_again(tmp_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")

    ran = sweep_on_faulty_cluster(tmp_path, folder, request="gather", call=2, fault="comm.abort()")

    assert ran.returncode == 0, ran.stderr
    assert [run["seed"] for run in sweep_in(tmp_path / "wireproof-report")["runs"]] == list(range(1, 9))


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
