"""The serving contract: flags, mTLS, restarts and shutdown."""

import tempfile
import time
from pathlib import Path

import filelock

from wireproof_conformance.crossplane.checks.caching import CLOCK_TICK
from wireproof_conformance.crossplane.checks.transport import SERVED
from wireproof_conformance.crossplane.client import Endpoint
from wireproof_conformance.crossplane.compare import desired_of, path_text, shown
from wireproof_conformance.crossplane.launcher import INSECURE, SPECIFIED_TLS_FLAG, Mode
from wireproof_conformance.crossplane.serving import SHUTDOWN_SECONDS, TlsTrial
from wireproof_conformance.crossplane.session import FunctionSession
from wireproof_conformance.crossplane.turns import Turn
from wireproof_conformance.engine import MAY, MUST, SHOULD, Failed, Inconclusive, NotRun, requirement
from wireproof_conformance.engine.sockets import refusal
from wireproof_protos.address import LOOPBACK, Address
from wireproof_protos.crossplane import CERTS_DIR_VARIABLE, DEFAULT_PORT

CONNECTIONS = 24
_OPEN_DOOR = "Anyone who can reach the pod can call the function."


@requirement(
    "XFN-CNV-005",
    SHOULD,
    "A restarted server returns the same desired state for the same request.",
    needs=SERVED,
    launches=True,
    consequence="Every restart, and every switch between replicas, rewrites the composed resources.",
)
def test_restart_changes_nothing(session: FunctionSession) -> None:
    def restarted(turn: Turn) -> Turn:
        session.revive()
        return session.again(turn)

    baselines = [session.again(turn) for turn in session.evidence.real_baselines]
    session.revive()
    for before in baselines:
        after = session.again(before)
        suspects = session.comparer.between(desired_of(before), desired_of(after))
        if not suspects:
            continue
        # Blame the restart only for what is steady within one process, over time too, and moves with each new one.
        noise = set()
        for pause in (*[0.0] * 40, CLOCK_TICK):
            time.sleep(pause)
            noise |= {d.region for d in session.comparer.between(desired_of(after), desired_of(session.again(after)))}
        for _ in range(2):
            if suspects := [found for found in suspects if not found.touches(noise)]:
                later = restarted(before)
                moved = {d.region for d in session.comparer.between(desired_of(after), desired_of(later))}
                suspects = [found for found in suspects if found.touches(moved)]
        for found in suspects:
            raise Failed(
                f"{path_text(found.path)} after a restart",
                expected=f"{shown(found.before)}, as before it",
                received=shown(found.after),
                exchange=[*before.final.entries, *after.final.entries],
            )


@requirement(
    "XFN-LIFE-001",
    SHOULD,
    "The process ends within 30 s of SIGTERM.",
    needs=SERVED,
    launches=True,
    consequence="Every rollout waits for Kubernetes to kill the pod.",
)
def test_sigterm_ends_the_process(session: FunctionSession) -> None:
    shutdown = session.serving.shutdown
    if not shutdown.ended:
        subject = f"The process {SHUTDOWN_SECONDS:g} s after SIGTERM"
        raise Failed(subject, expected="it to have ended", received="still running", exchange=shutdown.entries)


@requirement("XFN-LIFE-002", MAY, "Calls in flight at SIGTERM complete.", needs=SERVED, launches=True)
def test_calls_in_flight_complete(session: FunctionSession) -> None:
    shutdown = session.serving.shutdown
    if not shutdown.in_flight.served:
        received = str(shutdown.in_flight.answer)
        raise Failed("A call in flight at SIGTERM", expected="its answer", received=received, exchange=shutdown.entries)


def _expect_service(
    session: FunctionSession,
    mode: Mode,
    endpoint: Endpoint,
    subject: str,
    default_address: Address | None = None,
) -> None:
    with session.serving.launcher.trial(mode, default_address=default_address) as problem:
        if problem:
            raise Failed(subject, expected="it to start and serve", received=problem)
        if not (visit := session.serving.visit(endpoint, "a call")).served:
            raise Failed(subject, expected="it to answer a call", received=str(visit.answer))


