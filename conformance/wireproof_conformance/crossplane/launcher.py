"""Starting a function with the flags that a check needs. Only one copy runs at a time, as it may hold fixed ports."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wireproof_conformance.crossplane import certificates
from wireproof_conformance.crossplane.certificates import SERVER_NAME, ClientIdentity
from wireproof_conformance.crossplane.client import Endpoint
from wireproof_conformance.engine import Run
from wireproof_conformance.engine.grpc_client import GREETING_BYTES, what_answers
from wireproof_conformance.engine.targets import NotListening, names_address
from wireproof_protos.address import Address
from wireproof_protos.crossplane import CERTS_DIR_VARIABLE
from wireproof_protos.errors import InputError

SPECIFIED_TLS_FLAG = "--tls-certs-dir"
GREETING_SECONDS = 5.0


@dataclass(frozen=True)
class Mode:
    flags: tuple[str, ...] = ()
    certs_variable: Path | None = None

    @property
    def environment(self) -> dict[str, str | None]:
        return {CERTS_DIR_VARIABLE: str(self.certs_variable) if self.certs_variable else None}


INSECURE = Mode(("--insecure",))


def silence_at(endpoint: Endpoint, seconds: float = GREETING_SECONDS) -> str | None:
    """Why no gRPC server answers there, or None if one does."""
    with contextlib.closing(endpoint.connect()) as connection:
        knock = connection.knock(seconds, most_memory=GREETING_BYTES)
    if knock.code not in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
        return None
    return f"could not be called over TLS ({knock})" if endpoint.credentials else what_answers(endpoint.address)


class Launcher:
    def __init__(self, run: Run, tls_flag: str | None) -> None:
        self._run = run
        self.target = target = run.command
        self.tls_flag = f"--{tls_flag}" if tls_flag and not tls_flag.startswith("-") else tls_flag or SPECIFIED_TLS_FLAG
        target.words = [word for word in target.words if word != "--insecure"]
        if not target.takes_address:
            # Left to itself, a function listens on every interface.
            target.words += ["--address", "{address}"]
        self.mode = INSECURE
        """The one in which it serves most checks."""
        self.endpoint = Endpoint(target.address)

    @cached_property
    def certificates(self) -> tuple[Path, ClientIdentity]:
        return certificates.issue(self._run.scratch / "tls")

    @property
    def with_certs_flag(self) -> Mode:
        return Mode((self.tls_flag, str(self.certificates[0])))

    def find_a_way_in(self) -> None:
        """Start it with --insecure, or failing that in any way in which it serves."""
        began = time.monotonic()
        problem = self._try(INSECURE, Endpoint(self.target.address))
        if problem and time.monotonic() - began < self.target.wait:
            secured = self.certificates[1].endpoint(self.target.address, SERVER_NAME)
            for mode, endpoint in ((self.with_certs_flag, secured), (Mode(), Endpoint(self.target.address))):
                if not self._try(mode, endpoint, seconds=2.0):
                    instead = mode.flags[0] if mode.flags else "no flag"
                    self._run.note(
                        f"The function does not serve with --insecure, so most checks ran it with {instead}."
                    )
                    return
        if problem:
            raise InputError(problem)

    def ensure_running(self) -> bool:
        """True if it had to be started."""
        stopped = self.target.supervised is None
        if stopped:
            self.target.start(self.mode.flags, self.mode.environment)
        return stopped

    @contextlib.contextmanager
    def trial(self, mode: Mode, *, default_address: Address | None = None) -> Iterator[str | None]:
        """Runs it in another mode, in place of the usual one. Yields why it is not listening, if it is not."""
        target = self.target
        target.vacate()
        words = _without_address(target.words) if default_address else target.words
        process = target.launch([*words, *mode.flags], mode.environment)
        try:
            problem = None
            try:
                target.await_listener(process, default_address or target.address)
            except NotListening as error:
                problem = "it" + str(error).removeprefix(f"`{process.command}`").removesuffix(".")
            yield problem
        finally:
            target.end(process)

    def _try(self, mode: Mode, endpoint: Endpoint, seconds: float = GREETING_SECONDS) -> str | None:
        try:
            self.target.start(mode.flags, mode.environment)
        except NotListening as error:
            return str(error)
        if silence := silence_at(endpoint, seconds):
            return f"`{self.target.launched[-1].command}` {silence}. It should serve gRPC at {endpoint.address}."
        self.mode, self.endpoint = mode, endpoint
        return None


def _without_address(words: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for word in words:
        if not names_address(word):
            kept.append(word)
        elif kept and kept[-1].startswith("-") and "=" not in kept[-1] + word and not word.startswith("-"):
            kept.pop()
    return kept
