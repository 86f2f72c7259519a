"""Starts and ends plugin processes as the agent does, one at a time, and leaves nothing of them behind."""

import contextlib
import os
import signal
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from wireproof_conformance.engine import Failed, Inconclusive, Run, show
from wireproof_conformance.engine.grpc_client import GREETING_BYTES, what_answers
from wireproof_conformance.engine.process.local import LONGEST_FIRST_LINE, Process
from wireproof_conformance.engine.sockets import refusal, wait_for
from wireproof_conformance.engine.targets import CommandTarget
from wireproof_conformance.nomad.consequences import ABORT, CRASH
from wireproof_conformance.nomad.plugin import Plugin
from wireproof_protos.address import Address
from wireproof_protos.nomad.handshake import EXIT_SECONDS, HOST_ENVIRONMENT, START_SECONDS, Handshake, Part
from wireproof_protos.nomad.methods import SHUTDOWN

NO_HANDSHAKE, LATE_HANDSHAKE, NOT_LISTENING = "NOM-HS-001", "NOM-HS-002", "NOM-HS-008"
REQUIREMENT_OF = {
    Part.LINE: NO_HANDSHAKE,
    Part.CORE_VERSION: "NOM-HS-003",
    Part.APP_VERSION: "NOM-HS-004",
    Part.ADDRESS: "NOM-HS-005",
    Part.PROTOCOL: "NOM-HS-006",
    Part.CERTIFICATE: "NOM-HS-007",
}

_LONGEST_TEMPORARY_FOLDER = 40
"""The path of a socket has about 100 bytes, and most of them are the plugin's to use."""


@dataclass
class Launch:
    process: Process
    handshake: Handshake = field(default_factory=Handshake)
    failures: dict[str, Failed] = field(default_factory=dict)
    """By requirement, in the order in which the agent would come upon them."""
    plugin: Plugin | None = None
    """Set if there are no failures."""