@requirement(
    "XFN-CFG-001",
    MUST,
    "With no address flag the server listens on TCP 9443.",
    needs=SERVED,
    launches=True,
    consequence="Crossplane passes no address flag, and the Service that it creates points at port 9443.",
)
def test_default_port(session: FunctionSession) -> None:
    launcher, subject = session.serving.launcher, "The function with no address"
    if launcher.target.isolated:
        _expect_service(session, launcher.mode, launcher.endpoint, subject, default_address=launcher.target.address)
        return
    if not session.options.default_port:
        raise NotRun("With no address flag a function listens on every interface.", option="--default-port")
    address = Address(LOOPBACK, DEFAULT_PORT)
    endpoint = Endpoint(address, launcher.endpoint.credentials, launcher.endpoint.server_name)
    try:
        # Runs on one machine take turns, or each would find the other's server.
        with filelock.FileLock(Path(tempfile.gettempdir(), f"wireproof-{DEFAULT_PORT}.lock"), timeout=120, mode=0o666):
            if not refusal(address):
                raise _port_taken(session, f"Something else listens on port {DEFAULT_PORT}. Stop it first.")
            _expect_service(session, launcher.mode, endpoint, subject, default_address=address)
    except (filelock.Timeout, PermissionError):
        raise _port_taken(session, f"Another run of wireproof holds port {DEFAULT_PORT}.") from None


def _port_taken(session: FunctionSession, reason: str) -> Exception:
    """--reference tries the port unasked, and must not fail on a machine where the user's own function runs."""
    return NotRun(reason, option="--default-port") if session.options.reference else Inconclusive(reason)


@requirement(
    "XFN-CFG-002",
    SHOULD,
    "--debug is accepted.",
    needs=SERVED,
    launches=True,
    consequence="The function specification asks for this flag, though Crossplane itself never passes it.",
)
def test_debug_flag(session: FunctionSession) -> None:
    launcher = session.serving.launcher
    _expect_service(session, Mode((*launcher.mode.flags, "--debug")), launcher.endpoint, "The function with --debug")


@requirement(
    "XFN-CFG-003",
    MUST,
    "With --insecure the server accepts plaintext calls.",
    needs=SERVED,
    launches=True,
    consequence="crossplane render starts every function this way.",
)
def test_insecure_flag(session: FunctionSession) -> None:
    _expect_service(session, INSECURE, Endpoint(session.run.target.address), "The function with --insecure")


def _expect_tls(trial: TlsTrial, subject: str) -> None:
    if trial.problem:
        exchange = [
            *trial.launch,
            *(entry for visit in trial.visits.values() for entry in visit.answer.entries),
        ]
        raise Failed(subject, expected="TLS with the folder's tls.crt", received=trial.problem, exchange=exchange)


@requirement(
    "XFN-CFG-004",
    SHOULD,
    "With --tls-certs-dir the server serves TLS with that directory's certificate.",
    needs=SERVED,
    launches=True,
    consequence="The function specification asks for this flag. Crossplane itself sets TLS_SERVER_CERTS_DIR instead.",
)
def test_certs_flag(session: FunctionSession) -> None:
    _expect_tls(session.serving.by_specified_flag, f"The function with {SPECIFIED_TLS_FLAG}")


@requirement(
    "XFN-CFG-005",
    MUST,
    "With only TLS_SERVER_CERTS_DIR set, the server serves TLS with that directory's certificate.",
    needs=SERVED,
    launches=True,
    consequence="Crossplane uses this variable to say where the certificates are. "
    "Waive this if the function reads /tls/server by default.",
)
def test_certs_variable(session: FunctionSession) -> None:
    _expect_tls(session.serving.by_variable, f"The function with only {CERTS_DIR_VARIABLE}")


