"""Workers of a Dask cluster. Its scheduler gives the job of a lost worker to another."""

import asyncio
import contextlib
import logging
import re
import time
from collections.abc import Awaitable
from concurrent.futures import CancelledError, Future
from importlib.metadata import version
from typing import Any

from wireproof_protos.errors import InputError
from wireproof_simulator.sweep.job import Finished, Job, run_job
from wireproof_simulator.sweep.workers import WorkerLostError

COUNT_EVERY = 1.0
FETCH_RETRIES = 3
_WHICH_ADDRESS = "Give the tcp://HOST:PORT that `dask scheduler` prints."


class ClusterWorkers:
    def __init__(self, address: str, patience: float) -> None:
        """`patience` is how long to wait for the scheduler, and for a cluster without workers to get one."""
        if not re.fullmatch(r"((tcp|tls|wss?)://)?[^/\s]+:\d+", address):
            raise InputError(f"--scheduler: {address!r} is not an address. {_WHICH_ADDRESS}")
        try:
            import dask.config
            import distributed
        except ImportError:
            remedy = "Install wireproof with its extra `cluster`, or run `pip install distributed`."
            raise InputError(f"--scheduler needs Dask, which is not installed. {remedy}") from None
        # Dask logs tracebacks for what is reported here in one line.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        dask.config.set({"distributed.comm.retry.count": FETCH_RETRIES})
        self._dask: Any = distributed
        self._name = f"--scheduler {address}"
        self._patience = patience
        # The finalizer of a client that failed to start waits in vain, and prints a traceback. `close` does its work.
        client_class = type("Client", (distributed.Client,), {"__del__": lambda _: None})
        try:
            self._client = client_class(address, timeout=patience, set_as_default=False)
        except Exception as error:
            raise InputError(f"{self._name}: cannot connect: {str(error).rstrip('.')}. {_WHICH_ADDRESS}") from None
        self._threads: dict[str, int] = {}
        self._ever_seen: set[str] = set()
        self._counted_at = -COUNT_EVERY
        self._staffed_at = time.monotonic()

    def lost(self) -> int:
        with contextlib.suppress(InputError):
            self._count()
        return len(self._ever_seen - self._threads.keys())

    def capacity(self) -> int:
        if (now := time.monotonic()) > self._counted_at + COUNT_EVERY:
            self._count()
            self._counted_at = now
            if self._threads:
                self._staffed_at = now
            elif now > self._staffed_at + self._patience:
                remedy = "Start some with `dask worker`, or raise --wait."
                raise InputError(f"{self._name}: it has had no worker for {self._patience:g} s. {remedy}")
        return sum(self._threads.values())

    def submit(self, job: Job) -> Future[Finished]:
        try:
            remote = self._client.submit(run_job, job, pure=False)
            # Not Dask's executor, whose future stays pending for good if fetching the result fails.
            return asyncio.run_coroutine_threadsafe(_fetched(remote), self._client.loop.asyncio_loop)
        except Exception:
            if self._client.status == "running":
                raise
            raise self._scheduler_gone() from None

    def result(self, done: Future[Finished]) -> Finished:
        try:
            return done.result()
        except self._dask.KilledWorker:
            raise WorkerLostError from None
        except (CancelledError, OSError):
            raise self._scheduler_gone() from None
        except Exception as error:
            cause = str(error.__cause__ or error).strip().splitlines()[-1:] or [type(error).__name__]
            remedy = "The scheduler and every worker need the same wireproof and Python as this command."
            raise InputError(f"{self._name}: it cannot run a job: {cause[0].rstrip('.')}. {remedy}") from None

    def close(self) -> None:
        with contextlib.suppress(TimeoutError):  # The results are in, and the scheduler notices by itself.
            self._client.close()

    def _count(self) -> None:
        if self._client.status != "running":
            raise self._scheduler_gone()
        try:
            self._threads = self._client.nthreads(callback_timeout=self._patience)
        except Exception:
            raise self._scheduler_gone() from None
        if new := sorted(self._threads.keys() - self._ever_seen):
            self._ever_seen.update(new)
            self._check_installed(new)

    def _check_installed(self, workers: list[str]) -> None:
        """Dask ends a worker that cannot unpickle its job, so ask first, with a function that every Python has."""
        try:
            answers = self._client.run(
                version, "wireproof", workers=workers, on_error="return", callback_timeout=self._patience
            )
        except OSError:
            return  # Whoever went away is missed at the next count.
        for worker, answer in answers.items():
            if isinstance(answer, ImportError):
                raise InputError(f"{self._name}: the worker {worker} has no wireproof. Install it there.")

    def _scheduler_gone(self) -> InputError:
        return InputError(f"{self._name}: the scheduler no longer answers. Start it, and sweep again.")


async def _fetched(remote: Awaitable[Finished]) -> Finished:
    return await remote
