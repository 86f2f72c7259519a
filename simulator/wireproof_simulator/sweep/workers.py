"""Hands jobs to workers. Local processes and a Dask cluster differ only in how they implement `Workers`."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Protocol, TypeVar

from wireproof_reports.sweep import RunResult
from wireproof_simulator.sweep.job import Finished, Job

POLL_SECONDS = 0.5

Key = TypeVar("Key")


class WorkerLostError(Exception):
    """Every worker that took the job died."""


class Workers(Protocol):
    def lost(self) -> int:
        """How many have died so far."""

    def capacity(self) -> int:
        """How many jobs can run at once now. Raises InputError if there is no hope of any."""

    def submit(self, job: Job) -> Future[Finished]:
        """The job of a worker that dies is tried again a few times."""

    def result(self, done: Future[Finished]) -> Finished:
        """Raises WorkerLostError, or InputError if the workers are of no use."""

    def close(self) -> None:
        """Gives up whatever still runs."""


def run_all(workers: Workers, jobs: Iterable[tuple[Key, Job]]) -> Iterator[tuple[Key, Finished]]:
    """In the order of finishing. Jobs are taken as they are needed, with one in reserve for each worker."""
    untaken, running = iter(jobs), dict[Future[Finished], tuple[Key, Job]]()
    while True:
        room = max(0, 2 * max(1, workers.capacity()) - len(running))
        running |= {workers.submit(job): (key, job) for key, job in islice(untaken, room)}
        if not running:
            return
        for done in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
            key, job = running.pop(done)
            try:
                finished = workers.result(done)
            except WorkerLostError:
                finished = Finished(RunResult(seed=job.seed, verdict="lost"))
            yield key, finished