@requirement(
    "XFN-CFG-006",
    SHOULD,
    "With both certificates and --insecure, every new connection is plaintext.",
    needs=("XFN-CFG-003",),
    launches=True,
    consequence="If someone adds --insecure to the function's pod, some or all plaintext calls fail. "
    "Crossplane itself never sets both.",
)
def test_insecure_wins_over_certificates(session: FunctionSession) -> None:
    serving, launcher = session.serving, session.serving.launcher
    flags = (*INSECURE.flags, *(() if serving.by_own_flag.problem else launcher.with_certs_flag.flags))
    subject = "The function with certificates and --insecure"
    session.run.transcript.start_exchange()
    with launcher.trial(Mode(flags, launcher.certificates[0])) as problem:
        if problem:
            raise Failed(subject, expected="it to start and serve", received=problem)
        launch, endpoint = session.run.transcript.exchange(), Endpoint(launcher.target.address)
        visits = [serving.visit(endpoint, f"a plaintext call on connection {n + 1}") for n in range(CONNECTIONS)]
    if refused := [visit for visit in visits if not visit.served]:
        raise Failed(
            subject,
            expected=f"all {CONNECTIONS} plaintext connections to be served",
            received=f"{len(refused)} of them refused",
            exchange=[*launch, *refused[0].answer.entries],
        )


def _expect_visit(trial: TlsTrial, client: str, *, served: bool) -> None:
    if trial.problem:
        raise Inconclusive(f"The function no longer serves TLS: {trial.problem}.")
    visit, control = trial.visits[client], trial.visits["trusted"]
    if visit.served != served:
        raise Failed(
            f"The answer to {visit.answer.entries[0].title}",
            expected="a response" if served else "a refusal",
            received=str(visit.answer),
            exchange=[*trial.launch, *visit.answer.entries],
        )
    if not control.served:
        raise Inconclusive("The function refuses a trusted client as well, so this refusal shows nothing.")


@requirement(
    "XFN-TLS-001",
    MUST,
    "Without --insecure, plaintext is never served, with or without certificates.",
    needs=SERVED,
    consequence=_OPEN_DOOR,
)
def test_no_plaintext_unasked(session: FunctionSession) -> None:
    serving = session.serving
    if session.options.tls_certs_dir:
        _expect_visit(serving.with_tls, "plaintext", served=False)
    launcher = serving.launcher
    for trial in (serving.by_specified_flag, serving.by_variable, serving.by_own_flag):
        if (visit := trial.visits.get("plaintext")) and visit.served:
            exchange = [*trial.launch, *visit.answer.entries]
            raise Failed(
                "A plaintext call, with certificates given",
                expected="a refusal",
                received=str(visit.answer),
                exchange=exchange,
            )
    for what, mode in (
        ("no certificates", Mode()),
        (f"an empty {launcher.tls_flag}", Mode((launcher.tls_flag, ""))),
    ):
        session.run.transcript.start_exchange()
        with launcher.trial(mode) as problem:
            if (
                not problem
                and (visit := serving.visit(Endpoint(launcher.target.address), "a call in plaintext")).served
            ):
                raise Failed(f"A plaintext call, with {what}", expected="a refusal", received=str(visit.answer))


@requirement(
    "XFN-TLS-002",
    MUST,
    "A client with a certificate signed by ca.crt is served.",
    needs=SERVED,
    consequence="Crossplane calls with such a certificate, so every step that uses the function fails.",
)
def test_trusted_client_is_served(session: FunctionSession) -> None:
    _expect_visit(session.serving.with_tls, "trusted", served=True)


@requirement(
    "XFN-TLS-003",
    MUST,
    "A client with no certificate is refused.",
    needs=("XFN-TLS-002",),
    consequence=_OPEN_DOOR,
)
def test_anonymous_client_is_refused(session: FunctionSession) -> None:
    _expect_visit(session.serving.with_tls, "anonymous", served=False)


@requirement(
    "XFN-TLS-004",
    MUST,
    "A client with a certificate of another CA is refused.",
    needs=("XFN-TLS-002",),
    consequence=_OPEN_DOOR,
)
def test_foreign_client_is_refused(session: FunctionSession) -> None:
    _expect_visit(session.serving.with_tls, "stranger", served=False)
