"""Stop."""

from wireproof_conformance.coala.server.checks.marks import has_own_run, reads_a_run
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.stage import Stage
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.engine import MUST, SHOULD, NotRun, expect
from wireproof_protos.pb import coala as pb

STOPS = ("FL-STOP-001",)


def _stopped_in_first_round(session: ServerSession, stage: Stage) -> Training:
    training = session.begin(stage)
    training.next_training()
    session.doubt()
    with session.judging("FL-STOP-001"):
        training.stop().expect()
    return training


def _require_several_rounds(session: ServerSession) -> None:
    if len(session.survey.completed().trainings) < 2:
        raise NotRun("This check needs a server that is set to at least 2 rounds.", option="--settings")


@has_own_run(
    "FL-STOP-001",
    MUST,
    "Stop during a run answers SC_OK without waiting for the round.",
    last=True,
    consequence="A run can be ended only by killing the server.",
)
def test_stop_is_accepted(session: ServerSession) -> None:
    with session.stage() as stage:
        _stopped_in_first_round(session, stage)


@has_own_run(
    "FL-STOP-002",
    MUST,
    "After Stop no further round begins, and Run returns SC_OK when the current one is complete.",
    needs=STOPS,
    last=True,
    consequence="Training goes on against the user's will, or the work of the current round is lost.",
)
def test_stop_ends_the_run_after_its_round(session: ServerSession) -> None:
    _require_several_rounds(session)
    usual = session.survey.completed()
    with session.stage() as stage:
        training = _stopped_in_first_round(session, stage)
        if training.moves_on(training.phases[-1]) and not usual.answered_early:
            raise training.ended_too_soon(expected="no further step while uploads are outstanding")
        training.play_out()
        expect([phase.round_id for phase in training.trainings[1:]], "The rounds that began after Stop").to_be([])
        tested = [any(phase.round_number == 0 for phase in each.tests) for each in (usual, training)]
        if tested == [True, False]:
            raise training.ended_too_soon(expected="the TEST of that round, as in a run that is not stopped")
        session.survey.expect_same_ending(training)


@reads_a_run(
    "FL-STOP-003",
    SHOULD,
    "Stop on an idle server answers SC_NOT_FOUND.",
    last=True,
    consequence="The caller cannot tell whether it stopped a run.",
)
def test_stop_when_idle(session: ServerSession) -> None:
    with session.stage(size=0):
        session.doubt()
        session.caller.call("Stop", pb.StopRequest()).expect(pb.SC_NOT_FOUND)


@has_own_run(
    "FL-STOP-004",
    MUST,
    "A Stop has no effect on a later run.",
    needs=STOPS,
    last=True,
    consequence="The next experiment ends early and reports success.",
)
def test_stop_is_forgotten(session: ServerSession) -> None:
    _require_several_rounds(session)
    with session.stage() as stage:
        _stopped_in_first_round(session, stage).play_out()
        session.caller.call("Stop", pb.StopRequest(), "Stop, with no run active")
        session.survey.expect_same_ending(session.begin(stage))