class Launcher:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._latest: Launch | None = None
        roomy = len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_FOLDER
        self._folder = tempfile.TemporaryDirectory(prefix="wireproof-", dir=None if roomy else "/tmp")
        self._sockets: set[str] = set()

    @property
    def patience(self) -> float:
        return min(START_SECONDS, self._run.command.wait)

    def start(self, environment: Mapping[str, str | None] | None = None, *, open_stdin: bool = True) -> Launch:
        """End the latest process and start another, without waiting for it."""
        command = self._run.command
        self.retire()
        own = {"TMPDIR": self._folder.name}
        process = command.launch(command.words, HOST_ENVIRONMENT | own | {**(environment or {})}, open_stdin=open_stdin)
        assert isinstance(process, Process), "the options refuse a container"
        self._latest = Launch(process)
        return self._latest

    def launch(self, *, open_stdin: bool = True) -> Launch:
        """Start a process, read its handshake and dial it."""
        launch = self.start(open_stdin=open_stdin)
        self._shake_hands(launch)
        if not launch.failures:
            self._dial(launch)
        if launch.failures:
            for failure in launch.failures.values():
                failure.exchange = self._run.transcript.exchange()
            self.retire()
        return launch

    def read_line(self, launch: Launch) -> bytes:
        line = launch.process.first_line(self.patience)
        self._run.transcript.received("the first line of standard output", line)
        launch.handshake = Handshake.parse(os.fsdecode(line))
        if (address := launch.handshake.address) and address.path:
            self._sockets.add(address.path)
        return line

    def _shake_hands(self, launch: Launch) -> None:
        began, process = time.monotonic(), launch.process
        line = self.read_line(launch)
        shown = show(line.decode(errors="replace")[:300])
        # The agent also takes the end of the output for the end of the line.
        timed_out = time.monotonic() - began >= self.patience and len(line) < LONGEST_FIRST_LINE
        if timed_out and not line.endswith(b"\n") and process.exit_status is None:
            received = f"{shown} with no newline" if line else "nothing"
            if self.patience < START_SECONDS:
                self.retire()
                raise Inconclusive(
                    f"The plugin printed {received} in {self.patience:g} s, but the agent waits {START_SECONDS:g} s.",
                    option=f"--wait {START_SECONDS:g}",
                )
            expected = f"a whole line within {START_SECONDS:g} s"
            launch.failures[LATE_HANDSHAKE] = Failed("Standard output", expected=expected, received=received)
            return
        if not line:
            ending = "closed its standard output" if process.wait(EXIT_SECONDS) is None else process.ending
            shown = f"nothing: the process {ending}.{process.last_words()}".removesuffix(".")
        for part in launch.handshake.faults:
            crashes = part is Part.CERTIFICATE and launch.handshake.has_certificate
            launch.failures[REQUIREMENT_OF[part]] = Failed(
                "The first line of standard output",
                expected=part.value,
                received=shown,
                consequence=CRASH if crashes else ABORT,
            )

    def _dial(self, launch: Launch) -> None:
        address = launch.handshake.address
        assert address is not None
        plugin = Plugin(self._run, address, launch.process)
        response = plugin.connection.knock(self._run.timeout, most_memory=GREETING_BYTES)
        if response.code not in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            launch.plugin = plugin
            return
        plugin.disconnect()
        problem = refusal(address) or f"{response}; now it {what_answers(address)}"
        if launch.process.wait(0.2) is not None:
            problem += f". The process {launch.process.ending}.{launch.process.last_words()}"
        launch.failures[NOT_LISTENING] = Failed(
            f"A call to {address} right after the handshake",
            expected="an answer in plaintext gRPC",
            received=problem.removesuffix("."),
        )

    def retire(self, *, tidy: bool = True) -> None:
        """Shutdown, a short wait, and SIGKILL. The agent itself does not `tidy` away a socket that is left."""
        launch, self._latest = self._latest, None
        if launch is None:
            return
        try:
            if (plugin := launch.plugin) and plugin.usable:
                plugin.close_streams()
                plugin.connection.call(SHUTDOWN.path, b"", EXIT_SECONDS)
                plugin.disconnect()
                launch.process.wait(EXIT_SECONDS)
        finally:
            if launch.plugin:
                launch.plugin.disconnect()
            launch.process.stop(grace=0)
            if tidy:
                self._remove_dead_sockets()

    def end_alone(self, *, gracefully: bool) -> None:
        """End the plugin and nothing that it started, as a crash or an agent does. The rest goes when the run ends."""
        launch, self._latest = self._latest, None
        assert launch is not None
        assert launch.plugin is not None
        plugin, process = launch.plugin, launch.process
        self._run.transcript.note("shut the plugin down" if gracefully else "killed the plugin's process")
        family = _listeners(process.pid, plugin.address)
        if gracefully:
            plugin.close_streams()
            plugin.connection.call(SHUTDOWN.path, b"", EXIT_SECONDS)
            plugin.disconnect()
            process.wait(EXIT_SECONDS)
        process.send_signal(signal.SIGKILL)
        for listener in family:
            with contextlib.suppress(psutil.Error):
                listener.kill()
        process.wait(self._run.timeout)
        wait_for(lambda: refusal(plugin.address), EXIT_SECONDS)
        plugin.disconnect()

    def close(self) -> None:
        try:
            self.retire()
        finally:
            if isinstance(self._run.target, CommandTarget):
                self._run.target.kill_all()
            self._remove_dead_sockets()
            with contextlib.suppress(OSError):
                self._folder.cleanup()

    def _remove_dead_sockets(self) -> None:
        for path in self._sockets:
            with contextlib.suppress(OSError, ValueError):
                if Path(path).is_socket() and refusal(Address(path=path)) == "Connection refused":
                    Path(path).unlink()


def _listeners(pid: int, address: Address) -> list[psutil.Process]:
    """Behind a wrapper, the plugin itself is the oldest descendant that holds the socket."""
    with contextlib.suppress(psutil.Error):
        for process in (root := psutil.Process(pid), *root.children(recursive=True)):
            places: list[Any] = [
                connection.laddr for connection in process.net_connections("unix" if address.path else "tcp")
            ]
            if any(place == address.path.replace("\0", "@") or place[1:] == (address.port,) for place in places):
                return [process]
    return []
