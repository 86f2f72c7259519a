"""Workers as processes of this machine.

Each has a pipe of its own, so a death costs one job. In a ProcessPoolExecutor it would break the whole pool.
"""

import contextlib
import os
import queue
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection, Pipe

from wireproof_simulator.sweep.job import Finished, Job, run_job
from wireproof_simulator.sweep.workers import WorkerLostError

ATTEMPTS = 3
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            # In a session of its own it misses the terminal's Ctrl-C. It ends when its pipe closes.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**_ONE_THREAD, **os.environ},
                start_new_session=True,
            )

    def end(self) -> None:
        self.process.kill()
        self.process.wait()


class LocalWorkers:
    def __init__(self, count: int) -> None:
        self._lost = 0
        self._count = count
        self._threads = ThreadPoolExecutor(count)
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._started: list[_Worker] = []
        self._lock = threading.Lock()
        self._closed = False

    def lost(self) -> int:
        return self._lost

    def capacity(self) -> int:
        return self._count

    def submit(self, job: Job) -> Future[Finished]:
        return self._threads.submit(self._run, job)

    def result(self, done: Future[Finished]) -> Finished:
        return done.result()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for worker in self._started:
            worker.end()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._started:
            worker.pipe.close()

    def _run(self, job: Job) -> Finished:
        for _ in range(ATTEMPTS):
            worker = self._take()
            try:
                worker.pipe.send(job)
                finished: Finished = worker.pipe.recv()
            except (EOFError, OSError):
                worker.end()
                worker.pipe.close()
                with self._lock:
                    self._lost += not self._closed
            else:
                self._idle.put(worker)
                return finished
        raise WorkerLostError

    def _take(self) -> _Worker:
        with contextlib.suppress(queue.Empty):
            return self._idle.get_nowait()
        with self._lock:
            if self._closed:
                raise WorkerLostError
            self._started.append(_Worker())
            return self._started[-1]


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError), Connection(int(sys.argv[1])) as parent:
        while True:
            parent.send(run_job(parent.recv()))
