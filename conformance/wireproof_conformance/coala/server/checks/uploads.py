"""Which uploads count."""

from collections.abc import Callable

from wireproof_conformance.coala.patience import QUIET
from wireproof_conformance.coala.server.checks.marks import has_own_run
from wireproof_conformance.coala.server.evidence import left_early
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.stage import Phase
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.coala.server.uploads import Habits, outlier
from wireproof_conformance.coala.specimens import NOT_A_PICKLE
from wireproof_conformance.engine import MUST, SHOULD, Inconclusive
from wireproof_protos.pb import coala as pb

WAITS = ("FL-RUN-006", "FL-UPL-002")
UNKNOWN_TYPE = 7

Spoil = Callable[[pb.UploadRequest], None]

SPOILT: dict[str, Spoil] = {
    "undecodable data": lambda request: setattr(request.content, "data", NOT_A_PICKLE),
    "an unknown type": lambda request: setattr(request.content, "type", UNKNOWN_TYPE),
    "a later round": lambda request: setattr(request, "round_id", request.round_id + 7),
    "another task": lambda request: setattr(request, "task_id", f"{request.task_id}-other"),
    "the previous round": lambda request: setattr(request, "round_id", request.round_id - 1),
}


def hold_back_the_last(training: Training, phase: Phase) -> bool:
    """Upload for all the other clients, and say whether the server moves on regardless."""
    for rank, operation in enumerate(phase.operations[:-1]):
        if not operation.upload and not training.moves_on(phase, 0):
            training.upload(phase, rank)
    return training.moves_on(phase)


def _expect_wait_for_the_last(training: Training, phase: Phase) -> None:
    if hold_back_the_last(training, phase):
        raise left_early(phase, training.next_phase())


def _spoilt(session: ServerSession, training: Training, phase: Phase, flaw: str) -> pb.UploadRequest:
    """In the name of the client that will be last."""
    request = outlier(session.specimen, training.prepare(phase, -1))
    SPOILT[flaw](request)
    return request


def _expect_left_out(session: ServerSession, flaw: str, round_number: int = 0) -> None:
    session.require_repeatable()
    with session.training() as training:
        phase = training.next_training()
        for _ in range(round_number):
            training.complete(phase)
            phase = training.next_training()
        training.send(_spoilt(session, training, phase, flaw), f", with {flaw}")
        _expect_wait_for_the_last(training, phase)
        session.expect_as_undisturbed(training, f"the upload with {flaw}", round_number)


@has_own_run(
    "FL-UPL-001",
    MUST,
    "A valid upload is answered SC_OK without waiting for the other clients.",
    consequence="Each waiting upload holds a handler thread, so a round with more clients than threads never ends.",
)
def test_upload_is_answered_at_once(session: ServerSession) -> None:
    session.require_several_clients()
    with session.training() as training:
        training.answer_to(training.upload(training.next_training(), 0)).expect()


@has_own_run(
    "FL-UPL-002",
    MUST,
    "The round does not advance while a selected client's upload is outstanding (timeouts aside).",
    consequence="The slowest client's work is thrown away, or counted in the next round.",
)
def test_round_waits_for_everyone(session: ServerSession) -> None:
    with session.training() as training:
        _expect_wait_for_the_last(training, training.next_training())
        session.expect_as_undisturbed(training, despite="one upload coming late")


@has_own_run(
    "FL-UPL-003",
    MUST,
    "An upload counts even if its client_id is not a roster id.",
    last=True,
    consequence="Real clients upload under the name of their data partition, so no round would ever end.",
)
def test_upload_under_another_name_counts(session: ServerSession) -> None:
    with session.training(Habits(own_names=True)) as training:
        session.expect_as_undisturbed(training, despite="the other names")


@has_own_run(
    "FL-UPL-005",
    SHOULD,
    "An upload without a metric counts.",
    last=True,
    consequence="Real clients send an empty metric. With a client that leaves it out, the round would never end.",
)
def test_upload_without_metric_counts(session: ServerSession) -> None:
    with session.training(Habits(metric="none")) as training:
        session.expect_as_undisturbed(training, despite="the lack of metrics")


@has_own_run(
    "FL-UPL-006",
    MUST,
    "A second upload from one client does not stand in for another client's.",
    needs=WAITS,
    last=True,
    consequence="One retried upload closes the round without another client's model.",
)
def test_repeated_upload_counts_once(session: ServerSession) -> None:
    session.require_several_clients()
    session.require_repeatable()
    with session.training() as training:
        phase = training.next_training()
        training.upload(phase, 0)
        training.send(phase.uploads[0].request(), ", again")
        _expect_wait_for_the_last(training, phase)
        session.expect_as_undisturbed(training, despite="the repeated upload")


@has_own_run(
    "FL-UPL-007",
    MUST,
    "An upload naming another round or task is left out of the aggregate.",
    needs=WAITS,
    last=True,
    consequence="A straggler's old model, or one of another experiment, is averaged in.",
)
def test_stray_upload_is_left_out(session: ServerSession) -> None:
    _expect_left_out(session, "a later round")
    _expect_left_out(session, "another task")
    if len(session.survey.aggregates()) > 1:
        _expect_left_out(session, "the previous round", round_number=1)


def _upload_while_idle(session: ServerSession, finished: Training) -> pb.UploadRequest:
    """What one of its clients would send in the first round of the next run."""
    session.survey.expect_same_ending(finished)
    session.doubt()
    return outlier(session.specimen, finished.prepare(finished.trainings[0], -1))


@has_own_run(
    "FL-UPL-008",
    MUST,
    "An upload made while idle has no effect on the next run.",
    needs=WAITS,
    last=True,
    consequence="A straggler of one experiment corrupts the first round of the next.",
)
def test_idle_upload_has_no_effect(session: ServerSession) -> None:
    session.require_repeatable()
    with session.stage() as stage:
        earlier = session.begin(stage)
        call = earlier.send(_upload_while_idle(session, earlier), ", with no run active")
        with session.trying(otherwise=Inconclusive("The upload got no answer, so it might arrive in the next run.")):
            earlier.answer_to(call)
        # Upstream answers first and looks at an upload afterwards.
        stage.wait(lambda: False, QUIET / 2)
        training = session.begin(stage)
        _expect_wait_for_the_last(training, training.next_training())
        session.expect_as_undisturbed(training, despite="the upload before Run")


@has_own_run(
    "FL-UPL-009",
    MUST,
    "An upload with undecodable data or an unknown type is not counted, and a later valid one is.",
    needs=WAITS,
    last=True,
    consequence="One damaged upload closes a round early, or keeps it open for ever.",
)
def test_unusable_upload_is_not_counted(session: ServerSession) -> None:
    _expect_left_out(session, "undecodable data")
    _expect_left_out(session, "an unknown type")


@has_own_run(
    "FL-UPL-010",
    SHOULD,
    "An upload that will not be used is refused.",
    needs=("FL-UPL-009",),
    last=True,
    consequence="The client believes that its work has arrived, while the round still waits for it.",
)
def test_unused_upload_is_refused(session: ServerSession) -> None:
    def expect_refusal(request: pb.UploadRequest, flaw: str) -> None:
        reply = training.answer_to(training.send(request, f", with {flaw}"))
        if not reply.refused:
            raise reply.failure("a refusal", to=f"an upload with {flaw}")

    with session.training() as training:
        phase = training.next_training()
        for flaw in ("undecodable data", "an unknown type", "a later round", "another task"):
            expect_refusal(_spoilt(session, training, phase, flaw), flaw)
        expect_refusal(_upload_while_idle(session, training), "no run active")
