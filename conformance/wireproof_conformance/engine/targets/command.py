"""A server that wireproof starts from a command."""

import secrets
import shlex
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from wireproof_conformance.engine.process.local import Process, kill_marked
from wireproof_conformance.engine.process.program import Program
from wireproof_conformance.engine.sockets import free_address, refusal, wait_for
from wireproof_conformance.engine.targets.address import NotListening
from wireproof_conformance.engine.transcript import Transcript
from wireproof_protos.address import Address
from wireproof_protos.errors import InputError
from wireproof_protos.plumbing import interrupts

Environment = Mapping[str, str | None]

VACATE_SECONDS = 5.0

_MARK_VARIABLE = "WIREPROOF_RUN"


class StillListening(InputError):
    """What was stopped still answers, so a new launch could not be told from it."""


class CommandTarget:
    """One process at a time is *supervised*: its death fails the running check, and it is restarted."""

    flag = "--exec"
    isolated = False
    """Whether the program has a network of its own, in which any port is free and harmless to open."""

    def __init__(self, command: str, folder: Path, wait: float, transcript: Transcript) -> None:
        self.words = words_of(self.flag, command)
        self.placeholders: dict[str, object] = {}
        """A suite may add its own, such as {settings}."""
        self.address = free_address()
        self.folder = folder
        self.wait = wait
        self.supervised: Program | None = None
        self.launched: list[Program] = []
        self._transcript = transcript
        self._last_start: tuple[Sequence[str], Environment] = ((), {})
        self._mark = secrets.token_hex(8)
        self._closed = False
        self._launching = threading.Lock()
        folder.mkdir()

    @property
    def takes_address(self) -> bool:
        """Whether it will listen where wireproof expects it to."""
        return any(map(names_address, self.words))

    def launch(
        self, words: Sequence[str], environment: Environment | None = None, *, open_stdin: bool = False
    ) -> Program:
        """Start a process that is not supervised or waited for. It ends with the run at the latest."""
        with interrupts.held(), self._launching:
            if self._closed:
                raise KeyboardInterrupt  # This is a check that an interrupted run has left behind.
            process = self._spawn(words, environment or {}, open_stdin=open_stdin)
            self.launched.append(process)
        settings = [f"{name}={value}" for name, value in (environment or {}).items() if value is not None]
        self._transcript.note(f"started {' '.join([*settings, process.command])}", lambda: process.output)
        return process

    def start(self, flags: Sequence[str] = (), environment: Environment | None = None) -> None:
        """Replace the supervised process, and wait until the new one accepts connections."""
        if not self.takes_address:
            raise InputError("--exec: put {address} or {port} in the command, to tell the server where to listen.")
        self.vacate()
        self._last_start = (flags, environment or {})
        process = self.launch([*self.words, *flags], environment)
        self.await_listener(process, self.address)
        self.supervised = process

    def await_listener(self, process: Program, address: Address, seconds: float | None = None) -> None:
        seconds = seconds or self.wait
        if wait_for(lambda: process.exit_status is not None or self._listens(address), seconds):
            if process.exit_status is None:
                return
            problem = f"{process.ending} before it listened on {self._place(process, address)}."
        else:
            problem = f"did not listen on {self._place(process, address)} within {seconds:g} s (--wait allows more)."
        process.stop(grace=0)
        raise NotListening(f"`{process.command}` {problem}{process.last_words()}")

    def restart(self, grace: float = 0.0) -> None:
        """The same command, address and folder again; by default after SIGKILL."""
        self.stop(grace)
        self.start(*self._last_start)

    def stop(self, grace: float = 2.0) -> None:
        process, self.supervised = self.supervised, None
        if process:
            self.end(process, grace)

    def vacate(self) -> None:
        """Stop it, and make sure that whatever listens at its address next is new."""
        self.stop()
        if not wait_for(lambda: not self._listens(self.address), VACATE_SECONDS):
            raise StillListening(
                f"something still listens on {self.address}, though wireproof's own processes have ended. "
                "--exec must run the server itself; for a container, use --image."
            )

    def end(self, process: Program, grace: float = 2.0) -> None:
        process.stop(grace)
        # Behind a wrapper the listener is a child, which can take a moment longer to go.
        if not wait_for(lambda: refusal(self.address), 2.0):
            kill_marked(_MARK_VARIABLE, self._mark)

    def died(self, within: float = 0.0) -> str | None:
        """How the supervised process ended, if it has or does so `within` these seconds."""
        process = self.supervised
        if process is None or (process.wait(within) if within else process.exit_status) is None:
            return None
        return f"its process {process.ending}.{process.last_words()}".removesuffix(".")

    def close(self) -> None:
        with self._launching:
            self._closed, self.supervised = True, None
        try:
            for process in self.launched:
                process.stop()
        finally:
            self.kill_all()

    def kill_all(self) -> None:
        """Its programs, and what they started outside their process groups."""
        for process in self.launched:
            process.stop(grace=0)
        kill_marked(_MARK_VARIABLE, self._mark)

    def _spawn(self, words: Sequence[str], environment: Environment, *, open_stdin: bool) -> Program:
        argv = [self._filled(word, self.address) for word in words]
        return Process(argv, {**environment, _MARK_VARIABLE: self._mark}, open_stdin=open_stdin)

    def _filled(self, text: str, address: Address) -> str:
        values = {"{address}": address, "{port}": address.port, "{dir}": self.folder, **self.placeholders}
        for placeholder, value in values.items():
            text = text.replace(placeholder, str(value))
        return text

    def _listens(self, address: Address) -> bool:
        return not refusal(address)

    def _place(self, process: Program, address: Address) -> str:
        """Where it should listen, from its own point of view."""
        return str(address)


def words_of(flag: str, command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"{flag}: {str(error).lower()}. Check the quotes in the command.") from None
    if not words:
        raise InputError(f"{flag}: the command is empty.")
    return words


def names_address(word: str) -> bool:
    return "{address}" in word or "{port}" in word
