"""One pytest function for each requirement."""

import shlex

from hypothesis import strategies as st

from wireproof_conformance.engine import (
    MAY,
    MUST,
    SHOULD,
    Impact,
    Inconclusive,
    NotRun,
    Run,
    expect,
    for_all,
    requirement,
)
from wireproof_conformance.engine.process import Process
from wireproof_conformance.engine.targets import CommandTarget
from wireproof_grpc_health.session import SILENCE, HealthSession

KNOWN = ("SERVING", "NOT_SERVING")
UNREGISTERED = "wireproof.unregistered."
OPEN_SECONDS = 1.0
"""How long a stream is watched for an early end."""


@requirement("HLT-CHK-001", MUST, "Check answers SERVING or NOT_SERVING for a registered service.")
def test_check_of_a_registered_service(session: HealthSession) -> None:
    answer = session.check(session.options.service)
    if answer == "gRPC status NOT_FOUND":
        raise NotRun(f"The server has no service named {session.options.service!r}.", option="--service")
    expect(answer, "The answer to Check").to_be_one_of(KNOWN)


@requirement("HLT-CHK-002", SHOULD, "The empty name stands for the whole server.")
def test_check_of_the_whole_server(session: HealthSession) -> None:
    expect(session.check(""), "The answer to Check of the empty name").to_be_one_of(KNOWN)


@requirement(
    "HLT-CHK-003",
    MUST,
    "Check of a service that is not registered fails with NOT_FOUND.",
    consequence="A probe with a mistyped name cannot be told from a real answer.",
)
def test_check_of_an_unknown_service(session: HealthSession, run: Run) -> None:
    def is_not_found(name: str) -> None:
        expect(session.check(UNREGISTERED + name), "The answer to Check").to_be("gRPC status NOT_FOUND")

    for_all(run, st.text(max_size=30), is_not_found)


@requirement("HLT-WAT-001", MAY, "Watch is served.")
def test_watch_is_served(session: HealthSession, run: Run) -> None:
    with session.watch(session.options.service, run.timeout) as answers:
        expect(next(answers), "The answer to Watch").to_differ_from("gRPC status UNIMPLEMENTED")


@requirement(
    "HLT-WAT-002",
    MUST,
    "Watch sends the current status at once.",
    needs=("HLT-CHK-001", "HLT-WAT-001"),
    consequence="A client sends no call over the connection until it has heard SERVING.",
)
def test_watch_starts_with_the_status(session: HealthSession, run: Run) -> None:
    before = session.check(session.options.service)
    with session.watch(session.options.service, run.timeout) as answers:
        first = next(answers)
    # The status is free to change between the calls.
    expect(first, "The first answer to Watch").to_be_one_of(sorted({before, session.check(session.options.service)}))


@requirement("HLT-WAT-003", MUST, "Watch of an unknown service sends SERVICE_UNKNOWN.", needs=("HLT-WAT-002",))
def test_watch_of_an_unknown_service(session: HealthSession, run: Run) -> None:
    with session.watch(UNREGISTERED + "watched", run.timeout) as answers:
        expect(next(answers), "The first answer to Watch").to_be("SERVICE_UNKNOWN")


@requirement("HLT-WAT-004", MUST, "A stream stays open, also for an unknown service.", needs=("HLT-WAT-003",))
def test_streams_stay_open(session: HealthSession) -> None:
    for service in (session.options.service, UNREGISTERED + "watched"):
        with session.watch(service, OPEN_SECONDS) as answers:
            ending = next(answer for answer in answers if answer not in (*KNOWN, "SERVICE_UNKNOWN"))
        expect(ending, f"The stream for {service!r}").to(ending == SILENCE, "it to stay open")


@requirement(
    "HLT-WAT-005",
    MUST,
    "Watch sends the new status when it changes.",
    needs=("HLT-WAT-004",),
    impact=Impact.STATEFUL,
    consequence="Clients go on calling a server that has asked them to stop.",
)
def test_watch_reports_a_change(session: HealthSession, run: Run) -> None:
    if not (command := session.options.toggle):
        raise NotRun("It needs a way to change the status.", option="--toggle")
    if isinstance(run.target, CommandTarget) and run.target.supervised:
        for name, value in run.target.supervised.handles.items():
            command = command.replace(f"{{{name}}}", str(value))
    with session.watch(session.options.service, 2 * run.timeout) as answers:
        before = next(answers)
        run.transcript.note(f"ran {command}")
        toggle = Process(shlex.split(command))
        try:
            if toggle.wait(run.timeout) != 0:
                raise Inconclusive(f"The --toggle command {toggle.ending}.{toggle.last_words()}")
        finally:
            toggle.stop()
        told = next(answer for answer in answers if answer != before)
    if (now := session.check(session.options.service)) == before:
        raise Inconclusive(f"Check still answers {before} after the --toggle command.")
    expect(told, "The next answer to Watch").to_be(now)
