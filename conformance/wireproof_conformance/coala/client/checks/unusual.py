"""Operations that are impossible, overlap, or differ from the client's settings. Some leave a real client silent."""

import contextlib

from wireproof_conformance.coala.client.checks.marks import trains
from wireproof_conformance.coala.client.checks.work import MOST_EPOCHS, NOTICEABLE_SECONDS, long_training
from wireproof_conformance.coala.client.jobs import TASK_ID, Job
from wireproof_conformance.coala.client.session import ClientSession
from wireproof_conformance.coala.patience import QUIET
from wireproof_conformance.coala.specimens import NOT_A_PICKLE
from wireproof_conformance.engine import MUST, SHOULD, Impact, Inconclusive, Unsupported, expect

EPOCHS = 3


def _past_the_end(session: ClientSession) -> Job:
    return Job(index=len(session.options.partitions) or session.options.data_index + 1_000_003)


@trains(
    "FL-CLI-016",
    MUST,
    "An undecodable model or an index past the last partition leads to no upload.",
    last=True,
    consequence="The server averages in a model that was trained on other data, or not at all.",
)
def test_impossible_operation_leads_to_no_upload(session: ClientSession) -> None:
    _ = session.training
    for job, flaw in ((_past_the_end(session), "an index past the end"), (Job(payload=NOT_A_PICKLE), "no model")):
        session.recover()
        session.run.transcript.start_exchange()
        session.mailbox.take_all()
        request, _reply = session.send(job)
        session.mailbox.wait(QUIET)
        uploads = session.mailbox.take_all()
        if not uploads:
            # By the time that a later operation is done, an upload for this one would have come.
            with session.judging("FL-WIRE-003" if job.payload else "FL-CLI-016"):
                seen = [session.perform().upload, *session.mailbox.take_all()]
            uploads = [upload for upload in seen if upload.round_id == request.config.round_id]
        expect(len(uploads), f"The number of uploads after a TRAIN with {flaw}").to_be(0)


@trains(
    "FL-CLI-015",
    SHOULD,
    "An operation that cannot be done (data_index out of range, batch size 0) is refused, and not answered SC_OK.",
    needs=("FL-CLI-016",),
    last=True,
    consequence="The server waits without limit for an upload that will never come.",
)
def test_impossible_operation_is_refused(session: ClientSession) -> None:
    _ = session.training
    _, reply = session.send(_past_the_end(session))
    if not reply.refused:
        raise reply.failure("a refusal", to="a TRAIN with an index past the end")
    session.mailbox.take_all()
    _, reply = session.send(Job(batch_size=0, epochs=1))
    if not reply.refused:
        # A client that takes 0 to mean a default of its own has done what it acknowledged.
        session.await_uploads(1, "batch size 0", f"{reply} for a TRAIN with batch size 0")


@trains(
    "FL-CLI-020",
    SHOULD,
    "A client whose upload was refused serves the next operation.",
    last=True,
    consequence="One refused upload takes the client out of all later rounds.",
)
def test_refused_upload_is_survived(session: ClientSession) -> None:
    _ = session.training
    session.recover()
    session.mailbox.refuse_next = True
    try:
        session.perform()
    finally:
        session.mailbox.refuse_next = False
    session.mailbox.wait(QUIET / 2)
    session.perform()


def _expect_metric(session: ClientSession, task_id: str) -> None:
    done = session.perform(Job(track=True, epochs=EPOCHS, task_id=task_id))
    metric = done.upload.content.metric
    sent = {"task_id": task_id, "round_id": done.request.config.round_id, "client_id": done.upload.client_id}
    for name, value in sent.items():
        expect(getattr(metric, name), f"{name} of the upload's metric").to_be(value)
    losses = metric.train_metric["loss"].values if "loss" in metric.train_metric else []
    expect(len(losses), f"The number of losses in the metric of {EPOCHS} epochs").to_be(EPOCHS)


@trains(
    "FL-CLI-017",
    MUST,
    "If the client was started with tracking, its upload for a tracked operation has a metric with the operation's "
    "ids and one loss per epoch.",
    needs=("FL-CLI-004",),
    last=True,
    consequence="The tracker files the metric under another task or round, or never gets it.",
)
def test_tracked_operation_has_a_metric(session: ClientSession) -> None:
    session.require_fit()
    restarting = session.variable and not session.tracking
    if not session.tracking and not restarting:
        untracked = Unsupported("The client was not started with tracking. If it was, add --track.")
        with session.trying(otherwise=untracked):
            if not session.perform(Job(track=True)).upload.content.metric.ByteSize():
                raise untracked
    with session.fresh_process(tracking=True) if restarting else contextlib.nullcontext():
        for task_id in (TASK_ID, TASK_ID, "wireproof-second"):
            _expect_metric(session, task_id)


@trains(
    "FL-CLI-018",
    MUST,
    "The client uploads even if the operation's track flag differs from its own setting.",
    last=True,
    consequence="One setting that differs between two machines hangs the run, with no error anywhere.",
)
def test_other_track_flag_is_survived(session: ClientSession) -> None:
    _ = session.training
    session.perform(Job(track=not session.tracking))
    session.perform()


def _overlap(session: ClientSession, job: Job) -> bool:
    """Judge two operations in a row, and say whether the second came well before the first was done."""
    session.run.transcript.start_exchange()
    sent = [session.send(job), session.send(job)]
    session.doubt()
    overlapped = sent[1][1].refused or not session.mailbox.wait(NOTICEABLE_SECONDS / 2)
    sent[0][1].expect()
    accepted = [request.config.round_id for request, reply in sent if not reply.refused]
    session.await_uploads(len(accepted), f"overlap/{job.epochs}", "two overlapping operations")
    rounds = sorted(upload.round_id for upload in session.mailbox.take_all())
    expect(rounds, "The rounds that were uploaded").to_be(accepted)
    return overlapped


@trains(
    "FL-CLI-019",
    MUST,
    "Overlapping operations are each completed or refused.",
    needs=("FL-CLI-004",),
    impact=Impact.HAZARDOUS,
    slow=True,
    last=True,
    consequence="Two threads train one model, and an acknowledged operation never ends.",
)
def test_overlapping_operations(session: ClientSession) -> None:
    epochs = long_training(session).request.config.local_epoch
    while not _overlap(session, Job(epochs=epochs)):
        if (epochs := 4 * epochs) > MOST_EPOCHS:
            raise Inconclusive("Each training was over before the next operation arrived.")
