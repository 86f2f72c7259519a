"""The processes of a cluster. Each keeps its folder and its ports when it is started again."""

import http.client
import itertools
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from interop.prophet.installs import MATRIXCUBE

PATIENCE_SECONDS = 180.0
GLANCE_SECONDS = 10.0
"""For a call that only helps to explain a failure."""
PORTS_PER_NODE = 6
HTTP, RAFT, CLIENTS, PROPHET, ETCD, ETCD_PEERS = range(PORTS_PER_NODE)

# On a loopback address of this process's own, nothing else takes a port while its node is down.
HOST = "127.{}.{}.{}".format(*(os.getpid() + (2 << 16)).to_bytes(3, "big"))
_PORTS = itertools.cycle(range(10_000, 32_000, PORTS_PER_NODE))

Found = TypeVar("Found")


class Refused(Exception):
    """A node answered with an error."""


def until(look: Callable[[], Found | None], what: str, seconds: float = PATIENCE_SECONDS) -> Found:
    """`what` says what is wrong for as long as `look` finds nothing."""
    deadline, pause = time.monotonic() + seconds, 0.02
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(pause := min(1.5 * pause, 0.5))
    return found


def flags(values: Mapping[str, object]) -> list[str]:
    return [f"--{name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in values.items()]


class Process:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for name in ("out", "log"):
            (folder / name).touch()
        self.folder = folder
        self.name = folder.name
        self.port = next(_PORTS)
        self.argv: Sequence[str | Path] = ()
        self._process: subprocess.Popen[bytes] | None = None

    def address(self, port: int) -> str:
        return f"{HOST}:{self.port + port}"

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def died(self) -> bool:
        """It ended by itself."""
        return self._process is not None and not self.running

    def start(self) -> None:
        with (self.folder / "out").open("ab") as out, (self.folder / "log").open("ab") as log:
            # Linux shares the processors out by session, and a whole cluster would starve on one share.
            self._process = subprocess.Popen(
                self.argv, stdin=subprocess.DEVNULL, stdout=out, stderr=log, start_new_session=True
            )

    def kill(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()

    def send(self, number: signal.Signals) -> None:
        assert self._process
        self._process.send_signal(number)

    def last_words(self) -> str:
        log = (self.folder / "log").read_text(errors="replace")
        found = re.search(r'^panic: (.*)|^fatal error: (.*)|"level":"fatal".*?"msg":"(.*?)"', log, re.MULTILINE)
        return found[found.lastindex or 0] if found else log[-300:]

    def describe(self) -> str:
        """With the end of its log."""
        lines = (self.folder / "log").read_text(errors="replace").splitlines()
        # Of a message that keeps coming, such as that a dead store cannot be reached, only the last is shown.
        latest = {re.sub(r"\d+", "", line): number for number, line in enumerate(lines)}
        state = "runs" if self.running else f"has died: {self.last_words()}" if self.died else "is stopped"
        return "\n    ".join([f"{self.name} {state}", *(lines[at][:300] for at in sorted(latest.values())[-6:])])

    def post(self, port: int, path: str, body: Mapping[str, Any], seconds: float = PATIENCE_SECONDS) -> Any:
        connection = http.client.HTTPConnection(self.address(port), timeout=seconds)
        try:
            connection.request("POST", path, json.dumps(body, default=bytes.hex))
            response = connection.getresponse()
            text = response.read().decode()
        except http.client.HTTPException as error:
            raise ConnectionError(f"{self.name}: {error!r}") from None
        finally:
            connection.close()
        if response.status != 200:
            raise Refused(text.strip())
        return json.loads(text)


class Node(Process):
    """The program in interop/prophet/programs/store."""

    def __init__(self, folder: Path, options: Mapping[str, object]) -> None:
        super().__init__(folder)
        self.id = 0
        """The store's, once it has answered."""
        own = {"name": self.name, "dir": folder / "state", "host": HOST, "port": self.port}
        self.argv = [MATRIXCUBE.folder / "store", *flags({**own, **options})]

    def add_flags(self, options: Mapping[str, object]) -> None:
        self.argv = [*self.argv, *flags(options)]

    def move(self) -> None:
        """It will start on other ports."""
        self.port = next(_PORTS)
        self.add_flags({"port": self.port})

    def call(self, name: str, /, *, patience: float = PATIENCE_SECONDS, **arguments: Any) -> Any:
        return self.post(HTTP, f"/{name}", arguments, patience)

    def answers(self) -> bool:
        try:
            self.call("leader")
        except ConnectionError:
            return False
        return True

    def kill(self) -> None:
        was_running = self.running
        super().kill()
        if was_running:
            with (self.folder / "out").open("a") as out:
                print(json.dumps({"time": time.time(), "event": "killed"}), file=out)

    def events(self) -> list[dict[str, Any]]:
        """What has happened to its replicas, and when it was killed."""
        lines = (self.folder / "out").read_text().split("\n")[:-1]
        return [json.loads(line) | {"store": self.id} for line in lines]
