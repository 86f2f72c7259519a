"""Runs one task apart from the driver, so that it and its exit status outlast the driver's process.

It is run as a script, with its orders as JSON on standard input, and answers with one line of JSON. It holds a lock
on a record in the task's folder for as long as it lives, and writes the exit status there. It ends by itself with the
last process of the task, and kills them all first if the record is removed or SIGTERM comes.

It imports nothing of wireproof, since one is started for each task.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import pwd
import signal
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

LOG_READER_SECONDS = 30
_PR_SET_CHILD_SUBREAPER = 36
_WAKING = {signal.SIGCHLD, signal.SIGTERM}


def identity_of(user: str) -> dict[str, Any]:
    """The arguments of Popen that run a command as this user. Raises KeyError."""
    if not user or (account := pwd.getpwnam(user)).pw_uid == os.geteuid():
        return {}
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": os.getgrouplist(user, account.pw_gid)}


def _spawn(orders: dict[str, Any]) -> subprocess.Popen[bytes]:
    if orders["cores"]:
        os.sched_setaffinity(0, orders["cores"])
    os.nice(orders["nice"])
    # A FIFO opens only once it has a reader.
    signal.alarm(LOG_READER_SECONDS)
    with open(orders["stdout"], "ab") as stdout, open(orders["stderr"], "ab") as stderr:  # noqa: PTH123
        signal.alarm(0)
        return subprocess.Popen(
            orders["argv"],
            env=orders["environment"],
            cwd=orders["directory"],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            **identity_of(orders["user"]),
        )


def _children() -> Iterator[int]:
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(name)


def _supervise(task: int, record: int) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, _WAKING)
    ending = False
    with contextlib.suppress(ChildProcessError):
        while True:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == task:
                    os.write(record, b"%d\n" % os.waitstatus_to_exitcode(reaped[1]))
            ending |= os.fstat(record).st_nlink == 0
            for child in _children() if ending else ():
                os.kill(child, signal.SIGKILL)
            woken = signal.sigtimedwait(_WAKING, 1.0)
            ending |= woken is not None and woken.si_signo == signal.SIGTERM


def _answer(**answer: object) -> None:
    # The driver may have died meanwhile. Its successor then ends this task before it starts it again.
    with contextlib.suppress(BrokenPipeError):
        os.write(1, json.dumps(answer).encode())
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def main() -> None:
    orders = json.load(sys.stdin)
    if os.fork():
        os._exit(0)
    # A task would inherit what the driver ignores, or an agent that runs under nohup.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    # Whatever the task starts stays a descendant, even if it makes itself a daemon.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        record = os.open(orders["record"], os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        fcntl.flock(record, fcntl.LOCK_EX)
        task = _spawn(orders)
    except (OSError, KeyError, ValueError) as error:
        _answer(error=str(error), errno=getattr(error, "errno", None))
        return
    _answer(task=task.pid, supervisor=os.getpid())
    _supervise(task.pid, record)


if __name__ == "__main__":
    main()
    os._exit(0)
