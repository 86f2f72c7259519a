"""Our end of probe.sh. A task is judged by what it says and by whether it lives, never by a process id.

It holds a FIFO open for as long as it lives, so its end is seen at once and for certain, also in a container.
"""

import contextlib
import itertools
import os
import shlex
import shutil
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import TypeVar

from wireproof_conformance.engine.sockets import wait_for

Value = TypeVar("Value")

SHELL = "/bin/sh"
VARIABLE = "WIREPROOF_VARIABLE"
_POLL_SECONDS = 0.005
_POLLS_PER_NUDGE = 40
_MOST_BYTES = 1024 * 1024


class Probe:
    def __init__(self, folder: Path, patience: float) -> None:
        """`folder` is made, for a task of any user. `patience` is the longest wait for anything, in seconds."""
        self.folder = folder
        self._patience = patience
        self._heard = b""
        self._numbers = itertools.count(1)
        self._children: list[Probe] = []
        folder.mkdir()
        folder.chmod(0o755)
        (folder / "probe.sh").write_bytes(resources.files(__package__).joinpath("probe.sh").read_bytes())
        (folder / "probe.sh").chmod(0o644)
        for name in ("orders", "reports"):
            os.mkfifo(folder / name)
            (folder / name).chmod(0o666)
        self._orders = os.open(folder / "orders", os.O_RDWR | os.O_NONBLOCK)
        self._reports = os.open(folder / "reports", os.O_RDONLY | os.O_NONBLOCK)
        self._closed = False

    @property
    def script(self) -> str:
        """For `sh -c`. A task that does not share the host's files finds the folder in its allocation's."""
        within = f"data/{self.folder.name}"
        tries = "".join(f"cd {place} 2>/dev/null || " for place in (shlex.quote(str(self.folder)), f"/alloc/{within}"))
        return f'{tries}cd "$NOMAD_ALLOC_DIR/{within}" && . ./probe.sh'

    @property
    def alive(self) -> bool:
        while not self._closed:
            try:
                if not (chunk := os.read(self._reports, 65536)):
                    break
            except BlockingIOError:
                return True
            self._heard = (self._heard + chunk)[:_MOST_BYTES]
        return False

    @property
    def pids(self) -> list[str]:
        """One for each time that it was started, as it sees itself."""
        return self._said("up")

    @property
    def signals(self) -> list[str]:
        """Such as HUP, in the order in which it caught them."""
        return self._said("signal")

    def until(self, condition: Callable[[], Value], seconds: float | None = None) -> Value:
        polls = itertools.count(1)

        def look() -> Value:
            # A shell that gets a signal just before it reads runs the trap only once it has read something.
            if next(polls) % _POLLS_PER_NUDGE == 0 and self.alive:
                self._order("nothing")
            return condition()

        return wait_for(look, self._patience if seconds is None else seconds, _POLL_SECONDS)

    def comes_up(self, seconds: float | None = None) -> bool:
        return bool(self.until(lambda: self.pids, seconds))

    def ends(self, seconds: float | None = None) -> bool:
        return self.until(lambda: not self.alive, seconds)

    def ask(self, order: str = "nothing", word: str = "") -> str | None:
        """None if it is dead or does not answer."""
        start = f"answer {self._order(order, word)}"
        self.until(lambda: not self.alive or self._said(start))
        return next(iter(self._said(start)), None)

    def answers(self) -> bool:
        return self.ask() is not None

    def exit(self, code: int) -> bool:
        self._order("exit", str(code))
        return self.ends()

    def fork(self) -> "Probe":
        """A child process, which stays in the task's process group."""
        self._children.append(child := Probe(self.folder / "child", self._patience))
        self.ask("fork")
        return child

    def close(self) -> None:
        """Whatever still runs then ends by itself, and whatever starts later finds no folder."""
        for child in self._children:
            child.close()
        if not self._closed:
            shutil.rmtree(self.folder, ignore_errors=True)
            os.close(self._orders)
            self._orders = -1
            wait_for(lambda: not self.alive, 1.0, _POLL_SECONDS)
            self._closed = True
            os.close(self._reports)

    def _order(self, order: str, word: str = "") -> int:
        number = next(self._numbers)
        with contextlib.suppress(OSError):
            os.write(self._orders, f"{number} {order} {word}\n".encode())
        return number

    def _said(self, start: str) -> list[str]:
        _ = self.alive
        lines = self._heard.decode(errors="replace").split("\n")[:-1]
        return [line.removeprefix(f"{start} ") for line in lines if line.startswith(f"{start} ")]
