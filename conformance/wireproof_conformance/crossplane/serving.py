"""Experiments on how a function serves: whom it lets in, and how it stops."""

import contextlib
import signal
import ssl
import threading
import time
from dataclasses import dataclass

from wireproof_conformance.crossplane.certificates import SERVER_NAME, ClientIdentity, name_in
from wireproof_conformance.crossplane.client import (
    LEAST_PATIENCE,
    Answer,
    Endpoint,
    FunctionClient,
    TargetClient,
)
from wireproof_conformance.crossplane.launcher import SPECIFIED_TLS_FLAG, Launcher, Mode
from wireproof_conformance.engine import Entry, NotRun, Run, once
from wireproof_protos.address import Address

SHUTDOWN_SECONDS = 30.0


@dataclass(frozen=True)
class Visit:
    """One call on a connection of its own."""

    answer: Answer
    served: bool


@dataclass(frozen=True)
class TlsTrial:
    launch: list[Entry]
    problem: str | None
    """Why it does not serve TLS with the given certificate."""
    visits: dict[str, Visit]
    """By client: plaintext and, without a problem, anonymous, stranger and then trusted."""


@dataclass(frozen=True)
class Shutdown:
    entries: list[Entry]
    in_flight: Visit
    ended: bool


class Serving:
    def __init__(self, run: Run, client: TargetClient, launcher: Launcher | None, own: ClientIdentity | None) -> None:
        self._run = run
        self._client = client
        self._launcher = launcher
        self._own = own

    @property
    def launcher(self) -> Launcher:
        if self._launcher is None:
            raise NotRun("This check has to start the target itself.", option="--exec")
        return self._launcher

    def visit(self, endpoint: Endpoint, label: str) -> Visit:
        control = self._control
        with contextlib.closing(FunctionClient(self._run, endpoint)) as visitor:
            patience = max(LEAST_PATIENCE, 3 * control.status.seconds)
            answer = visitor.send(control.request, label, self._client.method, patience)
        return Visit(answer, self._as_good_as_control(answer))

    @once
    def by_specified_flag(self) -> TlsTrial:
        return self._launch_with_tls(Mode((SPECIFIED_TLS_FLAG, str(self.launcher.certificates[0]))))

    @once
    def by_own_flag(self) -> TlsTrial:
        """With the flag as --tls-flag spells it."""
        if self.launcher.tls_flag == SPECIFIED_TLS_FLAG:
            return self.by_specified_flag
        return self._launch_with_tls(self.launcher.with_certs_flag)

    @once
    def by_variable(self) -> TlsTrial:
        return self._launch_with_tls(Mode(certs_variable=self.launcher.certificates[0]))

    @once
    def with_tls(self) -> TlsTrial:
        """The function serving TLS, however that can be had."""
        if self._launcher is None:
            if self._own is None:
                raise NotRun("This check needs a function that serves TLS.", option="--exec")
            endpoint = self._client.endpoint
            return self._try_clients([], endpoint.address, self._own, endpoint.server_name or "")
        trial = self.by_own_flag
        if trial.problem and (trial := self.by_variable).problem:
            raise NotRun(
                "Neither the certificate flag nor TLS_SERVER_CERTS_DIR made the function serve TLS.",
                option="--tls-flag",
            )
        return trial

    @once
    def shutdown(self) -> Shutdown:
        """SIGTERM between the start of a call and its request message."""
        client, control, transcript = self._client, self._control, self._run.transcript
        if self.launcher.ensure_running():
            client.reconnect()
        client.require_alive()
        target, signalled = self.launcher.target, threading.Event()
        process, target.supervised = target.supervised, None
        assert process is not None

        def request_after_signal() -> bytes:
            signalled.wait(SHUTDOWN_SECONDS)
            return control.request.SerializeToString()

        transcript.start_exchange()
        pending = client.connection.begin_slowly(client.method.path, request_after_signal, SHUTDOWN_SECONDS)
        # A later call on the same connection is answered only after the server has seen this one.
        client.send(control.request, "a call, while another is held open")
        transcript.note("sent SIGTERM to the process", lambda: process.output)
        process.send_signal(signal.SIGTERM)
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        process.wait(0.2)
        signalled.set()
        answer = client.record(control.request, "the rest of the call that was held open", pending.response())
        client.reconnect()
        ended = process.wait(max(0.0, deadline - time.monotonic())) is not None
        target.end(process, grace=0)
        return Shutdown(transcript.exchange(), Visit(answer, self._as_good_as_control(answer)), ended)

    @property
    def _control(self) -> Answer:
        if self._client.control is None:
            raise NotRun("No call was answered.", blocked_by="XFN-RPC-001")
        return self._client.control

    def _as_good_as_control(self, answer: Answer) -> bool:
        return answer.status.ok or answer.status.code == self._control.status.code

    def _launch_with_tls(self, mode: Mode) -> TlsTrial:
        launcher, transcript = self.launcher, self._run.transcript
        transcript.start_exchange()
        with launcher.trial(mode) as problem:
            if problem:
                return TlsTrial(transcript.exchange(), problem, {})
            identity = launcher.certificates[1]
            return self._try_clients(transcript.exchange(), launcher.target.address, identity, SERVER_NAME)

    def _try_clients(self, launch: list[Entry], address: Address, identity: ClientIdentity, name: str) -> TlsTrial:
        visits = {"plaintext": self.visit(Endpoint(address), "a call in plaintext")}
        try:
            presented = identity.presented(address, LEAST_PATIENCE)
        except OSError as error:
            cause = "plaintext" if visits["plaintext"].served else f"a failed TLS handshake: {tls_cause(error)}"
            return TlsTrial(launch, cause, visits)
        if self._launcher and presented != ssl.PEM_cert_to_DER_cert(
            (self._launcher.certificates[0] / "tls.crt").read_text()
        ):
            return TlsTrial(launch, f"another certificate, for {name_in(presented) or 'no name'}", visits)
        # A refusal looks like a dead server, so the trusted client comes last as the control.
        visits["anonymous"] = self.visit(identity.anonymous(address, name), "a call over TLS with no certificate")
        visits["stranger"] = self.visit(identity.stranger(address, name), "a call with another CA's certificate")
        visits["trusted"] = self.visit(identity.endpoint(address, name), "a call with a certificate from ca.crt")
        return TlsTrial(launch, None, visits)


def tls_cause(error: OSError) -> str:
    words = getattr(error, "reason", None) or error.strerror or error
    return str(words).replace("_", " ").lower()
