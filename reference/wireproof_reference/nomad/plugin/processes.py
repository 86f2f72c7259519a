"""Plays the operating system for the driver's core, with real processes on Linux."""

import asyncio
import contextlib
import dataclasses
import errno
import fcntl
import hashlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from wireproof_reference.nomad.plugin import supervisor, system
from wireproof_reference.nomad.plugin.sessions import ExecSession

POLL_SECONDS = 0.02
_PASSING = {errno.EAGAIN, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ETXTBSY}


class _Record:
    """The file in which a supervisor notes the exit status, and which it locks while it lives. Raises OSError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)

    @property
    def locked(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    @property
    def status(self) -> int | None:
        with contextlib.suppress(OSError, ValueError):
            return int(os.pread(self._file, 16, 0))
        return None

    @property
    def running(self) -> bool:
        return self.locked and self.status is None

    async def remove(self) -> None:
        """Its supervisor then kills all that is left of the task."""
        with contextlib.suppress(OSError):
            self._path.unlink()
        while self.locked:
            await asyncio.sleep(POLL_SECONDS / 4)

    def close(self) -> None:
        os.close(self._file)


@dataclass
class _Supervised:
    record: _Record
    pid: int
    supervisor: int
    watching: "asyncio.Task[None]"


def _record_of(order: system.Spawn | system.Adopt) -> Path:
    return Path(order.folder, f".wireproof-{hashlib.sha256(order.task_id.encode()).hexdigest()[:16]}")


class Processes:
    def __init__(self, tell: Callable[[object], None]) -> None:
        self.tell = tell
        self.tasks: dict[str, _Supervised] = {}
        self._sessions: dict[Hashable, ExecSession] = {}
        self._jobs: set[asyncio.Task[None]] = set()

    def take(self, order: object) -> None:
        """Nothing is told before it returns."""
        match order:
            case system.Spawn():
                self.begin(self.spawn(order))
            case system.Adopt():
                self.begin(self._adopt(order))
            case system.Release(task_id):
                self.begin(self._release(task_id))
            case system.Measure():
                self.begin(self._measure(order))
            case system.Signal(task_id, number) if task_id in self.tasks and self.tasks[task_id].record.running:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.tasks[task_id].pid, number)
            case system.Execute(key):
                self._sessions[key] = session = ExecSession(order, self.tell)
                self.begin(session.run()).add_done_callback(lambda _: self._sessions.pop(key))
            case system.Input(key) | system.Resize(key) | system.Abort(key) if key in self._sessions:
                self._sessions[key].take(order)

    def begin(self, job: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        self._jobs.add(running := asyncio.create_task(job))
        running.add_done_callback(self._jobs.discard)
        return running

    async def close(self, *, end_tasks: bool) -> None:
        for key, session in self._sessions.items():
            session.take(system.Abort(key))
        # A task that is being spawned is listed only later.
        while end_tasks and self._jobs | set(self.tasks):
            await asyncio.gather(*map(self._end, list(self.tasks)), asyncio.sleep(POLL_SECONDS))

    async def spawn(self, order: system.Spawn) -> None:
        path = _record_of(order)
        await _remove_record(path)
        orders = dataclasses.asdict(order.command) | {
            "record": str(path),
            "stdout": order.stdout,
            "stderr": order.stderr,
        }
        try:
            answer = await asyncio.to_thread(_start_supervisor, orders)
        except OSError as error:
            answer = {"error": str(error), "errno": error.errno}
        if "error" in answer:
            await _remove_record(path)
            reason = f"cannot start {order.command.argv[0]}: {answer['error']}"
            self.tell(system.NotSpawned(order.task_id, reason, passing=answer.get("errno") in _PASSING))
        else:
            await self._adopt(system.Adopt(order.task_id, order.folder, json.dumps(answer).encode()))

    async def _adopt(self, order: system.Adopt) -> None:
        try:
            pids = json.loads(order.trace)
            task, parent, record = int(pids["task"]), int(pids["supervisor"]), _Record(_record_of(order))
        except (OSError, ValueError, KeyError, TypeError):
            self.tell(system.NotSpawned(order.task_id, "nothing is left of the task"))
            return
        self.tasks[order.task_id] = _Supervised(record, task, parent, self.begin(self._watch(order.task_id, record)))
        self.tell(system.Spawned(order.task_id, order.trace))

    async def _watch(self, task_id: str, record: _Record) -> None:
        while record.running:
            await asyncio.sleep(POLL_SECONDS)
        self.tell(system.Ended(task_id, record.status))

    async def _release(self, task_id: str) -> None:
        await self._end(task_id)
        self.tell(system.Released(task_id))

    async def _end(self, task_id: str) -> None:
        if (task := self.tasks.pop(task_id, None)) is None:
            return
        if task.record.locked:
            with contextlib.suppress(ProcessLookupError):
                os.kill(task.supervisor, signal.SIGTERM)
        await task.record.remove()
        await task.watching
        task.record.close()

    async def _measure(self, order: system.Measure) -> None:
        task, user, kernel, resident = self.tasks.get(order.task_id), 0.0, 0.0, 0
        with contextlib.suppress(psutil.Error):
            for process in psutil.Process(task.supervisor).children(True) if task and task.record.locked else ():
                with contextlib.suppress(psutil.Error):
                    times, resident = process.cpu_times(), resident + process.memory_info().rss
                    user, kernel = (
                        user + times.user + times.children_user,
                        kernel + times.system + times.children_system,
                    )
        self.tell(system.Measured(order.key, user, kernel, resident))


async def _remove_record(path: Path) -> None:
    with contextlib.suppress(OSError, ValueError), contextlib.closing(_Record(path)) as record:
        await record.remove()


def _start_supervisor(orders: dict[str, Any]) -> Any:
    done = subprocess.run(
        [sys.executable, "-I", "-S", supervisor.__file__],
        input=json.dumps(orders).encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        cwd="/",
    )
    return json.loads(done.stdout) if done.stdout else {"error": "nobody reads its logs, or its supervisor died"}
