"""The checks that leave upstream's server refusing every run until it is restarted. They come last of all."""

import time
from collections.abc import Callable

from wireproof_conformance.coala.patience import QUIET
from wireproof_conformance.coala.server.checks.marks import has_own_run
from wireproof_conformance.coala.server.checks.uploads import hold_back_the_last
from wireproof_conformance.coala.server.knowledge import ROUND_TIMEOUT
from wireproof_conformance.coala.server.session import ServerSession
from wireproof_conformance.coala.server.stage import Operation, Stage, accept, refuse
from wireproof_conformance.coala.server.training import Training
from wireproof_conformance.coala.specimens import Specimen
from wireproof_conformance.engine import MAY, MUST, SHOULD, Failed, Unsupported
from wireproof_conformance.engine.sockets import free_address
from wireproof_protos.pb import coala as pb

SHORT_TIMEOUT, WATCHED_SECONDS = 2, 6.0


@has_own_run(
    "FL-UPL-004",
    MUST,
    "An upload counts even if it arrives before the clients have answered Operate.",
    last=True,
    consequence="With fast clients the run hangs, at random and for ever.",
)
def test_early_upload_counts(session: ServerSession) -> None:
    with session.stage() as stage:
        training, served = session.prepare(stage), set()

        def upload_first(operation: Operation) -> Callable[[], pb.Status]:
            if not operation.key[0] or operation.position in served:
                return accept
            served.add(operation.position)
            client_id = stage.clients[operation.position].client_id
            upload = operation.upload = training.author.upload(operation.request, client_id, 0, operation.position)

            def answer() -> pb.Status:
                training.send(upload.request(), ", before Operate is answered")
                # Upstream answers an upload first and counts it afterwards.
                time.sleep(QUIET)
                return accept()

            return answer

        stage.on_arrival = upload_first
        training.begin()
        session.expect_as_undisturbed(training, despite="the uploads coming early")


def _with_wrong_shape(session: ServerSession, stage: Stage) -> Training:
    """Play a run in which one client first uploads a model of another shape."""
    training = session.begin(stage)
    phase = training.next_training()
    request = training.prepare(phase, -1).request()
    request.content.data = Specimen.dense(session.options, more_classes=1).filled(session.run.random()).pickle
    reply = training.send(request, ", of another shape").reply
    if not hold_back_the_last(training, phase) and not (reply and reply.refused):
        training.moves_on(phase, session.run.deadline(2.0))
    training.play_out()
    return training


@has_own_run(
    "FL-UPL-011",
    SHOULD,
    "An upload of the wrong shape does not end the run.",
    last=True,
    consequence="One client with an old model ends the training for all.",
)
def test_wrong_shape_is_survived(session: ServerSession) -> None:
    with session.stage() as stage:
        session.survey.expect_same_ending(_with_wrong_shape(session, stage))


def _with_refusals(session: ServerSession, stage: Stage) -> Training:
    stage.on_arrival = lambda operation: refuse
    training = session.begin(stage)
    ended = stage.wait(lambda: training.reply, session.run.deadline(WATCHED_SECONDS))
    stage.on_arrival = lambda operation: accept
    if ended and training.reply and training.reply.refused:
        training.abandon()
    return training


@has_own_run(
    "FL-RUN-010",
    MUST,
    "After a run has failed, a new Run is accepted.",
    last=True,
    consequence="The server has to be restarted after every mistake.",
)
def test_failed_run_leaves_it_idle(session: ServerSession) -> None:
    never_failed = Unsupported("Neither an upload of the wrong shape nor clients that refuse made a run fail.")
    with session.stage() as stage:
        for make_it_fail in (_with_wrong_shape, _with_refusals):
            with session.trying(otherwise=never_failed):
                reply = make_it_fail(session, stage).reply
            if reply and reply.refused:
                session.survey.expect_same_ending(session.begin(stage))
                return
        raise never_failed


@has_own_run(
    "FL-RUN-009",
    MUST,
    "A Run with no clients is refused or ends promptly.",
    last=True,
    consequence="No upload can ever come, so the server stays busy until it is restarted.",
)
def test_empty_roster(session: ServerSession) -> None:
    with session.training(size=0) as training:
        waited = session.patience.seconds("start")
        answered = training.await_reply_or_operation()
        training.abandon()
        session.caller.require_alive()
        if not answered:
            raise Failed(
                "The answer to a Run with no clients", expected="any answer", received=f"none within {waited:.0f} s"
            )


@has_own_run(
    "FL-RUN-012",
    MAY,
    "A round whose client is unreachable, refuses or stays silent is ended after some time.",
    # A correct server is left waiting, perhaps for good.
    launches=True,
    last=True,
)
def test_round_times_out(session: ServerSession) -> None:
    session.profiles.ask_for({ROUND_TIMEOUT: SHORT_TIMEOUT})
    with session.stage() as stage:
        # The first client stays silent, the second refuses, and nothing listens for the third.
        stage.on_arrival = lambda operation: refuse if operation.position == 1 else accept
        for client in stage.clients[2:3]:
            client.address = str(free_address())
        training = session.begin(stage)
        training.await_reply_or_operation()

        def ended() -> bool:
            answered = training.reply is not None and not session.survey.training.answered_early
            return answered or len({operation.key for operation in stage.inbox}) > 1

        gave_up = stage.wait(ended, WATCHED_SECONDS)
        training.abandon()
        session.caller.require_alive()
        if not gave_up:
            raise Failed(
                "A round with a client that does not upload",
                expected="the round to end",
                received=f"still open after {WATCHED_SECONDS:.0f} s",
            )
